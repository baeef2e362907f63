/* tests/fuzz/fuzz_text.c: fuzzes the legacy formats. An input that is in none of them is read as folded text. */
#include "decoders/legacy/legacy.h"
#include "decoders/text/folded.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    bool is_legacy = legacy_describe((struct bytes){data, MIN(size, FORMAT_PROBE_BYTES)});

    fuzz_snapshot(is_legacy ? legacy_read : folded_read, (struct bytes){data, size});
    return 0;
}
