/* tests/fuzz/fuzz_jfr.c: fuzzes the JFR decoder. If a chunk can be read, then skipping it, as the daemon does after a
 * restart, must also succeed and give the same hash. Reading it in parts, as a large chunk, must give as many samples.
 */
#include "core/times.h"
#include "decoders/jfr/chunk.h"
#include "tests/fuzz/fuzz.h"

/* A chunk with this much padding is large for a reader with four times that limit. */
#define PADDING_BYTES MIB

/* One chunk, followed by a metadata event that nothing points at, which the decoder steps over. */
struct padded_source {
    struct byte_source source;
    const struct jfr_read *read;
};

static bool read_padded(const struct byte_source *source, uint64_t offset, void *out, size_t size, struct error *err)
{
    static const uint8_t size_of_padding[] = {0x80, 0x80, PADDING_BYTES >> 14};
    const struct jfr_read *read = ((const struct padded_source *)source)->read;
    uint64_t end = read->header->offset + read->header->size;

    REQUIRE(offset + size <= source->size);
    memset(out, 0, size);
    for (size_t i = 0; i < sizeof size_of_padding; i++)
        if (offset <= end + i && end + i < offset + size)
            ((uint8_t *)out)[end + i - offset] = size_of_padding[i];
    return offset >= end || read->source->read(read->source, offset, out, MIN(size, end - offset), err);
}

static uint64_t count_samples(const struct profile *profile)
{
    uint64_t count = 0;

    for (size_t i = 0; i < profile->samples.count; i++)
        count += (uint64_t)profile->samples.items[i].count;
    return count;
}

/* The parts must add up to the samples of `whole`, unless the lower limit refuses them. */
static void check_parts(const struct jfr_read *read, const struct decode_options *options, const char *carry,
                        const struct profile *whole)
{
    struct jfr_header header = *read->header;
    struct padded_source padded = {{header.offset + header.size + PADDING_BYTES, read_padded}, read};
    struct jfr_read large = {&padded.source, &header, read->start_ns};
    struct error err;
    struct jfr_chunk *chunk = jfr_chunk_open(options, carry, 4 * PADDING_BYTES, &err);
    uint64_t count = 0;

    REQUIRE(chunk);
    header.size += PADDING_BYTES;
    bool ok = jfr_chunk_skip(chunk, &large, JFR_HEADER_BYTES, &err);
    while (ok && jfr_chunk_has_more_parts(chunk)) {
        struct arena arena = {.limit_bytes = FUZZ_LIMIT_BYTES};
        struct profile part;
        struct jfr_result result;
        ok = profile_init(&part, &arena, NULL, &err) && jfr_chunk_read(chunk, &large, &part, &result, &err);
        count += ok ? count_samples(&part) : 0;
        arena_release(&arena);
    }
    REQUIRE(!fuzz_accepts(ok, &err) || count == count_samples(whole));
    jfr_chunk_close(chunk);
}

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
        check_parts(read, &options, carry, &profile);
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
