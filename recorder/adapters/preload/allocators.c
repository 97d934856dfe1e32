#include "recorder/adapters/preload/allocators.h"

#include "recorder/adapters/preload/heap_calls.h"
#include "recorder/os/redirect.h"
#include "runtime/base/shortfall.h"

#include <errno.h>
#include <string.h>

/* Every argument is an integer or a pointer, and both supported processors pass six of those in
 * registers. So one type serves all of these functions, whose arguments are called a to f. */
typedef void *any_call(size_t a, size_t b, size_t c, size_t d, size_t e, size_t f);

/* The bodies. Each has the function that it stands in front of as `next`. */
#define CALL_NEXT() next(a, b, c, d, e, f)

#define ALLOCATES(size)  \
    FLR_HEAP_CALL(call); \
    return flr_heap_note_alloc(call, CALL_NEXT(), size)

#define ALLOCATES_INTO(place, size)                                                        \
    FLR_HEAP_CALL(call);                                                                   \
    void *error = CALL_NEXT();                                                             \
    flr_heap_note_alloc(call, (int)(intptr_t)error == 0 ? *(void **)(place) : NULL, size); \
    return error

#define COPIES_TEXT(allocates) \
    FLR_HEAP_CALL(call);       \
    char *text = CALL_NEXT();  \
    return text && (allocates) ? flr_heap_note_alloc(call, text, strlen(text) + 1) : text

#define IS_NEW(size)                                                        \
    __attribute__((cleanup(flr_heap_leave_new))) struct flr_new_call call = \
        flr_heap_enter_new(size, (uintptr_t)__builtin_return_address(0));   \
    call.block = CALL_NEXT();                                               \
    return call.block

#define FREES(block)                           \
    FLR_HEAP_CALL(call);                       \
    flr_heap_note_free(call, (void *)(block)); \
    return CALL_NEXT()

#define RESIZES(old, size) \
    FLR_HEAP_CALL(call);   \
    FLR_HEAP_RESIZE((void *)(old), size, usable_size, CALL_NEXT())

/* The old block is freed even if there is no new one. */
#define REPLACES(old, size)                  \
    FLR_HEAP_CALL(call);                     \
    flr_heap_note_free(call, (void *)(old)); \
    return flr_heap_note_alloc(call, CALL_NEXT(), size)

/* The block stays where it is, and the result is its size. */
#define RESIZES_IN_PLACE(block)                               \
    FLR_HEAP_CALL(call);                                      \
    void *size = CALL_NEXT();                                 \
    flr_heap_note_free(call, (void *)(block));                \
    flr_heap_note_alloc(call, (void *)(block), (size_t)size); \
    return size

#define DESTROYS(heap)                     \
    FLR_HEAP_CALL(call);                   \
    note_heap_freed(call, (void *)(heap)); \
    return CALL_NEXT()

/* clang-format off */
#define NEW_FORMS(X, name)                                                                         \
    X(name, IS_NEW(a)) X(name##RKSt9nothrow_t, IS_NEW(a))                                          \
    X(name##St11align_val_t, IS_NEW(a)) X(name##St11align_val_tRKSt9nothrow_t, IS_NEW(a))
#define DELETE_FORMS(X, name)                                                                      \
    X(name, FREES(a)) X(name##RKSt9nothrow_t, FREES(a))                                            \
    X(name##St11align_val_t, FREES(a)) X(name##St11align_val_tRKSt9nothrow_t, FREES(a))            \
    X(name##m, FREES(a)) X(name##mSt11align_val_t, FREES(a))
#define OPERATORS(X)                                                                               \
    NEW_FORMS(X, _Znwm) NEW_FORMS(X, _Znam) DELETE_FORMS(X, _ZdlPv) DELETE_FORMS(X, _ZdaPv)

/* The C library's own go through malloc, realloc and free. */
#define STANDARD(X)                                                                                \
    X(reallocarray, RESIZES(a, product(b, c))) X(reallocf, REPLACES(a, b))                         \
    X(strdup, COPIES_TEXT(true)) X(strndup, COPIES_TEXT(true))                                     \
    X(free_sized, FREES(a)) X(free_aligned_sized, FREES(a))

#define JEMALLOC(X)                                                                                \
    X(mallocx, ALLOCATES(a)) X(rallocx, RESIZES(a, b)) X(xallocx, RESIZES_IN_PLACE(a))             \
    X(dallocx, FREES(a)) X(sdallocx, FREES(a))

#define TC_NEW_FORMS(X, name)                                                                      \
    X(name, IS_NEW(a)) X(name##_nothrow, IS_NEW(a))                                                \
    X(name##_aligned, IS_NEW(a)) X(name##_aligned_nothrow, IS_NEW(a))
#define TC_DELETE_FORMS(X, name)                                                                   \
    X(name, FREES(a)) X(name##_nothrow, FREES(a)) X(name##_sized, FREES(a))                        \
    X(name##_aligned, FREES(a)) X(name##_aligned_nothrow, FREES(a)) X(name##_sized_aligned, FREES(a))
#define TCMALLOC(X)                                                                                \
    X(tc_malloc, ALLOCATES(a)) X(tc_malloc_skip_new_handler, ALLOCATES(a))                         \
    X(tc_calloc, ALLOCATES(product(a, b))) X(tc_realloc, RESIZES(a, b))                            \
    X(tc_memalign, ALLOCATES(b)) X(tc_posix_memalign, ALLOCATES_INTO(a, c))                        \
    X(tc_valloc, ALLOCATES(a)) X(tc_pvalloc, ALLOCATES(a))                                         \
    X(tc_free, FREES(a)) X(tc_free_sized, FREES(a)) X(tc_cfree, FREES(a))                          \
    TC_NEW_FORMS(X, tc_new) TC_NEW_FORMS(X, tc_newarray)                                           \
    TC_DELETE_FORMS(X, tc_delete) TC_DELETE_FORMS(X, tc_deletearray)

#define MI_ALIGNED_FORMS(X, name, body) X(name, body) X(name##_aligned, body) X(name##_aligned_at, body)
/* Each of these also has a form that takes a heap first, and so its other arguments one later. */
#define MI_HEAP_FORMS(X, mi, first, second, third)                                                 \
    MI_ALIGNED_FORMS(X, mi##malloc, ALLOCATES(first))                                              \
    MI_ALIGNED_FORMS(X, mi##zalloc, ALLOCATES(first))                                              \
    MI_ALIGNED_FORMS(X, mi##calloc, ALLOCATES(product(first, second)))                             \
    MI_ALIGNED_FORMS(X, mi##realloc, RESIZES(first, second))                                       \
    MI_ALIGNED_FORMS(X, mi##rezalloc, RESIZES(first, second))                                      \
    MI_ALIGNED_FORMS(X, mi##recalloc, RESIZES(first, product(second, third)))                      \
    X(mi##malloc_small, ALLOCATES(first)) X(mi##mallocn, ALLOCATES(product(first, second)))        \
    X(mi##reallocn, RESIZES(first, product(second, third)))                                        \
    X(mi##reallocf, REPLACES(first, second)) X(mi##realpath, COPIES_TEXT((second) == 0))           \
    X(mi##strdup, COPIES_TEXT(true)) X(mi##strndup, COPIES_TEXT(true))
#define MIMALLOC(X)                                                                                \
    MI_HEAP_FORMS(X, mi_, a, b, c) MI_HEAP_FORMS(X, mi_heap_, b, c, d)                             \
    X(mi_zalloc_small, ALLOCATES(a)) X(mi_valloc, ALLOCATES(a)) X(mi_pvalloc, ALLOCATES(a))        \
    X(mi_memalign, ALLOCATES(b)) X(mi_aligned_alloc, ALLOCATES(b))                                 \
    X(mi_posix_memalign, ALLOCATES_INTO(a, c)) X(mi_expand, RESIZES(a, b))                         \
    X(mi_reallocarray, RESIZES(a, product(b, c)))                                                  \
    X(mi_new, IS_NEW(a)) X(mi_new_nothrow, IS_NEW(a)) X(mi_new_n, IS_NEW(product(a, b)))           \
    X(mi_new_aligned, IS_NEW(a)) X(mi_new_aligned_nothrow, IS_NEW(a))                              \
    X(mi_new_realloc, RESIZES(a, b)) X(mi_new_reallocn, RESIZES(a, product(b, c)))                 \
    X(mi_heap_alloc_new, IS_NEW(b)) X(mi_heap_alloc_new_n, IS_NEW(product(b, c)))                  \
    X(mi_free, FREES(a)) X(mi_cfree, FREES(a)) X(mi_free_size, FREES(a))                           \
    X(mi_free_aligned, FREES(a)) X(mi_free_size_aligned, FREES(a)) X(mi_heap_destroy, DESTROYS(a))
/* clang-format on */

/* One that overflows is no request for 0 bytes. */
static size_t product(size_t count, size_t size)
{
    size_t bytes = 0;
    return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

typedef bool block_visitor(const void *heap, const void *area, void *block, size_t size,
                           void *call);
static bool (*_Atomic mi_heap_visit_blocks)(const void *heap, bool visits_blocks,
                                            block_visitor *visitor, void *argument);

static bool note_block_freed(const void *heap, const void *area, void *block, size_t size,
                             void *call)
{
    (void)heap, (void)area, (void)size;
    flr_heap_note_free(*(struct flr_heap_call *)call, block);
    return true;
}

static void note_heap_freed(struct flr_heap_call call, const void *heap)
{
    if (heap && mi_heap_visit_blocks) {
        mi_heap_visit_blocks(heap, true, note_block_freed, &call);
    }
}

struct entry_point {
    const char *name;
    any_call *replacement;
    void *_Atomic *original;
    /* The function that gives a block's size. Only an allocator has it, which tells one from a
     * library that uses the same short names for something else. NULL for the operators. */
    const char *usable_size_name;
    void *_Atomic *usable_size;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): one argument is a list of statements */
#define DEFINE(name, body)                                                                      \
    static void *_Atomic next_##name;                                                           \
    static void *_Atomic usable_size_for_##name;                                                \
    static void *in_place_of_##name(size_t a, size_t b, size_t c, size_t d, size_t e, size_t f) \
    {                                                                                           \
        any_call *next = __extension__(any_call *) next_##name;                                 \
        __attribute__((unused)) flr_usable_size *usable_size =                                  \
            __extension__(flr_usable_size *) usable_size_for_##name;                            \
        body;                                                                                   \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

OPERATORS(DEFINE)
STANDARD(DEFINE)
JEMALLOC(DEFINE)
TCMALLOC(DEFINE)
MIMALLOC(DEFINE)

#define ENTRY(name, usable_size_name) \
    {#name, in_place_of_##name, &next_##name, usable_size_name, &usable_size_for_##name},
#define OPERATOR_ENTRY(name, body) ENTRY(name, NULL)
#define STANDARD_ENTRY(name, body) ENTRY(name, "malloc_usable_size")
#define JEMALLOC_ENTRY(name, body) ENTRY(name, "sallocx")
#define TCMALLOC_ENTRY(name, body) ENTRY(name, "tc_malloc_size")
#define MIMALLOC_ENTRY(name, body) ENTRY(name, "mi_usable_size")

/* clang-format off */
static const struct entry_point entry_points[] = {
    OPERATORS(OPERATOR_ENTRY) STANDARD(STANDARD_ENTRY) JEMALLOC(JEMALLOC_ENTRY)
    TCMALLOC(TCMALLOC_ENTRY) MIMALLOC(MIMALLOC_ENTRY)
};
/* clang-format on */

static bool goes_through_malloc(const char *path)
{
    static const char *const runtimes[] = {"libc.so", "libstdc++.so", "libc++.so", "libc++abi.so"};
    const char *name = basename(path);
    for (size_t index = 0; index < sizeof runtimes / sizeof *runtimes; index++) {
        if (strncmp(name, runtimes[index], strlen(runtimes[index])) == 0) {
            return true;
        }
    }
    return false;
}

/* Returns 0, or the reason for FLR_FACILITY_ALLOCATIONS. */
static int redirect(const struct entry_point *entry)
{
    struct flr_definition definition = flr_find_definition(entry->name);
    if (!definition.symbol || goes_through_malloc(definition.module.dlpi_name)) {
        return 0;
    }
    if (entry->usable_size_name) {
        struct flr_definition usable_size = flr_find_definition(entry->usable_size_name);
        if (!usable_size.symbol || usable_size.module.dlpi_phdr != definition.module.dlpi_phdr) {
            return 0;
        }
        *entry->usable_size = flr_address_of(usable_size);
    }
    /* An executable calls its own functions directly. */
    if (definition.module.dlpi_name[0] == '\0') {
        return entry->usable_size_name ? EEXIST : EALREADY;
    }
    return flr_redirect(
        definition, (struct flr_redirection){entry->name, __extension__(void *) entry->replacement,
                                             entry->original});
}

void flr_allocators_redirect(void)
{
    /* The frees would be missing for blocks that the other ways allocate, or the reverse. */
    if (flr_find_definition("malloc").comes_first) {
        flr_note_lasting_shortfall_(FLR_FACILITY_ALLOCATIONS, EEXIST);
        return;
    }
    mi_heap_visit_blocks = __extension__(__typeof__(&*mi_heap_visit_blocks))
        flr_address_of(flr_find_definition("mi_heap_visit_blocks"));
    int reason = flr_find_definition("je_malloc").symbol ? EEXIST : 0;
    for (size_t index = 0; index < sizeof entry_points / sizeof *entry_points; index++) {
        int error = redirect(&entry_points[index]);
        reason = reason != 0 ? reason : error;
    }
    if (reason != 0) {
        flr_note_lasting_shortfall_(FLR_FACILITY_ALLOCATIONS, reason);
    }
}
