#include "core/allocators.h"

#include <fnmatch.h>

#include "core/text.h"

static bool matches_any(const char *text, const char *const *patterns, size_t count)
{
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

/* The ways in are enough: all that they call goes with them. The rest is for a way in that was a tail call. */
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
