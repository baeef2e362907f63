/* tests/fuzz/fuzz_push.c: fuzzes all of a push but its profile. The input is read as a Connect message in either
 * encoding, as the labels of a Java push, and as the parameters of /ingest, one on each line. */
#include "core/byte_source.h"
#include "core/scanner.h"
#include "exchange/pyroscope/java_labels.h"
#include "exchange/pyroscope/pushes.h"
#include "tests/fuzz/fuzz.h"

static bool is_synced;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap chooses these names. */
bool __wrap_push_store(struct push *push, struct error *err);
bool __wrap_push_store(struct push *push, struct error *err)
{
    fuzz_check_origin(&push->profile.origin);
    is_synced = false;
    return true;
}

bool __wrap_push_sync(struct push *push, struct error *err);
bool __wrap_push_sync(struct push *push, struct error *err)
{
    is_synced = true;
    return true;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void check_answer(bool is_acknowledged, struct error *err)
{
    fuzz_accepts(is_acknowledged, err);
    REQUIRE(!is_acknowledged || is_synced);
}

static void take_message(struct push *push, struct bytes input, enum encoding encoding)
{
    struct error err;
    const Pyro__PushRequest *request =
        message_decode(&pyro__push_request__descriptor, input, encoding, push->arena, &err);

    if (fuzz_accepts(request, &err))
        check_answer(pyroscope_push(push, request, &err), &err);
    fuzz_accepts(message_decode(&pyro__series_request__descriptor, input, encoding, push->arena, &err), &err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {.limit_bytes = FUZZ_LIMIT_BYTES};
    struct push push = {.arena = &arena, .peer = "peer"};
    struct memory_source body = memory_source_of(bytes_of("main 1"));
    struct bytes rest = {data, size};
    struct memory_source whole = memory_source_of(rest);
    struct ingest_parameters parameters = {0};
    const char **texts[] = {&parameters.name,        &parameters.from,  &parameters.until,      &parameters.format,
                            &parameters.sample_rate, &parameters.units, &parameters.aggregation};
    struct error err;

    take_message(&push, rest, ENCODING_PROTO);
    take_message(&push, rest, ENCODING_JSON);
    fuzz_accepts(java_labels_read(&whole.source, &arena, &err), &err);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = rest.size ? arena_copy(&arena, scan_until(&rest, '\n')) : NULL;
    check_answer(pyroscope_ingest(&push, &parameters, &body.source, rest, &err), &err);
    arena_release(&arena);
    return 0;
}
