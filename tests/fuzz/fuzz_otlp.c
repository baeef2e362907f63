/* tests/fuzz/fuzz_otlp.c: gives each input to the OTLP decoder, in both encodings. Whatever it accepts is written as
 * OTLP again, and must then be accepted with the same total. */
#include "decoders/otlp/otlp.h"
#include "decoders/otlp/writer.h"
#include "ingest/content.h"
#include "tests/fuzz/fuzz.h"

static const struct origin origin = {"service", "instance", LABELS_NONE};

struct checker {
    struct part_sink sink;
    struct decode_options options;
    size_t choice;
    bool is_second_reading;
    int128_t total;
};

static int128_t total_of(const struct profile *profile)
{
    int128_t total = 0;

    for (size_t i = 0; i < profile->samples.count; i++)
        total += profile->samples.items[i].value;
    return total;
}

/* The store keeps a window's observed time as two offsets of 32 bits. */
static void check_windows(const struct profile *profile)
{
    for (const struct window *window = profile->windows.items; window < profile->windows.items + profile->windows.count;
         window++) {
        REQUIRE(window->start_ms <= window->end_ms && window->end_ms <= FUZZ_NOW_MS);
        REQUIRE(llabs(window->observed_start_ms - window->start_ms) <= SECOND_MS);
        REQUIRE(llabs(window->observed_end_ms - window->end_ms) <= SECOND_MS);
    }
}

static void check_round_trip(const struct checker *first, const struct profile *profile)
{
    struct otlp_export export = {&profile->tree,         profile->series.items,  profile->windows.items, 0,
                                 profile->windows.count, profile->samples.items, profile->samples.count, ""};
    struct checker second = {first->sink, .is_second_reading = true};
    struct bytes written;
    struct error err;

    if (!fuzz_accepts(otlp_write(&export, profile->arena, &written, &err), &err))
        return;
    if (otlp_split(written, &second.options, &origin, FUZZ_LIMIT_BYTES, &second.sink, &err))
        REQUIRE(second.total == total_of(profile));
    else
        REQUIRE(err.kind == ERROR_LIMIT || strstr(err.message, "63 bits"));
}

static bool check_part(struct part_sink *sink, struct snapshot_part *part, struct error *err)
{
    struct checker *checker = CONTAINER_OF(sink, struct checker, sink);
    struct arena arena = {.limit_bytes = FUZZ_LIMIT_BYTES};
    struct snapshot snapshot;
    bool ok = fuzz_accepts(content_read_part(part, &checker->options, &arena, &snapshot, err), err);

    fuzz_check_origin(&snapshot.profile.origin);
    if (ok)
        checker->total += total_of(&snapshot.profile);
    if (ok && !checker->is_second_reading) {
        snapshot_place(&snapshot, FUZZ_NOW_MS, FUZZ_NOW_MS - SECOND_MS);
        check_windows(&snapshot.profile);
        check_round_trip(checker, &snapshot.profile);
        fuzz_check_profile(&snapshot.profile, checker->choice++);
    }
    arena_release(&arena);
    return ok || !checker->is_second_reading;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct checker checker = {{check_part}, fuzz_options(size), size};
    struct bytes input = {data, size};
    struct error err;

    fuzz_accepts(otlp_split(input, &checker.options, &origin, FUZZ_LIMIT_BYTES, &checker.sink, &err), &err);
    fuzz_accepts(otlp_json_split(input, &checker.options, &origin, FUZZ_LIMIT_BYTES, &checker.sink, &err), &err);
    return 0;
}
