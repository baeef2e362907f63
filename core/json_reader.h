/* core/json_reader.h: reads a JSON document that may be large. As a tree of Jansson's values, it would take many times
 * its size, outside any arena. So the caller steps through the objects and arrays that it knows, and Jansson parses one
 * small value at a time. A reader serves one thread. */
#pragma once

#include <jansson.h>

#include "core/arena.h"

struct json_reader {
    struct bytes input, rest; /* `rest` starts at the next value. */
    size_t value_max_bytes;
};

/* Borrows `input`. The limit of `arena` decides how long one value may be. */
struct json_reader json_reader_of(struct bytes input, const struct arena *arena);

/* Parses the next value, which the caller then owns. Its numbers are reals. Returns NULL on failure. */
json_t *json_read_value(struct json_reader *reader, struct error *err);
bool json_skip_value(struct json_reader *reader, struct error *err);

/* Reads one member's value or one item from the reader. `key` is as it was written, and is empty for an item. */
typedef bool json_visitor(void *context, struct bytes key, struct error *err);
bool json_read_object(struct json_reader *reader, json_visitor *visit, void *context, struct error *err);
bool json_read_array(struct json_reader *reader, json_visitor *visit, void *context, struct error *err);

static inline size_t json_reader_offset(const struct json_reader *reader)
{
    return reader->input.size - reader->rest.size;
}
