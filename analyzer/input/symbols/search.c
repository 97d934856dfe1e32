#include "analyzer/input/symbols/search.h"

#include "analyzer/input/symbols/binary.h"
#include "analyzer/support/containers/array.h"
#include "analyzer/support/folder.h"
#include "analyzer/support/memory.h"

#include <dlfcn.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

#define SYSTEM_FOLDER "/usr/lib/debug"
#define LOCAL_FOLDER "/usr/local/lib/debug"
#define CLIENT_LIBRARY "libdebuginfod.so.1"

struct indexed_file {
    const char *path;
    struct build_id build_id;
};

typedef int server_query(void *client, const unsigned char *build_id, int bytes, char **path);

/* libdebuginfod brings in an HTTP and a TLS library, so it is loaded only for a server's sake. */
struct servers {
    bool tried;
    void *client;
    server_query *queries[2];
    bool failure_noted;
};

struct search {
    struct arena *arena;
    ARRAY_OF(const char *) folders;
    bool indexed;
    ARRAY_OF(struct indexed_file) files; /* every ELF file in the folders */
    struct servers servers;
    json_object *problems;
};

struct search *search_new(struct arena *arena, const char *debug_dirs_or_null)
{
    struct search *search = arena_allocate(arena, 1, sizeof *search);
    *search = (struct search){.arena = arena, .problems = value_keep(arena, list_new())};
    for (const char *at = debug_dirs_or_null; at != NULL && *at != '\0'; at += *at == ':') {
        size_t length = strcspn(at, ":");
        if (length > 0) {
            *ARRAY_ADD_IN(arena, search->folders) =
                text_copy_in(arena, text_between(at, at + length)).bytes;
        }
        at += length;
    }
    return search;
}

json_object *search_problems(const struct search *search)
{
    return search->problems;
}

/* Takes over `path`. */
static bool offer(char *path, file_taker *take, void *state)
{
    bool satisfied = take(state, path);
    free(path);
    return satisfied;
}

static void index_file(void *state, const char *path, int error)
{
    struct search *search = state;
    struct binary *binary = error == 0 ? binary_open(path) : NULL;
    if (binary != NULL) {
        *ARRAY_ADD_IN(search->arena, search->files) =
            (struct indexed_file){string_copy_in(search->arena, path), binary->build_id};
        if (binary->go_id.hex[0] != '\0' && strcmp(binary->go_id.hex, binary->build_id.hex) != 0) {
            *ARRAY_ADD_IN(search->arena, search->files) =
                (struct indexed_file){string_copy_in(search->arena, path), binary->go_id};
        }
        binary_close(binary);
        return;
    }
    error = error != 0 ? error : errno;
    /* Other kinds of files, and links that lead nowhere, hide no debug file. */
    if (error != ENOEXEC && error != ENODEV && error != ENOENT && error != ELOOP) {
        list_add_foreign(search->problems, "%s cannot be read, and was not searched: %s.", path,
                         strerror(error));
    }
}

/* A process's root is a whole system, and far too large to walk. */
static bool is_process_root(const char *folder)
{
    return fnmatch("/proc/*/root", folder, FNM_PATHNAME) == 0 ||
           fnmatch("/proc/*/root/", folder, FNM_PATHNAME) == 0;
}

static void index_folders(struct search *search)
{
    for (size_t i = 0; !search->indexed && i < search->folders.count; i++) {
        if (access(search->folders.items[i], R_OK) != 0) {
            list_add_foreign(search->problems, "The debug folder %s cannot be read: %s.",
                             search->folders.items[i], strerror(errno));
        } else if (!is_process_root(search->folders.items[i])) {
            folder_walk(search->folders.items[i], true, index_file, search);
        }
    }
    search->indexed = true;
}

static bool search_tree(const char *folder, const char *id, file_taker *take, void *state)
{
    return offer(format_string("%s/.build-id/%.2s/%s.debug", folder, id, id + 2), take, state) ||
           offer(format_string("%s/.build-id/%.2s/%s", folder, id, id + 2), take, state);
}

bool search_roots(struct search *search, const char *path, const char *build_id, file_taker *take,
                  void *state)
{
    bool satisfied = false;
    for (size_t i = 0; !satisfied && i < search->folders.count; i++) {
        const char *root = search->folders.items[i];
        if (is_process_root(root)) {
            char *tree = format_string("%s" SYSTEM_FOLDER, root);
            satisfied = offer(format_string("%s%s", root, path), take, state) ||
                        search_tree(tree, build_id, take, state);
            free(tree);
        }
    }
    return satisfied;
}

bool search_folders(struct search *search, const char *build_id, file_taker *take, void *state)
{
    /* The trees come first, because they need no index. */
    for (size_t i = 0; i < search->folders.count; i++) {
        if (search_tree(search->folders.items[i], build_id, take, state)) {
            return true;
        }
    }
    if (search_tree(SYSTEM_FOLDER, build_id, take, state) ||
        search_tree(LOCAL_FOLDER, build_id, take, state)) {
        return true;
    }
    index_folders(search);
    for (size_t i = 0; i < search->files.count; i++) {
        if (strcmp(search->files.items[i].build_id.hex, build_id) == 0 &&
            take(state, search->files.items[i].path)) {
            return true;
        }
    }
    return false;
}

bool search_by_name(struct search *search, const char *name, file_taker *take, void *state)
{
    index_folders(search);
    for (size_t i = 0; i < search->files.count; i++) {
        const char *path = search->files.items[i].path;
        if (strcmp(basename(path), name) == 0 && take(state, path)) {
            return true;
        }
    }
    return false;
}

bool search_by_ending(struct search *search, const char *ending, file_taker *take, void *state)
{
    index_folders(search);
    for (size_t i = 0; i < search->files.count; i++) {
        const char *dot = strrchr(search->files.items[i].path, '.');
        if (dot != NULL && strcmp(dot, ending) == 0 && take(state, search->files.items[i].path)) {
            return true;
        }
    }
    return false;
}

bool search_debug_link(const char *binary_path, const char *link, file_taker *take, void *state)
{
    int folder_length = (int)(basename(binary_path) - binary_path);
    return offer(format_string("%.*s%s", folder_length, binary_path, link), take, state) ||
           offer(format_string("%.*s.debug/%s", folder_length, binary_path, link), take, state) ||
           offer(format_string(SYSTEM_FOLDER "%.*s%s", folder_length, binary_path, link), take,
                 state);
}

/* ISO C has no cast from an object pointer to a function pointer. */
static bool bind_function(void *library, const char *name, void *function_pointer)
{
    void *address = dlsym(library, name);
    memcpy(function_pointer, &address, sizeof address);
    return address != NULL;
}

static void start_client(struct search *search)
{
    struct servers *servers = &search->servers;
    servers->tried = true;
    const char *urls = getenv("DEBUGINFOD_URLS");
    if (urls == NULL || urls[strspn(urls, " ")] == '\0') {
        return;
    }
    void *library = dlopen(CLIENT_LIBRARY, RTLD_NOW | RTLD_NODELETE); /* it stays for good */
    void *(*begin)(void) = NULL;
    void (*end)(void *client) = NULL;
    if (library != NULL && bind_function(library, "debuginfod_begin", &begin) &&
        bind_function(library, "debuginfod_end", &end) &&
        bind_function(library, "debuginfod_find_debuginfo", &servers->queries[0]) &&
        bind_function(library, "debuginfod_find_executable", &servers->queries[1])) {
        servers->client = begin();
    }
    if (servers->client == NULL) {
        list_add_foreign(search->problems, "DEBUGINFOD_URLS is set, but " CLIENT_LIBRARY
                                           " cannot be loaded, so no server was asked.");
    } else {
        arena_adopt(search->arena, servers->client, end);
    }
}

bool search_servers(struct search *search, const char *build_id, file_taker *take, void *state)
{
    struct servers *servers = &search->servers;
    if (!servers->tried) {
        start_client(search);
    }
    for (size_t i = 0; servers->client != NULL && i < COUNT_OF(servers->queries); i++) {
        char *path = NULL;
        /* A length of 0 says that the id is in hex. */
        int result = servers->queries[i](servers->client, (const uint8_t *)build_id, 0, &path);
        if (result >= 0) {
            close(result);
            if (offer(path, take, state)) {
                return true;
            }
        } else if (result != -ENOENT) {
            if (!servers->failure_noted) {
                list_add_foreign(search->problems, "A request to DEBUGINFOD_URLS failed: %s.",
                                 strerror(-result));
            }
            servers->failure_noted = true;
            break;
        }
    }
    return false;
}
