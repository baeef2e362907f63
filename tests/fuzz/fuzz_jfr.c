/* tests/fuzz/fuzz_jfr.c: fuzzes the JFR decoder. If a chunk can be read, then skipping it, as the daemon does after a
 * restart, must also succeed and give the same hash. */
#include "core/times.h"
#include "decoders/jfr/chunk.h"
#include "tests/fuzz/fuzz.h"

static void check_skipping(const struct jfr_read *read, const struct decode_options *options, uint64_t hash)
{
    struct error err;
    struct jfr_chunk *chunk = jfr_chunk_open(options, NULL, FUZZ_LIMIT_BYTES, &err);

    REQUIRE(chunk && jfr_chunk_skip(chunk, read, read->header->size, &err) && jfr_chunk_hash(chunk) == hash);
    jfr_chunk_close(chunk);
}

/* Returns the carry for the next chunk. */
static const char *read_chunk(const struct jfr_read *read, const char *carry, struct arena *arena)
{
    struct decode_options options = fuzz_options(read->source->size);
    struct profile profile;
    struct jfr_result result;
    struct error err;
    struct jfr_chunk *chunk = jfr_chunk_open(&options, carry, FUZZ_LIMIT_BYTES, &err);

    REQUIRE(chunk);
    if (fuzz_accepts(profile_init(&profile, arena, NULL, &err) && jfr_chunk_read(chunk, read, &profile, &result, &err),
                     &err)) {
        fuzz_check_profile(&profile, read->source->size);
        check_skipping(read, &options, jfr_chunk_hash(chunk));
        carry = jfr_chunk_carry(chunk, arena);
    }
    jfr_chunk_close(chunk);
    return carry;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct memory_source memory = memory_source_of((struct bytes){data, size});
    struct arena arena = {.limit_bytes = FUZZ_LIMIT_BYTES};
    const char *carry = NULL;
    struct jfr_header header;
    struct error err;

    for (uint64_t offset = 0; offset < size; offset += header.size) {
        if (!fuzz_accepts(jfr_header_read(&memory.source, offset, &header, &err), &err) || header.state == JFR_PENDING)
            break;
        carry = read_chunk(&(struct jfr_read){&memory.source, &header, FUZZ_NOW_MS * NS_PER_MS}, carry, &arena);
    }
    arena_release(&arena);
    return 0;
}
