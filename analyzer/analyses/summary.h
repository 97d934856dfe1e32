/* summary.h: runs every analysis over one capture: open, feed, read the tables. */
#ifndef FLR_ANALYZER_ANALYSES_SUMMARY_H
#define FLR_ANALYZER_ANALYSES_SUMMARY_H

#include "analyzer/analyses/analysis.h"
#include "analyzer/analyses/grade.h"

struct summary;

struct summary *summary_open(struct analysis_options options);

/* Takes events, reports and damage. */
void summary_add(struct summary *summary, const struct flr_item *item);

/* Once the rows end. The caller releases the findings, which may outlive the summary. */
struct findings summary_findings(struct summary *summary);
enum grade summary_grade(const struct summary *summary);

void summary_close(struct summary *summary);

#endif
