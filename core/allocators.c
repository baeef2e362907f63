/* core/allocators.c: lists of shell patterns for the libraries and the functions of common allocators: the C library's,
 * C++'s, tcmalloc, jemalloc and Rust's. */
#include "core/allocators.h"

#include <fnmatch.h>

#include "core/text.h"

static bool matches_any(const char *text, const char *const *patterns, size_t count)
{
    /* Comparing the first character saves most calls of fnmatch(). So no pattern may start with a wildcard. */
    for (size_t i = 0; i < count; i++)
        if (*text == *patterns[i] && fnmatch(patterns[i], text, 0) == 0)
            return true;
    return false;
}

bool allocator_is_library(const char *path)
{
    static const char *const patterns[] = {"libtcmalloc*.so*", "libjemalloc*.so*"};

    return matches_any(text_base_name(path), patterns, COUNT_OF(patterns));
}

/* Listing the entry points is enough, because all that they call is dropped with them. The few internal functions here
 * cover an entry point that left no frame, as it ended in a tail call. */
bool allocator_is_function(const char *name)
{
    static const char *const patterns[] = {
        "malloc",         "calloc",           "realloc",     "aligned_alloc",  "memalign",
        "posix_memalign", "valloc",           "pvalloc",     "mallocx",        "rallocx",
        "operator new(*", "operator new?](*", "tc_malloc*",  "tc_calloc",      "tc_realloc",
        "tc_new*",        "tc_*memalign",     "tcmalloc::*", "malloc_default", "prof_backtrace*",
        "je_*alloc*",     "je_prof_*",        "_rjem_*",     "__rust_*alloc*", "__rustc*::__rust_*alloc*",
    };

    return matches_any(name, patterns, COUNT_OF(patterns));
}
