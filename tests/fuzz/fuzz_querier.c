/* tests/fuzz/fuzz_querier.c: the input is the request of each of the querier's calls, in both encodings. One that is
 * accepted is answered from a few windows in memory, and its reply must be a message that can be read back. */
#include "core/attributes.h"
#include "exchange/pyroscope/querier.h"
#include "tests/fuzz/fuzz.h"

static void add_window(struct profile *profile, const char *event, const char *unit, enum kind kind, int64_t end_ms)
{
    struct call_tree *tree = &profile->tree;
    struct series series = profile_series(profile, event, unit, kind);
    struct window window = {profile_intern_series(profile, &series), .start_ms = end_ms - 10 * SECOND_MS,
                            .end_ms = end_ms, .observed_start_ms = end_ms - 10 * SECOND_MS, .observed_end_ms = end_ms};
    struct sample sample = {profile_add_window(profile, &window), .count = 1, .value = end_ms};

    sample.node = call_tree_child(tree, 0, call_tree_named_frame(tree, "main"));
    array_add(profile->arena, &profile->samples, sample);
    sample.node = call_tree_child(tree, sample.node, call_tree_named_frame(tree, "work"));
    sample.attributes = string_table_add(&tree->strings, "{\"" ATTRIBUTE_SPAN_ID "\":\"00000000000000a1\"}");
    array_add(profile->arena, &profile->samples, sample);
}

static void open_dataset(struct dataset *dataset)
{
    struct error err;

    *dataset = (struct dataset){.arena.limit_bytes = FUZZ_LIMIT_BYTES, .answer_arena.limit_bytes = FUZZ_LIMIT_BYTES};
    REQUIRE(profile_init(&dataset->files, &dataset->arena, &(struct origin){"api", "a", "{\"zone\":\"b\"}"}, &err));
    for (int64_t end_ms = 10 * SECOND_MS; end_ms <= 20 * SECOND_MS; end_ms += 10 * SECOND_MS) {
        add_window(&dataset->files, EVENT_CPU, UNIT_NS, KIND_DELTA, end_ms);
        add_window(&dataset->files, EVENT_HEAP, UNIT_BYTES, KIND_GAUGE, end_ms);
    }
    REQUIRE(profile_normalize(&dataset->files, &err));
}

static void make_call(const struct querier_call *call, struct bytes input, enum encoding encoding)
{
    struct arena arena = {.limit_bytes = FUZZ_LIMIT_BYTES};
    struct dataset dataset = {0};
    struct bytes encoded = {0};
    struct error err;
    ProtobufCMessage *reply = message_new(call->reply_type, &arena);
    const void *request = message_decode(call->request_type, input, encoding, &arena, &err);

    if (fuzz_accepts(request && querier_check_request(request, &err), &err) && call->answer) {
        open_dataset(&dataset);
        if (fuzz_accepts(call->answer(&dataset, request, reply, &err) && arena_check(&dataset.arena, &err) &&
                             arena_check(&dataset.answer_arena, &err) &&
                             message_encode(reply, encoding, &arena, &encoded, &err),
                         &err))
            REQUIRE(message_decode(call->reply_type, encoded, encoding, &arena, &err) || arena.failure);
    }
    dataset_close(&dataset);
    arena_release(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (size_t i = 0; i < querier_call_count; i++) {
        make_call(&querier_calls[i], (struct bytes){data, size}, ENCODING_PROTO);
        make_call(&querier_calls[i], (struct bytes){data, size}, ENCODING_JSON);
    }
    return 0;
}
