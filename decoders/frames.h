/* decoders/frames.h: the steps that several decoders share in filling in a frame. The functions keep no state. */
#pragma once

#include "core/demangle.h"
#include "core/string_table.h"

/* Returns a line number as a frame stores it, or 0, which means unknown, if it is out of range. */
static inline int32_t frame_line_number(int64_t line)
{
    return line > 0 && line <= INT32_MAX ? (int32_t)line : 0;
}

/* Returns the id of the demangled form of the string `name`, which is `name` itself if that is not mangled. */
static inline uint32_t frame_demangled_name(struct string_table *strings, uint32_t name)
{
    struct demangled buffer;

    return demangle(string_table_get(strings, name), &buffer) == buffer.text ? string_table_add(strings, buffer.text)
                                                                             : name;
}
