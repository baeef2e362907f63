/* All of a push but its profile: a Connect message in either encoding, and the parameters of /ingest, one on a line. */
#include "core/labels.h"
#include "core/scanner.h"
#include "daemon/pyroscope/pushes.h"
#include "decoders/byte_source.h"
#include "tests/fuzz/fuzz.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap chooses this name. */
bool __wrap_intake_store(struct intake *intake, struct delivery *delivery, struct error *err);
bool __wrap_intake_store(struct intake *intake, struct delivery *delivery, struct error *err)
{
    json_t *labels = labels_parse(delivery->origin.labels);

    REQUIRE(json_is_object(labels) && json_object_size(labels) <= LABELS_MAX_COUNT);
    REQUIRE(labels_check_name(delivery->origin.service, err) && labels_check_name(delivery->origin.instance, err));
    json_decref(labels);
    return true;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void take_message(struct push *push, struct bytes input, enum encoding encoding)
{
    struct error err;
    const Pyro__PushRequest *request =
        message_decode(&pyro__push_request__descriptor, input, encoding, push->arena, &err);

    if (fuzz_accepts(request, &err))
        fuzz_accepts(push_series(push, request, &err), &err);
    fuzz_accepts(message_decode(&pyro__series_request__descriptor, input, encoding, push->arena, &err), &err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {.limit_bytes = FUZZ_LIMIT_BYTES};
    struct push push = {.arena = &arena, .peer = "peer"};
    struct memory_source body = memory_source_of(bytes_of("main 1"));
    struct bytes rest = {data, size};
    struct ingest_parameters parameters;
    const char **texts[] = {&parameters.name,   &parameters.from,        &parameters.until,
                            &parameters.format, &parameters.sample_rate, &parameters.units};
    struct error err;

    take_message(&push, rest, ENCODING_PROTO);
    take_message(&push, rest, ENCODING_JSON);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = rest.size ? arena_copy(&arena, scan_until(&rest, '\n')) : NULL;
    fuzz_accepts(push_ingest(&push, &parameters, &body.source, rest, &err), &err);
    arena_release(&arena);
    return 0;
}
