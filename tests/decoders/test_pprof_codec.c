/* tests/decoders/test_pprof_codec.c: checks the streaming pprof decoder and encoder against protobuf-c, on random
 * profiles and on handwritten bytes. */
#include <profile.pb-c.h>
#include <stdlib.h>

#include "decoders/pprof/decoder.h"
#include "decoders/pprof/encoder.h"
#include "tests/support/support.h"

#define SEEDS 300
#define FAST_FILTER (PPROF_FILTER_ALL | PPROF_FILTER(PPROF_FAST_LOCATION))

struct generator {
    struct arena *arena;
    uint64_t state;
};

/* Returns a number of any length on the wire. It may be zero or negative. */
static uint64_t any_number(struct generator *generator)
{
    uint64_t bits = test_random(&generator->state) % 70;

    return bits == 0 ? 0 : test_random(&generator->state) >> (bits < 64 ? 64 - bits : 0);
}

static int64_t any_signed(struct generator *generator)
{
    return (int64_t)any_number(generator);
}

static bool any_bool(struct generator *generator)
{
    return test_random(&generator->state) % 2;
}

static void *any_array(struct generator *generator, size_t *count, size_t most, size_t item_size)
{
    *count = test_random(&generator->state) % (most + 1);
    return arena_array(generator->arena, *count, item_size);
}

static uint64_t *any_numbers(struct generator *generator, size_t *count, size_t most)
{
    uint64_t *numbers = any_array(generator, count, most, sizeof *numbers);

    for (size_t i = 0; i < *count; i++)
        numbers[i] = any_number(generator);
    return numbers;
}

static void *new_message(struct generator *generator, const ProtobufCMessageDescriptor *descriptor)
{
    void *message = arena_array(generator->arena, 1, descriptor->sizeof_message);

    protobuf_c_message_init(descriptor, message);
    return message;
}

/* Fills every field that the descriptor has, so no field of the format can be forgotten here. */
static ProtobufCMessage *any_message(struct generator *generator, const ProtobufCMessageDescriptor *descriptor)
{
    char *message = new_message(generator, descriptor);

    for (const ProtobufCFieldDescriptor *field = descriptor->fields; field < descriptor->fields + descriptor->n_fields;
         field++) {
        void *value = message + field->offset;
        size_t *count = (size_t *)(message + field->quantifier_offset);
        bool repeats = field->label == PROTOBUF_C_LABEL_REPEATED;
        if (field->type == PROTOBUF_C_TYPE_MESSAGE && repeats) {
            void **items = *(void ***)value = any_array(generator, count, 12, sizeof *items);
            for (size_t i = 0; i < *count; i++)
                items[i] = any_message(generator, field->descriptor);
        } else if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
            *(void **)value = any_bool(generator) ? any_message(generator, field->descriptor) : NULL;
        } else if (field->type == PROTOBUF_C_TYPE_BYTES) {
            ProtobufCBinaryData *items = *(void **)value = any_array(generator, count, 12, sizeof *items);
            for (size_t i = 0; i < *count; i++)
                items[i].data = (uint8_t *)any_numbers(generator, &items[i].len, 300);
        } else if (repeats) {
            *(uint64_t **)value = any_numbers(generator, count, 40);
        } else if (field->type == PROTOBUF_C_TYPE_BOOL) {
            *(protobuf_c_boolean *)value = any_bool(generator);
        } else {
            *(int64_t *)value = any_signed(generator);
        }
    }
    return (ProtobufCMessage *)message;
}

static const Ref__Profile *any_profile(uint64_t seed, struct arena *arena)
{
    return (Ref__Profile *)any_message(&(struct generator){arena, seed * 0x9e3779b97f4a7c15U},
                                       &ref__profile__descriptor);
}

static struct bytes pack(const Ref__Profile *profile, struct arena *arena)
{
    uint8_t *data = arena_array(arena, ref__profile__get_packed_size(profile), 1);

    return (struct bytes){data, ref__profile__pack(profile, data)};
}

#define assert_same(ours, theirs, member) assert_int_equal((ours).member, (theirs)->member)

static void check_value_type(struct pprof_value_type ours, const Ref__ValueType *theirs)
{
    assert_same(ours, theirs, type);
    assert_same(ours, theirs, unit);
}

static void check_sample(struct pprof_sample ours, const Ref__Sample *theirs)
{
    assert_int_equal(ours.location_count, theirs->n_location_id);
    assert_int_equal(ours.value_count, theirs->n_value);
    assert_int_equal(ours.label_count, theirs->n_label);
    for (size_t i = 0; i < ours.location_count; i++)
        assert_int_equal(ours.location_ids[i], theirs->location_id[i]);
    for (size_t i = 0; i < ours.value_count; i++)
        assert_int_equal(ours.values[i], theirs->value[i]);
    for (size_t i = 0; i < ours.label_count; i++) {
        assert_same(ours.labels[i], theirs->label[i], key);
        assert_same(ours.labels[i], theirs->label[i], str);
        assert_same(ours.labels[i], theirs->label[i], num);
        assert_same(ours.labels[i], theirs->label[i], num_unit);
    }
}

static void check_mapping(struct pprof_mapping ours, const Ref__Mapping *theirs)
{
    assert_same(ours, theirs, id);
    assert_same(ours, theirs, memory_start);
    assert_same(ours, theirs, memory_limit);
    assert_same(ours, theirs, file_offset);
    assert_same(ours, theirs, filename);
    assert_same(ours, theirs, build_id);
    assert_same(ours, theirs, has_functions);
    assert_same(ours, theirs, has_filenames);
    assert_same(ours, theirs, has_line_numbers);
    assert_same(ours, theirs, has_inline_frames);
}

static void check_location(struct pprof_location ours, const Ref__Location *theirs)
{
    assert_same(ours, theirs, id);
    assert_same(ours, theirs, mapping_id);
    assert_same(ours, theirs, address);
    assert_same(ours, theirs, is_folded);
    assert_int_equal(ours.line_count, theirs->n_line);
    for (size_t i = 0; i < ours.line_count; i++) {
        assert_same(ours.lines[i], theirs->line[i], function_id);
        assert_same(ours.lines[i], theirs->line[i], line);
        assert_same(ours.lines[i], theirs->line[i], column);
    }
}

static void check_fast_location(struct pprof_fast_location ours, const Ref__Location *theirs)
{
    assert_same(ours, theirs, id);
    assert_int_equal(ours.function_count, theirs->n_line);
    for (size_t i = 0; i < ours.function_count; i++)
        assert_int_equal(ours.function_ids[i], theirs->line[i]->function_id);
}

static void check_function(struct pprof_function ours, const Ref__Function *theirs)
{
    assert_same(ours, theirs, id);
    assert_same(ours, theirs, name);
    assert_same(ours, theirs, system_name);
    assert_same(ours, theirs, filename);
    assert_same(ours, theirs, start_line);
}

static void check_field(const struct pprof_field *field, size_t index, const Ref__Profile *theirs)
{
    if (field->tag == PPROF_SAMPLE_TYPE)
        check_value_type(field->value_type, theirs->sample_type[index]);
    else if (field->tag == PPROF_PERIOD_TYPE && theirs->period_type)
        check_value_type(field->value_type, theirs->period_type);
    else if (field->tag == PPROF_SAMPLE)
        check_sample(field->sample, theirs->sample[index]);
    else if (field->tag == PPROF_MAPPING)
        check_mapping(field->mapping, theirs->mapping[index]);
    else if (field->tag == PPROF_LOCATION)
        check_location(field->location, theirs->location[index]);
    else if (field->tag == PPROF_FAST_LOCATION)
        check_fast_location(field->fast_location, theirs->location[index]);
    else if (field->tag == PPROF_FUNCTION)
        check_function(field->function, theirs->function[index]);
    else if (field->tag == PPROF_STRING)
        assert_true(bytes_equal(field->string,
                                (struct bytes){theirs->string_table[index].data, theirs->string_table[index].len}));
    else if (field->tag == PPROF_COMMENT)
        assert_int_equal(field->number, theirs->comment[index]);
}

static void check_decoding(struct bytes input, uint32_t filter, const Ref__Profile *theirs, struct arena *arena)
{
    bool is_fast = filter & PPROF_FILTER(PPROF_FAST_LOCATION);
    const size_t counts[PPROF_FAST_LOCATION + 1] = {[PPROF_SAMPLE_TYPE] = theirs->n_sample_type,
                                                    [PPROF_SAMPLE] = theirs->n_sample,
                                                    [PPROF_MAPPING] = theirs->n_mapping,
                                                    [PPROF_LOCATION] = is_fast ? 0 : theirs->n_location,
                                                    [PPROF_FUNCTION] = theirs->n_function,
                                                    [PPROF_STRING] = theirs->n_string_table,
                                                    [PPROF_PERIOD_TYPE] = theirs->period_type != NULL,
                                                    [PPROF_COMMENT] = theirs->n_comment,
                                                    [PPROF_FAST_LOCATION] = theirs->n_location};
    const int64_t numbers[PPROF_FAST_LOCATION + 1] = {
        [PPROF_DROP_FRAMES] = theirs->drop_frames, [PPROF_KEEP_FRAMES] = theirs->keep_frames,
        [PPROF_TIME_NANOS] = theirs->time_nanos,   [PPROF_DURATION_NANOS] = theirs->duration_nanos,
        [PPROF_PERIOD] = theirs->period,           [PPROF_DEFAULT_SAMPLE_TYPE] = theirs->default_sample_type,
        [PPROF_DOC_URL] = theirs->doc_url};
    size_t seen[PPROF_FAST_LOCATION + 1] = {0};
    struct pprof_decoder decoder = {.arena = arena};
    struct pprof_field field;
    struct error err;

    for (pprof_decoder_reset(&decoder, input, filter); pprof_decoder_next(&decoder, &field); seen[field.tag]++) {
        if (numbers[field.tag])
            assert_int_equal(field.number, numbers[field.tag]);
        else
            assert_true(seen[field.tag] < counts[field.tag]);
        check_field(&field, seen[field.tag], theirs);
    }
    assert_true(pprof_decoder_check(&decoder, &err));
    for (int tag = PPROF_SAMPLE_TYPE; tag <= PPROF_FAST_LOCATION; tag++)
        assert_int_equal(seen[tag], filter & PPROF_FILTER(tag) ? counts[tag] + (numbers[tag] != 0) : 0);
}

static struct bytes recode(struct bytes input, uint32_t filter, struct arena *arena)
{
    struct pprof_decoder decoder = {.arena = arena};
    struct pprof_encoder encoder = {.arena = arena};
    struct pprof_field field;
    struct error err;

    for (pprof_decoder_reset(&decoder, input, filter); pprof_decoder_next(&decoder, &field);)
        pprof_encode(&encoder, &field);
    assert_true(pprof_decoder_check(&decoder, &err));
    return byte_array_view(&encoder.out);
}

static void the_decoder_agrees_with_protobuf_c_under_any_filter(void **state)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct arena arena = {0};
        const Ref__Profile *profile = any_profile(seed, &arena);
        uint64_t random = seed;
        check_decoding(pack(profile, &arena), PPROF_FILTER_ALL, profile, &arena);
        check_decoding(pack(profile, &arena), FAST_FILTER, profile, &arena);
        check_decoding(pack(profile, &arena), (uint32_t)test_random(&random), profile, &arena);
        arena_release(&arena);
    }
}

static void check_recoding(struct bytes input, struct bytes canonical, uint32_t filter, struct arena *arena)
{
    struct bytes ours = recode(input, filter, arena);
    Ref__Profile *theirs = ref__profile__unpack(NULL, ours.size, ours.data);

    assert_non_null(theirs);
    assert_true(bytes_equal(pack(theirs, arena), canonical));
    assert_true(bytes_equal(recode(ours, filter, arena), ours));
    ref__profile__free_unpacked(theirs, NULL);
}

static void protobuf_c_reads_back_what_the_encoder_writes(void **state)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct arena arena = {0};
        struct bytes packed = pack(any_profile(seed, &arena), &arena);
        check_recoding(packed, packed, PPROF_FILTER_ALL, &arena);
        check_recoding(packed, packed, FAST_FILTER, &arena);
        arena_release(&arena);
    }
}

static void real_profiles_with_unpacked_numbers_survive_a_round_trip(void **state)
{
    static const char *const names[] = {"go126-cpu.pb.gz", "go126-heap.pb.gz", "go119-heap-seconds5.pb.gz"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct arena arena = {0};
        struct bytes input = test_data(names[i], &arena);
        Ref__Profile *theirs = ref__profile__unpack(NULL, input.size, input.data);
        check_decoding(input, PPROF_FILTER_ALL, theirs, &arena);
        check_recoding(input, pack(theirs, &arena), PPROF_FILTER_ALL, &arena);
        ref__profile__free_unpacked(theirs, NULL);
        arena_release(&arena);
    }
}

static void a_fast_location_is_written_back_byte_for_byte(void **state)
{
    /* Its fields are out of order, one has a padded number, and one is unknown. */
    static const uint8_t input[] = {0x22, 12, 0x22, 2, 0x08, 7, 0x08, 0x85, 0x80, 0x00, 0xf8, 0x01, 0x81, 0x01};
    struct arena arena = {0};

    assert_true(bytes_equal(recode((struct bytes){input, sizeof input}, FAST_FILTER, &arena),
                            (struct bytes){input, sizeof input}));
    arena_release(&arena);
}

static void a_field_outside_the_filter_is_not_decoded(void **state)
{
    static const uint8_t input[] = {0x12, 2, 0xff, 0xff, 0x60, 42}; /* A sample of garbage, then the period. */
    struct arena arena = {0};
    struct pprof_decoder decoder = {.arena = &arena};
    struct pprof_field field;
    struct error err;

    pprof_decoder_reset(&decoder, (struct bytes){input, sizeof input}, PPROF_FILTER_ALL);
    assert_false(pprof_decoder_next(&decoder, &field));
    assert_false(pprof_decoder_check(&decoder, &err));
    assert_string_equal(err.message, "offset 0: not a valid pprof profile: a number is cut short");

    pprof_decoder_reset(&decoder, (struct bytes){input, sizeof input}, PPROF_FILTER(PPROF_PERIOD));
    assert_true(pprof_decoder_next(&decoder, &field));
    assert_int_equal(field.number, 42);
    assert_true(pprof_decoder_check(&decoder, &err));
    arena_release(&arena);
}

static void a_reused_codec_allocates_nothing(void **state)
{
    struct arena arena = {0};
    struct bytes input = test_data("go126-heap.pb.gz", &arena);
    struct pprof_decoder decoder = {.arena = &arena};
    struct pprof_encoder encoder = {.arena = &arena};
    struct pprof_field field;

    for (int pass = 0; pass < 4; pass++) {
        size_t before = allocation_count, fields = 0;
        pprof_decoder_reset(&decoder, input, pass % 2 ? FAST_FILTER : PPROF_FILTER_ALL);
        for (; pprof_decoder_next(&decoder, &field); fields++) {
            encoder.out.count = 0;
            pprof_encode(&encoder, &field);
        }
        assert_true(fields > 1000);
        /* The first pass grows a few buffers to the largest field. */
        assert_in_range(allocation_count - before, pass == 0, pass == 0 ? 20 : 0);
    }
    arena_release(&arena);
}

static void ids_of_any_mix_of_lengths_are_decoded(void **state)
{
    uint64_t random = 1, ids[40];

    for (int round = 0; round < 5000; round++) {
        struct arena arena = {0};
        struct pprof_encoder encoder = {&arena};
        struct pprof_decoder decoder = {&arena};
        struct pprof_field field;
        size_t count = 1 + test_random(&random) % COUNT_OF(ids);
        for (size_t i = 0; i < count; i++)
            ids[i] = test_random(&random) >> (63 - test_random(&random) % (round % 4 ? 21 : 64));
        /* Only the first has bytes after it, which the vector code needs. */
        for (int copy = 0; copy < 2; copy++)
            pprof_encode(&encoder, &(struct pprof_field){PPROF_SAMPLE, .sample = {ids, .location_count = count}});
        pprof_decoder_reset(&decoder, byte_array_view(&encoder.out), PPROF_FILTER_ALL);
        for (int copy = 0; copy < 2; copy++) {
            assert_true(pprof_decoder_next(&decoder, &field));
            assert_int_equal(field.sample.location_count, count);
            assert_memory_equal(field.sample.location_ids, ids, count * sizeof *ids);
        }
        arena_release(&arena);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_decoder_agrees_with_protobuf_c_under_any_filter),
        cmocka_unit_test(protobuf_c_reads_back_what_the_encoder_writes),
        cmocka_unit_test(real_profiles_with_unpacked_numbers_survive_a_round_trip),
        cmocka_unit_test(a_fast_location_is_written_back_byte_for_byte),
        cmocka_unit_test(a_field_outside_the_filter_is_not_decoded),
        cmocka_unit_test(ids_of_any_mix_of_lengths_are_decoded),
        cmocka_unit_test(a_reused_codec_allocates_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
