/* core/demangle.h: C++ and Rust symbols as people write them. Callable from any thread. */
#pragma once

#include "core/text.h"

struct demangled {
    char text[TEXT_MAX_BYTES];
};

/* Returns `name` itself unless it is a mangled one; otherwise the text in `out`, cut to fit. */
const char *demangle(const char *name, struct demangled *out);
