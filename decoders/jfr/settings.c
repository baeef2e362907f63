/* decoders/jfr/settings.c: a jdk.ActiveSetting event has the id of a type, and a name and a value as text. The JDK
 * states `enabled`, `period` and others for its types in every chunk. async-profiler states `event`, `interval`, `wall`
 * and `lock` once, for the whole recording. Every event is tried in both ways, since the names do not overlap.
 *
 * The carry is a JSON object. It is stored in the database with a chunk's watermark, so every member that a release has
 * written must stay readable, and any member may be missing. */
#include "decoders/jfr/settings.h"

#include <stdlib.h>
#include <xxhash.h>

#include "core/labels.h"
#include "core/profile.h"
#include "core/text.h"
#include "core/times.h"
#include "decoders/jfr/chunk.h"

#define READINGS_SHAPE "[I, I, I, I]"
#define PROFILER_DEFAULT_CPU_NS (10 * NS_PER_MS)
#define PROFILER_DEFAULT_WALL_NS (50 * NS_PER_MS)

static const char *const profiler_event_names[PROFILER_EVENT_COUNT] = {"", "cpu", "wall", "counter"};
static const char *const reading_names[READING_TYPE_COUNT] = {"cpu_load", "throttling", "heap", "old_objects"};

static uint64_t hash_name(const char *name)
{
    return XXH3_64bits_withSeed(name, strlen(name), hash_seed);
}

const struct type_settings *jfr_settings_of_type(const struct jfr_settings *settings, const char *type_name)
{
    uint64_t hash = hash_name(type_name);
    uint32_t id = table_find(&settings->types, &hash);

    return id == NO_ID ? NULL : &settings->types.items[id];
}

static struct type_settings *intern_type(struct jfr_settings *settings, const char *name)
{
    uint64_t hash = hash_name(name);
    uint32_t id = table_intern(settings->arena, &settings->types, &hash);

    if (id == NO_ID)
        return NULL;
    struct type_settings *type = &settings->types.items[id];
    if (!type->name)
        type->name = arena_printf(settings->arena, "%s", name);
    return type;
}

static int64_t integer_or(const json_t *object, const char *key, int64_t otherwise)
{
    const json_t *value = json_object_get(object, key);

    return json_is_integer(value) ? json_integer_value(value) : otherwise;
}

/* A native function can have the name of one of Stackwell's own events, such as `park`, whose unit is another. */
static void set_counter_name(struct jfr_settings *settings, const char *name)
{
    char printable[JFR_MAX_COUNTER_NAME_BYTES + 1];

    text_printable(printable, sizeof printable, bytes_of(name));
    settings->counter_name =
        arena_printf(settings->arena, "%s%s", event_type_find(printable) ? "counter:" : "", printable);
}

static void unpack_readings(const json_t *all, struct carried_readings readings[READING_TYPE_COUNT])
{
    for (size_t type = 0; type < READING_TYPE_COUNT; type++) {
        json_t *packed = json_object_get(all, reading_names[type]);
        json_int_t numbers[4];
        if (packed && json_unpack(packed, READINGS_SHAPE, &numbers[0], &numbers[1], &numbers[2], &numbers[3]) == 0)
            readings[type] = (struct carried_readings){{numbers[0], numbers[1]}, {numbers[2], numbers[3]}};
    }
}

static json_t *pack_readings(const struct carried_readings readings[READING_TYPE_COUNT])
{
    json_t *all = json_object();

    for (size_t type = 0; type < READING_TYPE_COUNT; type++) {
        struct jfr_reading before = readings[type].before_chunk, latest = readings[type].latest;
        if (latest.time_ns)
            json_object_set_new(all, reading_names[type],
                                json_pack(READINGS_SHAPE, (json_int_t)before.time_ns, (json_int_t)before.value,
                                          (json_int_t)latest.time_ns, (json_int_t)latest.value));
    }
    return all;
}

int64_t jfr_carry_sampled_until_ns(const char *carry)
{
    json_t *carried = json_loads(carry, 0, NULL);
    int64_t until_ns = integer_or(carried, "sampled_until_ns", 0);

    json_decref(carried);
    return until_ns;
}

void jfr_settings_init(struct jfr_settings *settings, const char *carry, struct arena *arena)
{
    json_t *carried = carry ? json_loads(carry, 0, NULL) : NULL, *value;
    const char *name;
    size_t index;

    *settings = (struct jfr_settings){
        .arena = arena,
        .profiler_interval_ns = integer_or(carried, "interval_ns", -1),
        .profiler_wall_ns = integer_or(carried, "wall_ns", -1),
        .profiler_lock_ns = integer_or(carried, "lock_ns", 0),
        .read_from_ns = integer_or(carried, "read_from_ns", carried ? 0 : -1),
        .read_until_ns = integer_or(carried, "read_until_ns", INT64_MAX),
        .has_had_cpu_time_samples = json_is_true(json_object_get(carried, "cpu_time")),
        .processor_count = integer_or(carried, "processors", 0),
    };
    for (int event = 0; event < PROFILER_EVENT_COUNT; event++)
        if (strcmp(labels_get(carried, "event"), profiler_event_names[event]) == 0)
            settings->profiler_event = event;
    /* Release 0.1.0 did not carry the name. */
    if (settings->profiler_event == PROFILER_COUNTER)
        set_counter_name(settings, *labels_get(carried, "counter") ? labels_get(carried, "counter") : "counter");
    json_object_foreach (json_object_get(carried, "periods_ns"), name, value) {
        struct type_settings *type = intern_type(settings, name);
        if (type)
            type->inherited_period_ns = json_integer_value(value);
    }
    thread_set_add_json(&settings->settled_threads, json_object_get(carried, "settled_threads"), arena);
    /* Release 0.1.0 listed the threads one by one. */
    json_array_foreach (json_object_get(carried, "allocating_threads"), index, value)
        thread_set_add(&settings->settled_threads, (uint64_t)json_integer_value(value), arena);
    thread_set_sort(&settings->settled_threads);
    unpack_readings(json_object_get(carried, "readings"), settings->inherited_readings);
    json_decref(carried);
}

const char *jfr_settings_carry(const struct jfr_settings *settings, const struct jfr_metadata *metadata,
                               const struct carry_extras *extras, struct arena *arena)
{
    json_t *periods = json_object();

    for (size_t i = 0; i < settings->types.count; i++) {
        const char *name = settings->types.items[i].name;
        int64_t period_ns = jfr_settings_period_ns(settings, name, INT64_MAX);
        const struct jfr_type *type = period_ns ? jfr_type_by_name(metadata, name) : NULL;
        if (type && jfr_field_by_name(type, "stackTrace"))
            json_object_set_new(periods, name, json_integer(period_ns));
    }

    json_t *carried = json_pack(
        "{s:s*, s:s, s:s*, s:I, s:I, s:o, s:I, s:I, s:b, s:I, s:o, s:I, s:I, s:o}", "jvm", extras->jvm, "event",
        profiler_event_names[settings->profiler_event], "counter", settings->counter_name, "interval_ns",
        (json_int_t)settings->profiler_interval_ns, "wall_ns", (json_int_t)settings->profiler_wall_ns, "periods_ns",
        periods, "read_from_ns", (json_int_t)settings->read_from_ns, "read_until_ns",
        (json_int_t)settings->read_until_ns, "cpu_time", settings->has_had_cpu_time_samples, "processors",
        (json_int_t)settings->processor_count, "settled_threads", thread_set_to_json(&settings->settled_threads),
        "lock_ns", (json_int_t)settings->profiler_lock_ns, "sampled_until_ns", (json_int_t)extras->sampled_until_ns,
        "readings", pack_readings(extras->readings));
    char *text = json_dumps(carried, JSON_COMPACT);
    const char *carry = arena_printf(arena, "%s", text ? text : "{}");
    free(text);
    json_decref(carried);
    return carry;
}

void jfr_settings_advance(struct jfr_settings *settings, int64_t start_ns, int64_t end_ns, int64_t recording_start_ms)
{
    bool follows_hole = start_ns > add_saturating(settings->read_until_ns, JFR_ADJACENT_NS);

    if (follows_hole || settings->read_from_ns < 0)
        settings->read_from_ns = MAX(start_ns, 0);
    for (size_t i = 0; follows_hole && i < settings->types.count; i++)
        settings->types.items[i].inherited_period_ns = 0;
    if (follows_hole)
        memset(settings->inherited_readings, 0, sizeof settings->inherited_readings);
    /* If nothing was recorded in the hole, each thread's next sample holds all that it has allocated meanwhile. */
    if (follows_hole && recording_start_ms >= settings->read_until_ns / NS_PER_MS)
        thread_set_clear(&settings->settled_threads);
    settings->read_until_ns = end_ns;
}

/* Parses "10 ms" or "20ms". A period can also be a word, such as "everyChunk", which gives 0. */
static int64_t parse_period_ns(const char *text)
{
    char *unit;
    int64_t number = strtoll(text, &unit, 10);

    return unit_period_ns(number, unit + strspn(unit, " "));
}

static void history_add(setting_history *history, int64_t time_ns, int64_t value, struct arena *arena)
{
    size_t count = history->count;

    if (count < JFR_MAX_SETTING_CHANGES && (!count || history->items[count - 1].value != value))
        array_add(arena, history, (struct setting_change){time_ns, value});
}

/* A setting is stated a little after it takes effect, so its first value also covers the time before that. */
static int64_t history_at(const setting_history *history, int64_t time_ns, int64_t otherwise)
{
    size_t count = history->count;

    while (count > 1 && history->items[count - 1].time_ns > time_ns)
        count--;
    return count ? history->items[count - 1].value : otherwise;
}

/* Parses a rate such as "300/s". A throttle can also be "off" or a period, which give 0. */
static int64_t parse_per_second(const char *text)
{
    char *unit;
    int64_t number = strtoll(text, &unit, 10);

    return number > 0 && strcmp(unit + strspn(unit, " "), "/s") == 0 ? number : 0;
}

/* Returns 0 unless the setting is a period. Datadog's two timers call theirs an interval, and give it in nanoseconds.
 */
static int64_t period_in_setting_ns(const char *type_name, const char *name, const char *value)
{
    if (strcmp(name, "interval") == 0 &&
        (strcmp(type_name, DATADOG_CPU_TYPE) == 0 || strcmp(type_name, DATADOG_WALL_TYPE) == 0))
        return MAX(strtoll(value, NULL, 10), 0);
    return strcmp(name, "period") == 0 ? parse_period_ns(value) : 0;
}

static void apply_to_type(struct jfr_settings *settings, const char *type_name, const char *name, const char *value,
                          int64_t time_ns)
{
    struct type_settings *type = intern_type(settings, type_name);
    int64_t period_ns = period_in_setting_ns(type_name, name, value);

    if (!type)
        return;
    if (period_ns)
        history_add(&type->period_ns, time_ns, period_ns, settings->arena);
    else if (strcmp(name, "enabled") == 0)
        history_add(&type->enabled, time_ns, strcmp(value, "true") == 0, settings->arena);
    else if (strcmp(name, "threshold") == 0)
        type->threshold_ns = parse_period_ns(value);
    else if (strcmp(name, "throttle") == 0)
        type->most_per_second = parse_per_second(value);
    else if (strcmp(name, "stackTrace") == 0)
        type->omits_stacks = strcmp(value, "false") == 0;
}

static void apply_to_profiler(struct jfr_settings *settings, const char *name, const char *value)
{
    static const char *cpu_timers[] = {"cpu", "itimer", "ctimer", "cpu-clock", "task-clock"};
    int64_t interval_ns = MAX(strtoll(value, NULL, 10), 0);

    if (strcmp(name, "event") == 0) {
        if (string_list_has((struct string_list){cpu_timers, COUNT_OF(cpu_timers)}, value))
            settings->profiler_event = PROFILER_CPU;
        else if (strcmp(value, "wall") == 0)
            settings->profiler_event = PROFILER_WALL;
        else
            settings->profiler_event = *value ? PROFILER_COUNTER : PROFILER_UNSTATED;
        if (settings->profiler_event == PROFILER_COUNTER)
            set_counter_name(settings, value);
        /* The profiler has been started again, so the intervals of its previous run do not apply. */
        settings->profiler_interval_ns = settings->profiler_wall_ns = -1;
    } else if (strcmp(name, "interval") == 0) {
        settings->profiler_interval_ns = interval_ns;
    } else if (strcmp(name, "wall") == 0) {
        settings->profiler_wall_ns = interval_ns;
    } else if (strcmp(name, "lock") == 0) {
        settings->profiler_lock_ns = interval_ns;
    }
}

void jfr_settings_apply(struct jfr_settings *settings, struct jfr_pools *pools, struct jfr_value event, int64_t time_ns,
                        struct arena *scratch)
{
    const struct jfr_type *type =
        jfr_type_by_id(pools->metadata, jfr_value_number(jfr_value_member(pools, event, "id")));
    byte_array text = {0};

    /* `text` gets the name and then the value, each with a NUL after it. */
    jfr_value_text(pools, jfr_value_member(pools, event, "name"), scratch, &text);
    byte_array_append(scratch, &text, "", 1);
    size_t value_start = text.count;
    jfr_value_text(pools, jfr_value_member(pools, event, "value"), scratch, &text);
    byte_array_append(scratch, &text, "", 1);
    if (!scratch->failure) {
        const char *name = (const char *)text.items, *value = name + value_start;
        apply_to_profiler(settings, name, value);
        if (type)
            apply_to_type(settings, type->name, name, value, time_ns);
    }
    arena_free(scratch, text.items);
}

bool jfr_settings_enabled(const struct jfr_settings *settings, const char *type_name)
{
    const struct type_settings *type = jfr_settings_of_type(settings, type_name);

    /* Of two neighbours in the history, one is true. */
    return type && (type->enabled.count > 1 || history_at(&type->enabled, 0, false));
}

bool jfr_settings_enabled_at(const struct jfr_settings *settings, const char *type_name, int64_t time_ns,
                             bool otherwise)
{
    const struct type_settings *type = jfr_settings_of_type(settings, type_name);

    return type ? history_at(&type->enabled, time_ns, otherwise) : otherwise;
}

bool jfr_settings_switches_between(const struct jfr_settings *settings, const char *type_name, int64_t from_ns,
                                   int64_t to_ns)
{
    const struct type_settings *type = jfr_settings_of_type(settings, type_name);

    for (size_t i = 1; type && i < type->enabled.count; i++)
        if (type->enabled.items[i].time_ns > from_ns && type->enabled.items[i].time_ns <= to_ns)
            return true;
    return false;
}

int64_t jfr_settings_period_ns(const struct jfr_settings *settings, const char *type_name, int64_t time_ns)
{
    const struct type_settings *type = jfr_settings_of_type(settings, type_name);

    return type ? history_at(&type->period_ns, time_ns, type->inherited_period_ns) : 0;
}

int64_t jfr_settings_profiler_period_ns(const struct jfr_settings *settings, bool wall)
{
    int64_t interval_ns = -1;

    if (wall && settings->profiler_wall_ns >= 0)
        interval_ns = settings->profiler_wall_ns;
    else if (settings->profiler_event == (wall ? PROFILER_WALL : PROFILER_CPU))
        interval_ns = settings->profiler_interval_ns;
    if (interval_ns == 0)
        return wall ? PROFILER_DEFAULT_WALL_NS : PROFILER_DEFAULT_CPU_NS;
    return MAX(interval_ns, 0);
}

int64_t jfr_settings_counter_interval(const struct jfr_settings *settings)
{
    const char *name = settings->counter_name;
    /* This is the test by which the profiler tells a Java method from a perf event. */
    bool is_java_method = strchr(name, '.') && !strchr(name, ':');

    if (settings->profiler_interval_ns != 0)
        return MAX(settings->profiler_interval_ns, 0);
    /* The recording does not state the default, which differs from one event, version and processor to the next. These
     * two are always sampled at each occurrence. */
    return is_java_method || strcmp(name, "page-faults") == 0;
}
