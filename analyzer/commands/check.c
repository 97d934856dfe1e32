#include "analyzer/commands/command.h"

/* Makes the summary's `capture_integrity` the head record, with the outcome before it. */
static void lead_with_outcome(struct findings *findings, enum grade grade, enum grade required)
{
    json_object *head = record_new();
    record_put_string(head, "kind", "check");
    record_put_string(head, "grade", grade_names[grade]);
    record_put_string(head, "required", grade_names[required]);
    record_put_bool(head, "passed", grade_meets(grade, required));
    record_merge(head, json_object_object_get(findings->head, "capture_integrity"));
    json_object *dump = json_object_object_get(findings->head, "dump");
    if (dump != NULL) {
        record_put(head, "dump", json_object_get(dump));
    }
    json_object_put(findings->head);
    findings->head = head;
}

enum exit_status command_check(const struct arguments *arguments)
{
    struct summary *summary =
        summarize_capture(arguments->input, (struct analysis_options){.verdict_only = true});
    if (summary == NULL) {
        return EXIT_TROUBLE;
    }
    struct findings findings = summary_findings(summary);
    enum grade grade = summary_grade(summary);
    summary_close(summary);

    bool passed = grade_meets(grade, arguments->required);
    lead_with_outcome(&findings, grade, arguments->required);
    list_add_string(
        findings_add_notes(&findings), "Check %s: %s %s --require %s. Format status: %s.",
        passed ? "passed" : "failed", grade_names[grade], passed ? "meets" : "does not meet",
        grade_names[arguments->required], record_get_string(findings.head, "status"));
    arguments->render(stdout, &findings);
    findings_release(&findings);
    return passed ? EXIT_DONE : EXIT_CHECK_FAILED;
}
