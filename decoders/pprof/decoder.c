/* decoders/pprof/decoder.c: a protocol buffer reader that is written for profile.proto alone.
 *
 * A message is a series of fields. Each is a key, which is a varint with the field's number and wire type, and then a
 * value. A varint has 7 bits in each byte, lowest first, and a byte's top bit says that another follows. A nested
 * message is read through a cursor of its own, whose failure is then passed to the outer one. Unknown fields are
 * skipped. The case labels and other bare numbers below are the field numbers of profile.proto.
 *
 * Most of a profile is the location ids of its samples, which have a vector fast path. Measure with
 * tests/bench/pprof_decode.c after any change. */
#include "decoders/pprof/decoder.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

static inline uint64_t fail(struct wire_cursor *in, const char *cause)
{
    if (!in->failure)
        in->failure = cause;
    in->next = in->end;
    return 0;
}

static ALWAYS_INLINE uint64_t read_varint(struct wire_cursor *in)
{
    uint64_t value = 0;

    if (in->next < in->end && *in->next < 0x80)
        return *in->next++;
    for (int shift = 0; shift < 70; shift += 7) {
        if (in->next == in->end)
            return fail(in, "a number is cut short");
        uint8_t byte = *in->next++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    return fail(in, "a number is longer than 10 bytes");
}

/* Returns a cursor over the next `size` bytes, and steps past them. */
static inline struct wire_cursor read_span(struct wire_cursor *in, uint64_t size)
{
    if (size > (uint64_t)(in->end - in->next))
        size = fail(in, "a field is cut short");
    in->next += size;
    return (struct wire_cursor){in->next - size, in->next, NULL};
}

/* A field's number and wire type. */
struct key {
    uint64_t number;
    unsigned type;
};

static ALWAYS_INLINE struct key read_key(struct wire_cursor *in)
{
    uint64_t key = read_varint(in);

    if (key < 8)
        fail(in, "a field has the number 0");
    return (struct key){key >> 3, key & 7};
}

static ALWAYS_INLINE uint64_t read_number(struct wire_cursor *in, struct key key)
{
    return key.type == WIRE_VARINT ? read_varint(in) : fail(in, "a number has the wrong wire type");
}

static ALWAYS_INLINE struct wire_cursor read_bytes(struct wire_cursor *in, struct key key)
{
    return read_span(in, key.type == WIRE_BYTES ? read_varint(in) : fail(in, "a message has the wrong wire type"));
}

static ALWAYS_INLINE void skip(struct wire_cursor *in, struct key key)
{
    if (key.type == WIRE_BYTES)
        read_bytes(in, key);
    else if (key.type == WIRE_VARINT)
        read_varint(in);
    else if (key.type == WIRE_FIXED64 || key.type == WIRE_FIXED32)
        read_span(in, key.type == WIRE_FIXED64 ? 8 : 4);
    else
        fail(in, "a field has an unknown wire type");
}

static inline void propagate_failure(struct wire_cursor *outer, const struct wire_cursor *inner)
{
    if (inner->failure)
        fail(outer, inner->failure);
}

/* Returns a cursor over the next values of a repeated number. They may be packed into one field, or have a field each,
 * and one file can use both forms. */
static ALWAYS_INLINE struct wire_cursor read_repeated(struct wire_cursor *in, struct key key)
{
    const uint8_t *start = in->next;

    if (key.type == WIRE_BYTES)
        return read_bytes(in, key);
    read_number(in, key);
    return (struct wire_cursor){start, in->failure ? start : in->next, NULL};
}

/* Reads fields 1 to `count` of a flat message (see fields.h) into `numbers`. An absent field is 0. */
static ALWAYS_INLINE void read_flat_message(struct wire_cursor *outer, struct key key, uint64_t *numbers, size_t count)
{
    struct wire_cursor in = read_bytes(outer, key);

    memset(numbers, 0, count * sizeof *numbers);
    while (in.next < in.end) {
        key = read_key(&in);
        if (key.number - 1 < count)
            numbers[key.number - 1] = read_number(&in, key);
        else
            skip(&in, key);
    }
    propagate_failure(outer, &in);
}

#define READ_FLAT_MESSAGE(in, key, message) read_flat_message(in, key, (message).numbers, COUNT_OF((message).numbers))

/* Location ids are short varints, of one to three bytes. Their lengths are so mixed that a loop over their bytes
 * mispredicts many of its branches. The code below decodes eight bytes at a time with AVX2, and has no such branch. */

/* It reads this many bytes before its input. The last of them must be below 0x80, as at the end of a varint. */
#define SHORT_VARINTS_BEFORE 3
/* It may read this many bytes after its input, and write this many items after the last result. */
#define SHORT_VARINTS_AFTER 8

#ifdef __x86_64__
#define WITH_AVX2 __attribute__((target("avx2,popcnt")))

/* For each 8-bit mask, this lists the numbers of its set bits. As a permutation it moves those lanes to the front. */
static uint8_t lanes_of[256][8];
static bool has_avx2;

__attribute__((constructor)) static void prepare(void)
{
    __builtin_cpu_init();
    has_avx2 = __builtin_cpu_supports("avx2");
    for (size_t set = 0; set < COUNT_OF(lanes_of); set++)
        for (uint8_t lane = 0, count = 0; lane < 8; lane++)
            if (set >> lane & 1)
                lanes_of[set][count++] = lane;
}

/* Loads eight bytes into 32-bit lanes with their signs, so a byte that is not the last of its varint is negative. */
WITH_AVX2 static __m256i widen(const uint8_t *bytes)
{
    return _mm256_cvtepi8_epi32(_mm_loadl_epi64((const __m128i *)bytes));
}

WITH_AVX2 static unsigned negative_lanes(__m256i lanes)
{
    return (unsigned)_mm256_movemask_ps(_mm256_castsi256_ps(lanes));
}

/* In the lanes where `continues` is negative, appends the 7 bits of `lower` to the low end of the value. */
WITH_AVX2 static __m256i append_group(__m256i values, __m256i lower, __m256i continues)
{
    __m256i longer = _mm256_or_si256(_mm256_slli_epi32(values, 7), _mm256_and_si256(lower, _mm256_set1_epi32(0x7f)));

    return _mm256_castps_si256(
        _mm256_blendv_ps(_mm256_castsi256_ps(values), _mm256_castsi256_ps(longer), _mm256_castsi256_ps(continues)));
}

/* Each lane works out the varint that would end at its byte, by looking at the two bytes before it. The lanes in which
 * a varint does end are then moved to the front and stored. */
WITH_AVX2 static size_t decode_with_avx2(struct bytes input, uint64_t *out)
{
    size_t count = 0;
    unsigned too_long = input.data[input.size - 1] & 0x80; /* The last varint must end with the input. */

    for (size_t at = 0; at < input.size; at += 8) {
        const uint8_t *bytes = input.data + at;
        __m256i last = widen(bytes), second = widen(bytes - 1), third = widen(bytes - 2);
        __m256i has_third = _mm256_and_si256(second, third);
        __m256i values = append_group(append_group(last, second, second), third, has_third);
        unsigned ends = ~negative_lanes(last) & ((1U << MIN(input.size - at, 8)) - 1);
        /* A varint has more than three bytes if the three bytes before its last all have their top bits set. */
        too_long |= negative_lanes(_mm256_and_si256(has_third, widen(bytes - 3))) & ends;
        values = _mm256_permutevar8x32_epi32(values, widen(lanes_of[ends]));
        _mm256_storeu_si256((__m256i *)(out + count), _mm256_cvtepu32_epi64(_mm256_castsi256_si128(values)));
        _mm256_storeu_si256((__m256i *)(out + count + 4), _mm256_cvtepu32_epi64(_mm256_extracti128_si256(values, 1)));
        count += (size_t)__builtin_popcount(ends);
    }
    return too_long ? 0 : count;
}
#endif

/* Decodes packed varints into `out`, and returns how many there are. Returns 0 if one is too long or cut short, or if
 * the processor lacks AVX2. The caller then decodes them one by one. */
static size_t short_varints_decode(struct bytes input, uint64_t *out)
{
#ifdef __x86_64__
    if (has_avx2 && input.size)
        return decode_with_avx2(input, out);
#endif
    return 0;
}

/* Appends the varints in `numbers` to `decoder->ids`. There cannot be more of them than there are bytes. */
static inline void read_ids(struct pprof_decoder *decoder, struct wire_cursor *numbers)
{
    struct bytes packed = {numbers->next, (size_t)(numbers->end - numbers->next)};

    if (!array_reserve(decoder->arena, &decoder->ids, packed.size + SHORT_VARINTS_AFTER))
        return;
    uint64_t *ids = decoder->ids.items + decoder->ids.count;
    /* The byte before the ids is the end of their key or length, so it is below 0x80, as the vector code needs. */
    bool has_margins =
        packed.data - decoder->input >= SHORT_VARINTS_BEFORE && decoder->in.end - numbers->end >= SHORT_VARINTS_AFTER;
    size_t count = has_margins ? short_varints_decode(packed, ids) : 0;
    if (!count)
        while (numbers->next < numbers->end)
            ids[count++] = read_varint(numbers);
    decoder->ids.count += count;
}

static void read_sample(struct pprof_decoder *decoder, struct key key, struct pprof_sample *sample)
{
    struct wire_cursor in = read_bytes(&decoder->in, key), numbers;
    struct pprof_label label;

    decoder->ids.count = decoder->values.count = decoder->labels.count = 0;
    while (in.next < in.end) {
        switch ((key = read_key(&in)).number) {
        case 1:
            numbers = read_repeated(&in, key);
            read_ids(decoder, &numbers);
            propagate_failure(&in, &numbers);
            break;
        case 2:
            numbers = read_repeated(&in, key);
            if (array_reserve(decoder->arena, &decoder->values, (size_t)(numbers.end - numbers.next)))
                while (numbers.next < numbers.end)
                    decoder->values.items[decoder->values.count++] = (int64_t)read_varint(&numbers);
            propagate_failure(&in, &numbers);
            break;
        case 3:
            READ_FLAT_MESSAGE(&in, key, label);
            array_add(decoder->arena, &decoder->labels, label);
            break;
        default:
            skip(&in, key);
        }
    }
    propagate_failure(&decoder->in, &in);
    *sample = (struct pprof_sample){decoder->ids.items, decoder->values.items, decoder->labels.items,
                                    decoder->ids.count, decoder->values.count, decoder->labels.count};
}

static void read_location(struct pprof_decoder *decoder, struct key key, struct pprof_location *location)
{
    struct wire_cursor in = read_bytes(&decoder->in, key);
    struct pprof_line line;

    *location = (struct pprof_location){0};
    decoder->lines.count = 0;
    while (in.next < in.end) {
        switch ((key = read_key(&in)).number) {
        case 1:
            location->id = read_number(&in, key);
            break;
        case 2:
            location->mapping_id = read_number(&in, key);
            break;
        case 3:
            location->address = read_number(&in, key);
            break;
        case 4:
            READ_FLAT_MESSAGE(&in, key, line);
            array_add(decoder->arena, &decoder->lines, line);
            break;
        case 5:
            location->is_folded = read_number(&in, key);
            break;
        default:
            skip(&in, key);
        }
    }
    propagate_failure(&decoder->in, &in);
    location->lines = decoder->lines.items;
    location->line_count = decoder->lines.count;
}

static void read_fast_location(struct pprof_decoder *decoder, struct key key, struct pprof_fast_location *location)
{
    struct wire_cursor in = read_bytes(&decoder->in, key);
    uint64_t function_id;

    *location = (struct pprof_fast_location){.raw = {in.next, (size_t)(in.end - in.next)}};
    decoder->ids.count = 0;
    while (in.next < in.end) {
        key = read_key(&in);
        if (key.number == 1) {
            location->id = read_number(&in, key);
        } else if (key.number == 4) {
            read_flat_message(&in, key, &function_id, 1);
            array_add(decoder->arena, &decoder->ids, function_id);
        } else {
            skip(&in, key);
        }
    }
    propagate_failure(&decoder->in, &in);
    location->function_ids = decoder->ids.items;
    location->function_count = decoder->ids.count;
}

static void read_field(struct pprof_decoder *decoder, struct key key, struct pprof_field *field)
{
    struct wire_cursor *in = &decoder->in, string;

    switch (field->tag) {
    case PPROF_SAMPLE_TYPE:
    case PPROF_PERIOD_TYPE:
        READ_FLAT_MESSAGE(in, key, field->value_type);
        break;
    case PPROF_SAMPLE:
        read_sample(decoder, key, &field->sample);
        break;
    case PPROF_MAPPING:
        READ_FLAT_MESSAGE(in, key, field->mapping);
        break;
    case PPROF_LOCATION:
        read_location(decoder, key, &field->location);
        break;
    case PPROF_FAST_LOCATION:
        read_fast_location(decoder, key, &field->fast_location);
        break;
    case PPROF_FUNCTION:
        READ_FLAT_MESSAGE(in, key, field->function);
        break;
    case PPROF_STRING:
        string = read_bytes(in, key);
        field->string = (struct bytes){string.next, (size_t)(string.end - string.next)};
        break;
    default:
        field->number = (int64_t)read_number(in, key);
    }
}

void pprof_decoder_reset(struct pprof_decoder *decoder, struct bytes input, uint32_t filter)
{
    decoder->input = input.data;
    decoder->filter = filter;
    decoder->field_offset = 0;
    decoder->in = (struct wire_cursor){input.data, input.data + input.size, NULL};
    decoder->packed_comments = (struct wire_cursor){input.data, input.data, NULL};
}

bool pprof_decoder_next(struct pprof_decoder *decoder, struct pprof_field *field)
{
    struct wire_cursor *in = &decoder->in, *comments = &decoder->packed_comments;

    /* Comments can be packed, and are returned one at a time. Further fields are read only when none is pending. */
    while (comments->next == comments->end) {
        if (in->next == in->end)
            return false;
        decoder->field_offset = (size_t)(in->next - decoder->input);
        struct key key = read_key(in);
        field->tag = key.number <= PPROF_DOC_URL ? (enum pprof_tag)key.number : 0;
        if (field->tag == PPROF_LOCATION && decoder->filter & PPROF_FILTER(PPROF_FAST_LOCATION))
            field->tag = PPROF_FAST_LOCATION;

        if (!field->tag || !(decoder->filter & PPROF_FILTER(field->tag))) {
            skip(in, key);
        } else if (field->tag == PPROF_COMMENT) {
            *comments = read_repeated(in, key);
        } else {
            read_field(decoder, key, field);
            return !in->failure && !decoder->arena->failure;
        }
    }
    field->tag = PPROF_COMMENT;
    field->number = (int64_t)read_varint(comments);
    propagate_failure(in, comments);
    return !in->failure;
}

bool pprof_decoder_check(const struct pprof_decoder *decoder, struct error *err)
{
    if (decoder->in.failure)
        return error_set(err, ERROR_INPUT, "offset %zu: not a valid pprof profile: %s", decoder->field_offset,
                         decoder->in.failure);
    return arena_check(decoder->arena, err);
}
