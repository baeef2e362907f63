/* core/allocators.h: recognizes the frames of a native memory allocator. They end every stack of a heap profile and
 * tell nothing about the program, so they are dropped. Callable from any thread. */
#pragma once

#include <stdbool.h>

bool allocator_is_library(const char *path);
/* `name` must be demangled. */
bool allocator_is_function(const char *name);
