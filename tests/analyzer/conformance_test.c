/* Every vector in conformance/, through `flightrec summary --format jsonl`. */
#include "tests/analyzer/shell.h"

#include <glob.h>
#include <stdlib.h>

#define VECTOR_COUNT 24

/* Nested objects have calls of their own, so they only need to be objects here. */
static bool is_as_expected(json_object *expected, json_object *actual)
{
    if (json_object_is_type(expected, json_type_object)) {
        return json_object_is_type(actual, json_type_object);
    }
    /* The format leaves the spelling of an f64 open, so 19.0 is 19. */
    bool both_numbers = (json_object_is_type(expected, json_type_double) &&
                         json_object_is_type(actual, json_type_int));
    return both_numbers ? json_object_get_double(expected) == json_object_get_double(actual)
                        : json_object_equal(expected, actual);
}

static void assert_members(const char *vector, json_object *expected, json_object *actual)
{
    if (expected == NULL) {
        return;
    }
    json_object_iter member;
    json_object_object_foreachC (expected, member) {
        json_object *value = NULL;
        bool present = json_object_object_get_ex(actual, member.key, &value);
        if (!present || !is_as_expected(member.val, value)) {
            fail_msg("%s: %s is %s, expected %s", vector, member.key,
                     present ? value_to_json(value) : "absent", value_to_json(member.val));
        }
    }
}

static json_object *rows_of_kind(json_object *rows, const char *kind)
{
    json_object *chosen = list_new();
    for (size_t i = 0; i < json_object_array_length(rows); i++) {
        json_object *row = json_object_array_get_idx(rows, i);
        if (strcmp(record_get_string(row, "kind"), kind) == 0) {
            list_add(chosen, json_object_get(row));
        }
    }
    return chosen;
}

static void assert_rows(const char *vector, json_object *expected_rows, const char *kind)
{
    json_object *expected = rows_of_kind(expected_rows, kind);
    json_object *actual = rows_of_kind(output_rows(), kind);
    size_t count = json_object_array_length(expected);
    assert_int_equal(json_object_array_length(actual), count);
    for (size_t i = 0; i < count; i++) {
        assert_members(vector, json_object_array_get_idx(expected, i),
                       json_object_array_get_idx(actual, i));
    }
    json_object_put(expected);
    json_object_put(actual);
}

static void assert_vector(const char *vector, json_object *expectation)
{
    json_object *expected = json_object_object_get(expectation, "summary");
    json_object *actual = json_object_array_get_idx(output_rows(), 0);
    assert_non_null(expected);
    assert_members(vector, expected, actual);
    static const char *const nested[] = {"capture_integrity", "flight_report"};
    for (size_t i = 0; i < COUNT_OF(nested); i++) {
        expected = json_object_object_get(expected, nested[i]);
        actual = json_object_object_get(actual, nested[i]);
        assert_members(vector, expected, actual);
    }
    json_object *rows = json_object_object_get(expectation, "rows");
    for (size_t i = 0; i < json_object_array_length(rows); i++) {
        assert_rows(vector, rows, record_get_string(json_object_array_get_idx(rows, i), "kind"));
    }
}

/* `script` prints the summary of the file $trace. */
static void assert_every_vector(const char *script)
{
    glob_t found;
    assert_int_equal(glob("*.expect.json", 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, VECTOR_COUNT);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char *vector = found.gl_pathv[i];
        json_object *expectation = json_object_from_file(vector);
        vector[strcspn(vector, ".")] = '\0';
        shell(0, "trace=%s.jsonl; %s", vector, script);
        assert_string_equal(last.err, "");
        assert_vector(vector, expectation);
        json_object_put(expectation);
    }
    globfree(&found);
}

static void test_each_vector_gives_its_expected_summary(void **state)
{
    (void)state;
    assert_every_vector("flightrec summary $trace --format jsonl");
}

static void test_each_vector_exported_both_ways_gives_the_same_summary(void **state)
{
    (void)state;
    assert_every_vector("flightrec summary $trace --format jsonl >direct\n"
                        "flightrec export $trace --to flight -o packed\n"
                        "flightrec export packed --to jsonl -o unpacked\n"
                        "flightrec export $trace --to jsonl -o - | cmp - unpacked\n"
                        "flightrec summary unpacked --format jsonl | cmp - direct\n"
                        "flightrec summary packed --format jsonl | tee packed.summary\n"
                        "cmp packed.summary direct");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_vector_gives_its_expected_summary),
        cmocka_unit_test(test_each_vector_exported_both_ways_gives_the_same_summary),
    };
    return cmocka_run_group_tests(tests, shell_setup, shell_teardown);
}
