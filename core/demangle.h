/* core/demangle.h: turns mangled C++ and Rust symbols into the names that people write. Callable from any thread. */
#pragma once

#include "core/text.h"

struct demangled {
    char text[TEXT_MAX_BYTES];
};

/* Returns the demangled name, which is stored in `out` and cut to fit. Returns `name` itself if it is not mangled. */
const char *demangle(const char *name, struct demangled *out);
