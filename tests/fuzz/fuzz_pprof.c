/* tests/fuzz/fuzz_pprof.c: gives each input to decompression and format detection, and then to the pprof decoder. */
#include "decoders/pprof/pprof.h"
#include "ingest/content.h"
#include "tests/fuzz/fuzz.h"

#define UNPACKED_MAX_BYTES (4 * MIB)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct memory_source memory = memory_source_of((struct bytes){data, size});
    struct content content;
    struct error err;

    fuzz_accepts(content_open(&content, &memory.source, UNPACKED_MAX_BYTES, &err), &err);
    content_close(&content);
    fuzz_snapshot(pprof_read, (struct bytes){data, size});
    return 0;
}
