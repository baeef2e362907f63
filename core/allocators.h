/* core/allocators.h: tells the frames of a native allocator, which end every stack of its profile and say nothing. */
#pragma once

#include <stdbool.h>

bool allocator_is_library(const char *path);
/* `name` is demangled. */
bool allocator_is_function(const char *name);
