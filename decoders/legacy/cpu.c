/* The binary CPU profile of gperftools: words of the producer's size and byte order, and then its memory map. */
#include <inttypes.h>

#include "decoders/legacy/records.h"
#include "decoders/pprof/pprof.h"

#define HEADER_WORDS 5
#define AT_PERIOD 3
#define LONGEST_PERIOD_US INT32_MAX

struct words {
    struct bytes input;
    size_t word_bytes;
    bool is_big_endian;
};

static uint64_t word_at(const struct words *words, size_t index)
{
    const uint8_t *bytes = words->input.data + index * words->word_bytes;
    uint64_t word = 0;

    for (size_t i = 0; i < words->word_bytes; i++)
        word = word << 8 | bytes[words->is_big_endian ? i : words->word_bytes - 1 - i];
    return word;
}

/* The header is 0, 3, 0, the period in microseconds, 0. */
static bool find_layout(struct bytes input, struct words *words)
{
    for (size_t layout = 0; layout < 4; layout++) {
        *words = (struct words){input, layout < 2 ? 8 : 4, layout % 2};
        if (input.size >= HEADER_WORDS * words->word_bytes && !word_at(words, 0) && word_at(words, 1) == 3 &&
            !word_at(words, 2) && word_at(words, AT_PERIOD) && !word_at(words, 4))
            return true;
    }
    return false;
}

bool legacy_is_cpu(struct bytes start)
{
    return find_layout(start, &(struct words){0});
}

/* The leaf is the interrupted instruction itself. The others are return addresses. */
static bool add_record(struct legacy *legacy, const struct words *words, size_t at, struct error *err)
{
    uint64_t count = word_at(words, at);
    struct legacy_record record = {{(int64_t)count}, legacy->addresses.count, word_at(words, at + 1)};

    if (__builtin_mul_overflow(count, legacy->period, &record.values[1]))
        return error_set(err, ERROR_INPUT, "%" PRIu64 " samples are more time than 63 bits can hold", count);
    if (record.depth > PPROF_MAX_SAMPLE_FRAMES)
        return error_set(err, ERROR_INPUT, "a stack has more than %d frames", PPROF_MAX_SAMPLE_FRAMES);
    for (size_t i = 0; i < record.depth; i++) {
        uint64_t address = word_at(words, at + 2 + i);
        array_add(legacy->arena, &legacy->addresses, address - (i > 0 && address > 0));
    }
    array_add(legacy->arena, &legacy->records, record);
    return arena_check(legacy->arena, err);
}

static void drop_second_frame(struct legacy *legacy, struct legacy_record *record)
{
    uint64_t *stack = &legacy->addresses.items[record->first_address++];

    stack[1] = stack[0];
    record->depth--;
}

/* The second frame, if it lies alone in the C library, as the return from a signal handler does. Otherwise 0. */
static uint64_t lone_system_frame(const struct legacy *legacy, const struct legacy_record *record)
{
    static const char *const libraries[] = {"libc.", "libc-", "libpthread", "[vdso]"};
    const uint64_t *stack = record->depth > 2 ? &legacy->addresses.items[record->first_address] : NULL;
    const struct legacy_mapping *mapping = stack ? legacy_find_mapping(legacy, stack[1]) : NULL;

    if (!mapping || mapping == legacy_find_mapping(legacy, stack[0]) ||
        mapping == legacy_find_mapping(legacy, stack[2]))
        return 0;
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        if (memmem(mapping->file.data, mapping->file.size, libraries[i], strlen(libraries[i])))
            return stack[1];
    return 0;
}

/* Some versions leave the signal's frame under every leaf, or the leaf twice. That nearly all stacks share their second
 * frame is not enough to go by: so do those of a program with one hot loop. */
static void drop_profiler_frames(struct legacy *legacy)
{
    struct legacy_record *records = legacy->records.items;
    size_t count = legacy->records.count, sharing = 0;
    uint64_t suspect = 0;

    for (size_t i = 0; i < count; i++) {
        uint64_t frame = lone_system_frame(legacy, &records[i]);
        suspect = suspect ? suspect : frame;
        sharing += frame && frame == suspect;
    }
    for (size_t i = 0; i < count; i++) {
        const uint64_t *addresses = legacy->addresses.items;
        struct legacy_record *record = &records[i];
        if (sharing >= count - count / 32 && record->depth > 1 && addresses[record->first_address + 1] == suspect)
            drop_second_frame(legacy, record);
        if (record->depth > 1 && addresses[record->first_address + 1] + 1 == addresses[record->first_address])
            drop_second_frame(legacy, record);
    }
}

bool legacy_parse_cpu(struct legacy *legacy, struct error *err)
{
    struct words words;

    find_layout(legacy->rest, &words);
    if (word_at(&words, AT_PERIOD) > LONGEST_PERIOD_US)
        return error_set(err, ERROR_INPUT, "offset %zu: the period is not plausible", AT_PERIOD * words.word_bytes);
    legacy->period = (int64_t)word_at(&words, AT_PERIOD) * 1000;
    legacy->default_type = 1;
    legacy->types[legacy->type_count++] = (struct sample_type){"samples", "count"};
    legacy->types[legacy->type_count++] = legacy->period_type = (struct sample_type){EVENT_CPU, "nanoseconds"};

    /* A record is a count, a depth and that many addresses. The last is 0, 1, 0. */
    size_t at = HEADER_WORDS, end = words.input.size / words.word_bytes;
    for (bool is_last = false; !is_last; at += 2 + word_at(&words, at + 1)) {
        if (end - at < 2 || word_at(&words, at + 1) > end - at - 2)
            return error_set(err, ERROR_INPUT,
                             "offset %zu: it is cut short; the program must call ProfilerStop or exit",
                             at * words.word_bytes);
        is_last = word_at(&words, at) == 0 && word_at(&words, at + 1) == 1 && word_at(&words, at + 2) == 0;
        if (!is_last && !add_record(legacy, &words, at, err))
            return error_wrap(err, "offset %zu", at * words.word_bytes);
    }
    at *= words.word_bytes;
    legacy_parse_maps(legacy, (struct bytes){words.input.data + at, words.input.size - at});
    if (!legacy->options->raw)
        drop_profiler_frames(legacy);
    return arena_check(legacy->arena, err);
}
