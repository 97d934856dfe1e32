#include "analyzer/commands/command.h"

enum exit_status command_summary(const struct arguments *arguments)
{
    struct summary *summary =
        summarize_capture(arguments->input, (struct analysis_options){.top = arguments->top});
    if (summary == NULL) {
        return EXIT_TROUBLE;
    }
    struct findings findings = summary_findings(summary);
    arguments->render(stdout, &findings);
    findings_release(&findings);
    summary_close(summary);
    return EXIT_DONE;
}
