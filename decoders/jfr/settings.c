/* decoders/jfr/settings.c: a jdk.ActiveSetting event has the id of a type, and a name and a value as text. The JDK
 * states `enabled` and `period` for its types in every chunk. async-profiler states `event`, `interval` and `wall`
 * once, for the whole recording. Every event is tried in both ways, since the names do not overlap.
 *
 * The carry is a JSON object. It is stored in the database with a chunk's watermark, so its members must not change. */
#include "decoders/jfr/settings.h"

#include <stdlib.h>
#include <xxhash.h>

#include "core/labels.h"
#include "core/profile.h"
#include "core/times.h"

#define PROFILER_DEFAULT_CPU_NS (10 * NS_PER_MS)
#define PROFILER_DEFAULT_WALL_NS (50 * NS_PER_MS)

static const char *const profiler_event_names[PROFILER_EVENT_COUNT] = {"", "cpu", "wall", "counter"};

static uint64_t hash_name(const char *name)
{
    return XXH3_64bits_withSeed(name, strlen(name), hash_seed);
}

static const struct type_settings *find_type(const struct jfr_settings *settings, const char *name)
{
    uint64_t hash = hash_name(name);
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

void jfr_settings_init(struct jfr_settings *settings, const char *carry, struct arena *arena)
{
    json_t *carried = carry ? json_loads(carry, 0, NULL) : NULL, *value;
    const char *name;
    size_t index;

    *settings = (struct jfr_settings){
        .arena = arena,
        .profiler_interval_ns = integer_or(carried, "interval_ns", -1),
        .profiler_wall_ns = integer_or(carried, "wall_ns", -1),
    };
    for (int event = 0; event < PROFILER_EVENT_COUNT; event++)
        if (strcmp(labels_get(carried, "event"), profiler_event_names[event]) == 0)
            settings->profiler_event = event;
    json_object_foreach (json_object_get(carried, "periods_ns"), name, value) {
        struct type_settings *type = intern_type(settings, name);
        if (type)
            type->inherited_period_ns = json_integer_value(value);
    }
    json_array_foreach (json_object_get(carried, "allocating_threads"), index, value) {
        uint64_t thread = (uint64_t)json_integer_value(value);
        (void)table_intern(arena, &settings->allocating_threads, &thread);
    }
    json_decref(carried);
}

const char *jfr_settings_carry(const struct jfr_settings *settings, const struct jfr_pools *pools, struct arena *arena)
{
    const struct jfr_type *thread_type = jfr_type_by_name(pools->metadata, "java.lang.Thread");
    json_t *periods = json_object(), *threads = json_array();

    for (size_t i = 0; i < settings->types.count; i++) {
        const char *name = settings->types.items[i].name;
        const struct jfr_type *type = jfr_type_by_name(pools->metadata, name);
        int64_t period_ns = jfr_settings_period_ns(settings, name, INT64_MAX);
        if (period_ns && type && jfr_field_by_name(type, "stackTrace"))
            json_object_set_new(periods, name, json_integer(period_ns));
    }
    for (size_t i = 0; i < settings->allocating_threads.count; i++) {
        uint64_t thread = settings->allocating_threads.items[i];
        if (json_array_size(threads) < JFR_MAX_CARRIED_THREADS && jfr_pools_define(pools, thread_type, thread))
            json_array_append_new(threads, json_integer((json_int_t)thread));
    }

    json_t *carried =
        json_pack("{s:s, s:I, s:I, s:o, s:o}", "event", profiler_event_names[settings->profiler_event], "interval_ns",
                  (json_int_t)settings->profiler_interval_ns, "wall_ns", (json_int_t)settings->profiler_wall_ns,
                  "periods_ns", periods, "allocating_threads", threads);
    char *text = json_dumps(carried, JSON_COMPACT);
    const char *carry = arena_printf(arena, "%s", text ? text : "{}");
    free(text);
    json_decref(carried);
    return carry;
}

/* Parses "10 ms" or "20ms". A period can also be a word, such as "everyChunk", which gives 0. */
static int64_t parse_period_ns(const char *text)
{
    char *unit;
    int64_t number = strtoll(text, &unit, 10), period_ns;

    unit += strspn(unit, " ");
    bool is_time = strcmp(unit_stored(unit), UNIT_NS) == 0;
    return number > 0 && is_time && unit_convert(number, unit, UNIT_NS, &period_ns) ? period_ns : 0;
}

static void apply_to_type(struct jfr_settings *settings, const char *type_name, const char *name, const char *value,
                          int64_t time_ns)
{
    bool enables = strcmp(name, "enabled") == 0 && strcmp(value, "true") == 0;
    int64_t period_ns = strcmp(name, "period") == 0 ? parse_period_ns(value) : 0;
    struct type_settings *type = enables || period_ns ? intern_type(settings, type_name) : NULL;

    if (!type)
        return;
    type->enabled |= enables;
    size_t count = type->periods.count;
    if (period_ns && count < JFR_MAX_PERIOD_CHANGES &&
        (!count || type->periods.items[count - 1].period_ns != period_ns))
        array_add(settings->arena, &type->periods, (struct period_change){time_ns, period_ns});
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
        /* The profiler has been started again, so the intervals of its previous run do not apply. */
        settings->profiler_interval_ns = settings->profiler_wall_ns = -1;
    } else if (strcmp(name, "interval") == 0) {
        settings->profiler_interval_ns = interval_ns;
    } else if (strcmp(name, "wall") == 0) {
        settings->profiler_wall_ns = interval_ns;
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
    const struct type_settings *type = find_type(settings, type_name);

    return type && type->enabled;
}

int64_t jfr_settings_period_ns(const struct jfr_settings *settings, const char *type_name, int64_t time_ns)
{
    const struct type_settings *type = find_type(settings, type_name);

    if (!type || !type->periods.count)
        return type ? type->inherited_period_ns : 0;
    /* A setting is stated a little after it takes effect, so the first one also covers the time before it. */
    size_t latest = type->periods.count - 1;
    while (latest > 0 && type->periods.items[latest].time_ns > time_ns)
        latest--;
    return type->periods.items[latest].period_ns;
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
