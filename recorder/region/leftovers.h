/* leftovers.h: region files of this program's earlier runs. */
#ifndef FLR_REGION_LEFTOVERS_H
#define FLR_REGION_LEFTOVERS_H

#include "recorder/region/region.h"

#define FLR_REGION_PREFIX "flightrec-"
#define FLR_REGION_SUFFIX ".region"

/* Removes those whose crash has a whole dump. One is left when the host's own handler ends the
 * process, so without this a crash loop would fill the folder. */
void flr_leftovers_remove_dumped(const char *folder, const char *program);

#endif
