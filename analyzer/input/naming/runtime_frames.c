#include "analyzer/input/naming/runtime_frames.h"

#include <ctype.h>
#include <fnmatch.h>

#define MOST_DOUBTFUL_FRAMES 4 /* in a row, between helpers */

static const char runtime_modules[] =
    "libc.so* libc-[0-9]* libm.so* libm-[0-9]* ld-* libpthread[.-]* libstdc++.so* libc++.so* "
    "libc++abi.so* libgcc_s[.-]* libunwind[.-]* libstd-*.so lib[alt]san.so* libubsan.so* "
    "libclang_rt.* libjemalloc.so* libtcmalloc* libflightrec* \\[vdso]";
static const char runtime_files[] =
    "*/include/c++/* /usr/include/* /rustc/* */library/std/src/* */library/core/src/* "
    "*/library/alloc/src/*";
static const char runtime_functions[] =
    /* C, where it is linked statically */
    "abort raise gsignal pthread_kill __pthread_kill* __assert_* __libc_* __GI_* __stack_chk_fail* "
    "__fortify_fail __chk_fail malloc_printerr malloc_consolidate unlink_chunk* _int_free* "
    "_int_malloc _int_realloc malloc calloc realloc free cfree __mem* __str* _IO_* __restore_rt "
    "_start start_thread clone clone3 __clone* __asan* __ubsan* __sanitizer* __interceptor_* "
    /* C++ */
    "std::* __cxa_* __cxxabiv1::* __gnu_cxx::* __gxx_personality* __clang_call_terminate _Unwind_* "
    /* Rust */
    "core::* alloc::* <std::* <core::* <alloc::* panic_abort::* panic_unwind::* rust_panic* "
    "rust_begin_unwind rust_oom __rust* __rdl_* __rg_* "
    /* Go */
    "runtime.* runtime/* internal/* syscall.* sync.* time.Sleep _cgo_* crosscall*";

/* A helper through which a program ends itself is known by the words of its name. It must speak of
 * nothing else, so that `abort_transaction` and `fatal_flaw` stay the program's own. */
static const char fatal_words[] = "assert assertion panic fatal"; /* these may end it by a fault */
static const char ending_words[] = "abort die";
static const char reporting_words[] =
    "terminate fail failed failure error errfinish exception exceptional throw report log logv "
    "logger logging bug unreachable oom crash";
static const char filler_words[] =
    "and with without on to of at do it is handle handler impl internal helper message msg info "
    "raw expr condition check send flush print format func errno stack trace backtrace dump now "
    "exit";
static const char ending_functions[] = "*abort *raise gsignal *pthread_kill* kill *_kill *exit";
static const char failing_functions[] = "throw_* [Tt]hrow[A-Z]* *OutOfMemory* *out_of_memory*";
/* These are called by the very code that they report on. */
static const char checking_functions[] = "*__assert_* *panicking::* *__stack_chk_fail*";
/* These never return either, but what fails in them is their own. */
static const char looping_words[] = "main loop run serve start thread worker child";

bool matches_any(const char *name_or_null, const char *patterns)
{
    for (struct flr_text word; name_or_null != NULL && take_listed_word(&patterns, &word);) {
        char pattern[32] = "";
        memcpy(pattern, word.bytes, word.length < sizeof pattern ? word.length : 0);
        if (fnmatch(pattern, name_or_null, 0) == 0) {
            return true;
        }
    }
    return false;
}

bool is_runtime_module(const char *path_or_null)
{
    return path_or_null != NULL && matches_any(basename(path_or_null), runtime_modules);
}

bool is_python_library(const char *path_or_null)
{
    return matches_any(path_or_null, "*/lib*/python[0-9]* <frozen*");
}

bool is_runtime_place(json_object *place)
{
    return is_runtime_module(record_get_string(place, "module")) ||
           matches_any(record_get_string(place, "function"), runtime_functions) ||
           matches_any(record_get_string(place, "file"), runtime_files);
}

struct word {
    char letters[16];
    uint32_t length;
};

/* Words are divided as in snake_case and camelCase. Arguments and a clone's suffix do not count. */
static bool take_word(const char **name, struct word *word)
{
    const unsigned char *at = (const unsigned char *)*name;
    while (*at != '\0' && !isalpha(*at) && strchr("(<.", *at) == NULL) {
        at++;
    }
    word->length = 0;
    for (bool goes_on = isalpha(*at); goes_on && word->length < sizeof word->letters; at++) {
        word->letters[word->length++] = (char)tolower(*at);
        goes_on = islower(at[1]) || (isupper(at[0]) && isupper(at[1]) && !islower(at[2]));
    }
    *name = (const char *)at;
    return word->length > 0;
}

static bool is_among(const struct word *word, const char *words)
{
    return is_listed_word((struct flr_text){word->letters, word->length}, words);
}

enum role {
    ROLE_OWN,
    ROLE_DOUBTFUL, /* it is a helper if a helper calls it */
    ROLE_HELPER
};

/* A library's prefix or scopes may come before a helper's words, as in `Py_FatalError`. */
static enum role role_of(json_object *place, bool is_deliberate)
{
    const char *function = record_get_string(place, "function");
    if (function == NULL) {
        return is_deliberate ? ROLE_DOUBTFUL : ROLE_OWN;
    }
    const char *name = memrchr(function, ':', strcspn(function, "(<"));
    name = name != NULL ? name + 1 : function;
    bool is_fatal = false; /* these three: since the last word that is about something else */
    bool ends = false;
    bool reports = false;
    bool has_subject = false;
    bool ever_reports = false;
    bool loops = false;
    struct word word;
    for (const char *at = function; take_word(&at, &word);) {
        bool is_key = is_among(&word, fatal_words) || is_among(&word, ending_words) ||
                      is_among(&word, reporting_words);
        bool is_general = is_key || word.length == 1 || is_among(&word, filler_words);
        is_fatal = is_general && (is_fatal || is_among(&word, fatal_words));
        ends = is_general && (ends || is_among(&word, ending_words));
        reports = is_general && (reports || is_key);
        has_subject |= !is_general && at > name;
        ever_reports |= is_key;
        loops |= is_among(&word, looping_words);
    }
    bool never_returns = record_get(place, "no_return", json_type_boolean) != NULL && !loops;
    if (is_fatal ||
        (is_deliberate && (ends || never_returns || matches_any(name, failing_functions) ||
                           (reports && !has_subject)))) {
        return ROLE_HELPER;
    }
    return ends || (is_deliberate && ever_reports) ? ROLE_DOUBTFUL : ROLE_OWN;
}

/* A guess that has no name either is too little to blame. */
static bool is_in_program(json_object *place)
{
    return record_get_string(place, "module") != NULL && !is_runtime_place(place) &&
           (record_get_string(place, "function") != NULL ||
            record_get(place, "guessed", json_type_boolean) == NULL);
}

static size_t next_in_program(json_object *places, size_t from)
{
    size_t count = json_object_array_length(places);
    while (from < count && !is_in_program(json_object_array_get_idx(places, from))) {
        from++;
    }
    return from;
}

static const char *function_at(json_object *places, size_t index)
{
    return record_get_string(json_object_array_get_idx(places, index), "function");
}

size_t first_own_place(json_object *places)
{
    size_t count = json_object_array_length(places);
    size_t first = next_in_program(places, 0);
    bool is_deliberate = false;
    for (size_t i = 0; i < first; i++) {
        if (matches_any(function_at(places, i), checking_functions)) {
            return first;
        }
        is_deliberate |= matches_any(function_at(places, i), ending_functions);
    }
    size_t own = first;
    for (size_t i = first, doubtful = 0; i < count && doubtful <= MOST_DOUBTFUL_FRAMES;
         i = next_in_program(places, i + 1)) {
        enum role role = role_of(json_object_array_get_idx(places, i), is_deliberate);
        if (role == ROLE_OWN) {
            break;
        }
        doubtful = role == ROLE_DOUBTFUL ? doubtful + 1 : 0;
        if (role == ROLE_HELPER) {
            is_deliberate = true;
            own = next_in_program(places, i + 1);
        }
    }
    return own < count ? own : first;
}
