# Lists the tests that a run skipped, each with its reason, from ctest's LastTest.log.
# With `expected` set to a file like expected_skips.txt, it fails on a skip that is not in there.

function note_skip(test) {
    is_expected = reason ~ /^in a sanitized build/ || test in listed
    unexpected += !is_expected
    printf "%s%s\n    %s\n", expected && !is_expected ? "UNEXPECTED SKIP: " : "Skipped ", test,
        reason ? reason : "no reason was given"
    reason = ""
}

BEGIN {
    while (expected && (getline line <expected) > 0) {
        listed[line]
    }
}

/^[0-9]+\/[0-9]+ Test: / { program = $3; running = reason = "" }
/^\[ RUN      \] / { running = $NF; reason = "" }
sub(/^Skipped: /, "") { reason = $0 }
# CMocka names a skipped test once more, in its summary.
/^\[  SKIPPED \] / && $NF == running { note_skip(program " " running); running = "" }
# A program that is skipped whole gives its reason and nothing else.
/^<end of output>/ && reason { note_skip(program) }

END { exit expected && unexpected > 0 }
