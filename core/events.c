/* core/events.c: one row for each event that Stackwell knows. Decoders, reports and protocols all look events up here.
 *
 * The pprof decoder tries the rows in order, which decides the order of a profile's series. */
#include "core/events.h"

#include <ctype.h>
#include <strings.h>

#include "core/attributes.h"

const char *const kind_names[KIND_COUNT] = {"delta", "gauge", "cumulative", "metric"};

const struct event_type event_types[] = {
    {
        .name = EVENT_CPU,
        .kind = KIND_DELTA,
        .unit = UNIT_SAMPLES,
        .default_rank = 1,
        .is_sampled_time = true,
        .pprof = {{"cpu", {"samples", "sample"}}},
        .pyroscope = {"process_cpu", "samples", "cpu", "cpu", "nanoseconds"},
    },
    {
        .name = EVENT_WALL,
        .kind = KIND_DELTA,
        .unit = UNIT_SAMPLES,
        .default_rank = 2,
        .attributes = {ATTRIBUTE_STATE},
        .is_sampled_time = true,
        .shows_waiting = true,
        .pprof = {{"wall", {"samples", "sample"}}, {"time", {"samples", "sample"}}},
        .pyroscope = {"wall", "samples", "wall", "wall", "nanoseconds"},
    },
    {
        .name = EVENT_ALLOC,
        .kind = KIND_DELTA,
        .unit = UNIT_BYTES,
        .default_rank = 4,
        .attributes = {ATTRIBUTE_CLASS},
        .pprof = {{"alloc_space", {"alloc_objects"}}, {"alloc_size", {"alloc_samples"}}},
        .is_counter_in_pprof = true,
        .pyroscope = {"memory", "alloc_objects", "alloc_space", "space", "bytes"},
        .otlp = {"allocations", "allocated_space", "allocated_objects"},
    },
    {
        .name = EVENT_LOCK,
        .kind = KIND_DELTA,
        .unit = UNIT_NS,
        .default_rank = 5,
        .attributes = {ATTRIBUTE_CLASS, ATTRIBUTE_OWNER},
        .shows_waiting = true,
        .pprof = {{"delay", {"contentions"}}},
        .is_counter_in_pprof = true,
        .pyroscope = {"mutex", "contentions", "delay", "contentions", "count"},
        .otlp = {"lock", "locks"},
    },
    {
        .name = EVENT_BLOCK,
        .kind = KIND_DELTA,
        .unit = UNIT_NS,
        .default_rank = 6,
        .shows_waiting = true,
        .pprof_written_as = EVENT_LOCK,
        .pyroscope = {"block", "contentions", "delay", "contentions", "count"},
    },
    {
        .name = EVENT_PARK,
        .kind = KIND_DELTA,
        .unit = UNIT_NS,
        .default_rank = 7,
        .attributes = {ATTRIBUTE_CLASS},
        .shows_waiting = true,
        .pprof_written_as = EVENT_LOCK,
        .pyroscope = {"block", "contentions", "delay", "block", "count"},
    },
    {
        .name = EVENT_HEAP,
        .kind = KIND_GAUGE,
        .unit = UNIT_BYTES,
        .default_rank = 3,
        .attributes = {ATTRIBUTE_CLASS},
        .pprof = {{"inuse_space", {"inuse_objects"}}, {"space", {"objects"}}},
        .pyroscope = {"memory", "inuse_objects", "inuse_space", "space", "bytes"},
        .otlp = {"live", "live_space", "live_objects"},
    },
    {
        .name = EVENT_GROWTH,
        .kind = KIND_GAUGE,
        .unit = UNIT_BYTES,
        .pprof = {{"growth_space", {"growth_objects"}}},
    },
    {
        .name = EVENT_GOROUTINE,
        .kind = KIND_GAUGE,
        .unit = UNIT_SAMPLES,
        .shows_waiting = true,
        .pprof = {{"goroutine"}},
        .pyroscope = {"goroutines", "goroutine", "value", "goroutine", "count"},
    },
    {
        .name = EVENT_IO,
        .kind = KIND_DELTA,
        .unit = UNIT_NS,
        .attributes = {ATTRIBUTE_OPERATION, ATTRIBUTE_PEER, ATTRIBUTE_PATH},
        .shows_waiting = true,
    },
    {.name = EVENT_SLEEP, .kind = KIND_DELTA, .unit = UNIT_NS, .shows_waiting = true},
    {.name = EVENT_WAIT, .kind = KIND_DELTA, .unit = UNIT_NS, .attributes = {ATTRIBUTE_CLASS}, .shows_waiting = true},
    {
        .name = EVENT_PINNED,
        .kind = KIND_DELTA,
        .unit = UNIT_NS,
        .attributes = {ATTRIBUTE_REASON},
        .shows_waiting = true,
    },
    {.name = EVENT_NATIVE_ALLOC, .kind = KIND_DELTA, .unit = UNIT_BYTES},
    {.name = EVENT_OLD_OBJECTS, .kind = KIND_GAUGE, .unit = UNIT_SAMPLES, .attributes = {ATTRIBUTE_CLASS}},
};

const size_t event_type_count = COUNT_OF(event_types);

const struct event_type *event_type_find(const char *name)
{
    for (size_t i = 0; i < event_type_count; i++)
        if (strcmp(event_types[i].name, name) == 0)
            return &event_types[i];
    return NULL;
}

bool event_is_sampled_time(const char *name)
{
    const struct event_type *type = event_type_find(name);

    return type && type->is_sampled_time;
}

bool event_type_measures_waits(const struct event_type *type)
{
    return type && type->shows_waiting && type->kind == KIND_DELTA;
}

static bool has_word(const char *name, const char *const *words, size_t word_count)
{
    for (const char *at = name; *at; at++) {
        bool starts_word = at == name || !isalpha((unsigned char)at[-1]);
        for (size_t i = 0; starts_word && i < word_count; i++)
            if (strncasecmp(at, words[i], strlen(words[i])) == 0)
                return true;
    }
    return false;
}

bool event_name_suggests_level(const char *name)
{
    static const char *const words[] = {"inuse", "live", "heap", "retained"};

    return has_word(name, words, COUNT_OF(words));
}

bool event_name_suggests_work(const char *name)
{
    static const char *const words[] = {"sample", "cpu",   "wall", "clock",     "cycle",   "instruction",
                                        "branch", "cache", "miss", "fault",     "switch",  "migration",
                                        "event",  "alloc", "call", "exception", "syscall", "contention"};

    return has_word(name, words, COUNT_OF(words));
}

/* Removes the first name from `*rest` and returns it. After the last name, `*rest` is NULL. */
static struct bytes take_name(const char **rest)
{
    const char *start = *rest + strspn(*rest, " "), *end = strchrnul(start, ',');

    *rest = *end ? end + 1 : NULL;
    while (end > start && end[-1] == ' ')
        end--;
    return (struct bytes){(const uint8_t *)start, (size_t)(end - start)};
}

bool event_list_has(const char *list, const char *name)
{
    bool is_found = strcmp(list, name) == 0;

    for (const char *rest = strchr(list, ',') ? list : NULL; rest && !is_found;)
        is_found = bytes_equal(take_name(&rest), bytes_of(name));
    return is_found;
}

const struct event_type *event_list_first_type(const char *list)
{
    for (size_t i = 0; i < event_type_count; i++)
        if (event_list_has(list, event_types[i].name))
            return &event_types[i];
    return NULL;
}

struct string_list event_list_split(const char *list, struct arena *arena)
{
    ARRAY(const char *) names = {0};

    for (const char *rest = list; rest;) {
        const char *name = arena_copy(arena, take_name(&rest));
        if (name)
            array_add(arena, &names, name);
    }
    return (struct string_list){names.items, names.count};
}
