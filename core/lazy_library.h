/* core/lazy_library.h: loads a shared library when one of its functions is first called. libcurl and libmicrohttpd
 * bring about forty others with them, and loading those takes longer than most reports do. Callable from any thread.
 *
 * A library's own header in this project lists its functions, and makes each name a call through LAZY_FUNCTION(). */
#pragma once

#include <stdatomic.h>

typedef void any_function(void);

/* Returns the function, which it remembers in `slot`. If the library lacks it or cannot be loaded, the program ends
 * with a message, as it would have at its start. */
any_function *lazy_library_find(const char *library, const char *name, _Atomic(any_function *) *slot);

/* This is the function `name` of `library`, with the type that its declaration gives. */
#define LAZY_FUNCTION(library, name)                                   \
    (__extension__({                                                   \
        static _Atomic(any_function *) slot;                           \
        (__typeof__(&(name)))lazy_library_find(library, #name, &slot); \
    }))
