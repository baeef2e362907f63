/* tests/fuzz/fuzz_segment.c: fuzzes the columns of a block, which get correct checksums so that they reach the decoder.
 * The input is the columns, each after its size in two bytes. The first two also stand for the JSON rows of a plain
 * segment. A block that is accepted is also sealed again and thinned, which must keep its totals. */
#include "storage/json_rows.h"
#include "storage/segment/columns.h"
#include "storage/segment/thinning.h"
#include "tests/fuzz/fuzz.h"

#define PART_SAMPLES 64

static byte_array take_column(struct bytes *rest, struct arena *arena)
{
    size_t prefix = MIN(rest->size, 2), size = prefix == 2 ? rest->data[0] | (size_t)rest->data[1] << 8 : 0;
    byte_array column = {0};

    byte_array_append(arena, &column, rest->data + prefix, MIN(size, rest->size - prefix));
    *rest = (struct bytes){rest->data + prefix + column.count, rest->size - prefix - column.count};
    return column;
}

static uint64_t wrapping_total(const struct profile *profile)
{
    uint64_t total = 0;

    for (size_t i = 0; i < profile->samples.count; i++)
        total += (uint64_t)profile->samples.items[i].value;
    return total;
}

/* Reads the block in small parts into a builder, whose block must then have the same contents as `whole`. */
static void seal_again(const struct block *block, const struct profile *whole, struct arena *arena)
{
    struct segment_request request = {READ_SAMPLES, TIME_RANGE_ALL, NULL, PART_SAMPLES};
    struct block_builder builder;
    struct block_reader reader = {0};
    struct profile part = {0};
    struct block again;
    struct error err;
    bool ok = block_builder_init(&builder, &err) && profile_init(&part, arena, NULL, &err) &&
              block_read(&reader, (struct block_source){*block}, &request, &part, &err) &&
              block_builder_add(&builder, &part, &err);

    while (ok && reader.decoder)
        ok = block_read_more(&reader, &err) && block_builder_add(&builder, &part, &err);
    block_reader_close(&reader);
    ok = ok && block_encode(&builder, arena, &again, &err) && block_decode(&again, SEGMENT_WHOLE, arena, &part, &err);
    block_builder_release(&builder);
    REQUIRE(ok || arena->failure || err.kind == ERROR_LIMIT);
    REQUIRE(!ok || (part.windows.count == whole->windows.count && wrapping_total(&part) == wrapping_total(whole)));
}

static void thin(const struct block *block, size_t choice, struct arena *arena)
{
    struct thinning thinning = {block, 1, (int64_t)(1 + choice % 8)};
    struct block_builder builder;
    struct block thinned;
    struct profile profile = {0};
    struct error err;

    REQUIRE(block_builder_init(&builder, &err) && thinning_run(&thinning, &builder, &err));
    if (fuzz_accepts(block_encode(&builder, arena, &thinned, &err) &&
                         block_decode(&thinned, SEGMENT_WHOLE, arena, &profile, &err),
                     &err))
        REQUIRE(wrapping_total(&profile) == wrapping_total(&builder.profile));
    block_builder_release(&builder);
}

static void read_block(const byte_array *columns, size_t choice, struct arena *arena)
{
    const struct bytes none = {0};
    struct block block;
    struct profile profile;
    struct error err;

    REQUIRE(columns_pack(columns, HEAD_COLUMN_COUNT, none, arena, &block.head, &err) &&
            columns_pack(columns + HEAD_COLUMN_COUNT, BODY_COLUMN_COUNT, block.head, arena, &block.body, &err));
    if (fuzz_accepts(
            block_decode(&block, &(struct segment_request){READ_OVERVIEW, TIME_RANGE_ALL}, arena, &profile, &err),
            &err))
        for (size_t i = 0; i < profile.overview.count; i++)
            REQUIRE(profile.overview.items[i].node < profile.tree.nodes.count &&
                    profile.overview.items[i].window < profile.windows.count);
    if (fuzz_accepts(
            block_decode(&block, &(struct segment_request){READ_FUNCTIONS, TIME_RANGE_ALL}, arena, &profile, &err),
            &err))
        fuzz_check_profile(&profile, choice);
    if (!fuzz_accepts(block_decode(&block, SEGMENT_WHOLE, arena, &profile, &err), &err))
        return;
    seal_again(&block, &profile, arena);
    thin(&block, choice, arena);
    fuzz_check_profile(&profile, choice);
}

static void read_json_rows(const byte_array *columns, struct arena *arena)
{
    const char *frames = arena_copy(arena, byte_array_view(&columns[0])),
               *text = arena_copy(arena, byte_array_view(&columns[1]));
    stored_sample_array samples = {0};
    struct run run;

    if (frames && run_parse_frames(frames, &run))
        REQUIRE(run.count > 0 && run.count <= RUN_MAX_NODES);
    if (text && window_samples_parse(text, &samples, arena))
        REQUIRE(samples.count > 0 || arena->failure);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {.limit_bytes = FUZZ_LIMIT_BYTES};
    byte_array columns[HEAD_COLUMN_COUNT + BODY_COLUMN_COUNT];
    struct bytes rest = {data, size};

    for (size_t i = 0; i < COUNT_OF(columns); i++)
        columns[i] = take_column(&rest, &arena);
    read_block(columns, size, &arena);
    read_json_rows(columns, &arena);
    arena_release(&arena);
    return 0;
}
