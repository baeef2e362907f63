/* core/byte_source.c: the byte source that reads from memory. Those that read files are in files.c. */
#include "core/byte_source.h"

static bool read_memory(const struct byte_source *source, uint64_t offset, void *out, size_t size, struct error *err)
{
    if (offset > source->size || size > source->size - offset)
        return error_set(err, ERROR_SYSTEM, "read past the end of the input");
    if (size)
        memcpy(out, ((const struct memory_source *)source)->data + offset, size);
    return true;
}

struct memory_source memory_source_of(struct bytes bytes)
{
    return (struct memory_source){{bytes.size, read_memory}, bytes.data};
}
