#include "tests/analyzer/shell.h"

#include "analyzer/support/strict_json.h"
#include "tests/support/exit_statuses.h"

#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static const char prelude[] =
    "set -e\n"
    "PATH=\"$1:$PATH\" LC_ALL=C; export LC_ALL\n"
    "exec </dev/null >.out 2>.err\n"
    "row() {\n"
    "  printf '{\"schema\":\"tracy.event/v0\",\"v\":0,\"seq\":%s,\"kind\":\"%s\",\"time_ns\":%s,"
    "\"thread\":%s%s}\\n' \"$1\" \"$2\" \"$3\" \"$4\" \"${5:+,$5}\"\n"
    "}\n"
    "report() {\n"
    "  printf '{\"schema\":\"tracy.flight/v0\",\"policy\":\"%s\",\"state\":\"accepting\","
    "\"capacity_bytes\":999,\"retained_bytes\":99,\"event_capacity_bytes\":99,"
    "\"writer_capacity_bytes\":99,\"observed_events\":%s,\"stored_events\":%s,"
    "\"retained_events\":%s,\"overwritten_events\":%s,\"dropped_events\":%s,"
    "\"oversized_events\":%s,\"partial_event_bytes\":0,\"discarding_oversized_event\":false}\\n' "
    "$1 $(($2 + $3 + $4 + $5)) $(($2 + $3)) $2 $3 $4 $5\n"
    "}\n";

struct outcome last;
static char *folder;

static int run_script(char *script)
{
    char *arguments[] = {"sh", "-c", script, "sh", FLR_BIN_DIR, FLR_SOURCE_DIR, folder, NULL};
    pid_t child = 0;
    int status = 0;
    if (posix_spawnp(&child, "sh", NULL, NULL, arguments, environ) != 0 ||
        waitpid(child, &status, 0) != child || !WIFEXITED(status)) {
        return -1;
    }
    return WEXITSTATUS(status);
}

static void forget_outcome(void)
{
    free(last.out);
    free(last.err);
    json_object_put(last.rows);
    last = (struct outcome){0};
}

int shell_setup(void **state)
{
    (void)state;
    const char *parent = getenv("TMPDIR");
    folder = format_string("%s/flightrec-test-XXXXXX", parent != NULL ? parent : "/tmp");
    if (mkdtemp(folder) == NULL || chdir(folder) != 0) {
        return -1;
    }
    return run_script("cp \"$2\"/tests/analyzer/captures/* \"$2\"/tests/analyzer/conformance/* .");
}

int shell_teardown(void **state)
{
    (void)state;
    forget_outcome();
    int status = run_script("rm -r \"$3\"");
    free(folder);
    return status;
}

struct flr_text read_whole_file(const char *path)
{
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    assert_int_equal(fseek(file, 0, SEEK_END), 0);
    size_t size = (size_t)ftell(file);
    rewind(file);
    char *bytes = allocate_zeroed(size + 1, 1);
    assert_int_equal(fread(bytes, 1, size, file), size);
    fclose(file);
    return (struct flr_text){bytes, (uint32_t)size};
}

void write_whole_file(const char *path, const void *bytes, size_t size)
{
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

void shell(int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *body = format_string_list(format, arguments);
    va_end(arguments);
    char *script = format_string("%s%s", prelude, body);
    forget_outcome();
    last.status = run_script(script);
    last.out = (char *)read_whole_file(".out").bytes;
    last.err = (char *)read_whole_file(".err").bytes;
    /* A sanitizer's exit status can be lost in a pipeline, or be the one expected. */
    bool as_expected = last.status == status && strstr(last.err, "Sanitizer") == NULL &&
                       strstr(last.err, "runtime error") == NULL;
    if (!as_expected) {
        fprintf(stderr, "%s\nexited with %d, expected %d\n%s%s", body, last.status, status,
                last.out, last.err);
    }
    free(script);
    free(body);
    skip_if_an_exit_status_was_missed();
    assert_true(as_expected);
}

json_object *output_rows(void)
{
    if (last.rows == NULL) {
        last.rows = list_new();
        for (const char *line = last.out; *line != '\0';) {
            const char *end = strchrnul(line, '\n');
            struct json_document document = json_document_parse(text_between(line, end));
            assert_null(document.fault);
            assert_int_equal(*end, '\n');
            list_add(last.rows, json_object_get(document.root));
            json_document_release(&document);
            line = end + 1;
        }
    }
    return last.rows;
}

const char *output_at(const char *pointer)
{
    json_object *value = NULL;
    return json_pointer_get(output_rows(), pointer, &value) == 0 ? value_to_json(value) : "absent";
}

static void swap_quotes(char *text, char from, char to)
{
    for (char *quote = text; (quote = strchr(quote, from)) != NULL;) {
        *quote = to;
    }
}

void assert_output_at(const char *pointer, const char *expected)
{
    char *json = format_string("%s", expected);
    swap_quotes(json, '\'', '"');
    if (strcmp(output_at(pointer), json) != 0) {
        fprintf(stderr, "at %s of %s", pointer, last.out);
    }
    assert_string_equal(output_at(pointer), json);
    free(json);
}

/* Takes the next key=value off `*rest`, whose bytes it changes. A value in quotes may hold spaces.
 */
static bool take_member(char **rest, char **key, char **value)
{
    if (*rest == NULL || **rest == '\0') {
        return false;
    }
    *key = strsep(rest, "=");
    assert_non_null(*rest);
    *value = *rest;
    if (**value == '\'') {
        *rest = strchr(*value + 1, '\'');
    }
    strsep(rest, " ");
    return true;
}

void assert_row(const char *pointer, const char *members)
{
    char *copy = format_string("%s", members);
    char *key = NULL;
    char *value = NULL;
    for (char *rest = copy; take_member(&rest, &key, &value);) {
        char *inner = format_string("%s/%s", pointer, key);
        assert_output_at(inner, value);
        free(inner);
    }
    free(copy);
}

void append_word(char **words, const char *word)
{
    char *longer = format_string("%s%s%s", *words, **words != '\0' ? " " : "", word);
    free(*words);
    *words = longer;
}

void assert_keys(const char *pointer, const char *keys)
{
    json_object *record = NULL;
    assert_int_equal(json_pointer_get(output_rows(), pointer, &record), 0);
    char *found = format_string("%s", "");
    json_object_iter member;
    json_object_object_foreachC (record, member) {
        append_word(&found, member.key);
    }
    assert_string_equal(found, keys);
    free(found);
}

void assert_column(const char *kind, const char *key, const char *values)
{
    char *found = format_string("%s", "");
    for (size_t i = 0; i < json_object_array_length(output_rows()); i++) {
        json_object *row = json_object_array_get_idx(output_rows(), i);
        if (kind == NULL || strcmp(record_get_string(row, "kind"), kind) == 0) {
            json_object *value = record_at_path(row, flr_text_of(key));
            append_word(&found, value != NULL ? value_to_json(value) : "absent");
        }
    }
    swap_quotes(found, '"', '\'');
    assert_string_equal(found, values);
    free(found);
}

void write_trace(const char *lines)
{
    FILE *file = fopen("trace", "w");
    assert_non_null(file);
    char *copy = format_string("%s", lines);
    char *later = copy;
    for (unsigned seq = 1; later != NULL && *later != '\0'; seq++) {
        char *rest = strsep(&later, "\n");
        const char *kind = strsep(&rest, " ");
        const char *time = strsep(&rest, " ");
        fprintf(file, "{\"v\":0,\"seq\":%u,\"kind\":\"%s\",\"time_ns\":%s,\"thread\":%s", seq, kind,
                time, strsep(&rest, " "));
        char *key = NULL;
        char *value = NULL;
        while (take_member(&rest, &key, &value)) {
            swap_quotes(value, '\'', '"');
            fprintf(file, ",\"%s\":%s", key, value);
        }
        fputs("}\n", file);
    }
    free(copy);
    assert_int_equal(fclose(file), 0);
}

void assert_contains(const char *text, const char *part)
{
    if (strstr(text, part) == NULL) {
        fprintf(stderr, "expected \"%s\" in:\n%s\n", part, text);
        fail();
    }
}

size_t count_lines(const char *text)
{
    size_t count = 0;
    for (; *text != '\0'; text++) {
        count += *text == '\n';
    }
    return count;
}

void assert_one_complaint(const char *part)
{
    assert_contains(last.err, part);
    assert_int_equal(count_lines(last.err), 1);
    assert_string_equal(last.out, "");
}

void assert_grade(const char *grade, const char *script)
{
    bool passes = strcmp(grade, "complete") == 0 || strcmp(grade, "window") == 0;
    shell(passes ? 0 : 1, "{ %s\n} >graded; flightrec check graded --format jsonl", script);
    assert_int_equal(json_object_array_length(output_rows()), 1);
    char *quoted = format_string("'%s'", grade);
    assert_output_at("/0/grade", quoted);
    free(quoted);
}
