# Lists what a run skipped, each with its reason, from ctest's LastTest.log. A test that skips, as a
# whole or in part, prints a line that starts with "Skipped: ".
# With `expected` set to a file like expected_skips.txt, it fails on a skip that is not in there.

function note_skip(reason,    name, is_expected) {
    name = program (test ? " " test : "")
    is_expected = !expected || reason ~ /^(in a sanitized build|this kernel keeps no exit status)/ || name in listed
    unexpected += !is_expected
    printf "%s%s\n    %s\n", is_expected ? "Skipped " : "UNEXPECTED SKIP: ", name, reason
    has_reason = 1
}

BEGIN {
    while (expected && (getline line <expected) > 0) {
        listed[line]
    }
}

/^[0-9]+\/[0-9]+ Test: / { program = $3; test = "" }
/^\[ RUN      \] / { test = $NF; has_reason = 0 }
sub(/^Skipped: /, "") { note_skip($0) }
/^\[  SKIPPED \] / && $NF == test && !has_reason { note_skip("no reason was given") }

END { exit unexpected > 0 }
