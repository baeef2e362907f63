/* decoders/otlp/writer.c: each origin is a resource, and each window a profile with its time and duration. Windows of a
 * second would make too many, so a run of those is one profile, whose samples have the ends of their windows as
 * timestamps. An event's counts are a second profile, unless they follow from its values.
 *
 * OTLP recommends one sample for each stack, with a value for each timestamp. Pyroscope refuses that, so each value has
 * a sample of its own. */
#include "decoders/otlp/writer.h"

#include <xxhash.h>

#include "decoders/otlp/dictionary.h"
#include "decoders/otlp/events.h"
#include "decoders/protobuf/codec.h"

#define RUN_MAX_MS (10 * MINUTE_MS)

struct writer {
    const struct otlp_export *export;
    struct arena *arena;
    struct otlp_dictionary dictionary;
    ARRAY(Otlp__ResourceProfiles *) resources;
    const struct series *latest; /* The last of the resources has the origin of this series, and these profiles. */
    ARRAY(Otlp__Profile *) profiles;
    uint64_t profile_count;
};

/* The windows that become one profile, and their samples. */
struct run {
    const struct series *series;
    struct time_range span;
    int64_t period_ns;
    bool has_timestamps;
    const struct sample *samples;
    size_t sample_count;
};

static const char *text_of(const struct writer *writer, uint32_t id)
{
    return call_tree_string(writer->export->tree, id);
}

/* Resources */

static void add_pair(Otlp__Resource *resource, const char *key, const char *value, struct arena *arena)
{
    Otlp__KeyValue *pair = *value ? message_new(&otlp__key_value__descriptor, arena) : NULL;

    if (!pair)
        return;
    pair->key = (char *)arena_printf(arena, "%s", key);
    pair->value = otlp_text_value(arena_printf(arena, "%s", value), arena);
    resource->attributes[resource->n_attributes++] = pair;
}

static Otlp__Resource *new_resource(const struct writer *writer, const struct series *series)
{
    struct arena *arena = writer->arena;
    json_t *labels = labels_parse(text_of(writer, series->labels));
    Otlp__Resource *resource = message_new(&otlp__resource__descriptor, arena);

    if (resource)
        resource->attributes = arena_array(arena, json_object_size(labels) + 2, sizeof(Otlp__KeyValue *));
    if (resource && resource->attributes) {
        add_pair(resource, OTLP_SERVICE_NAME, text_of(writer, series->service), arena);
        add_pair(resource, OTLP_INSTANCE_ID, text_of(writer, series->instance), arena);
        json_object_del(labels, OTLP_SERVICE_NAME);
        json_object_del(labels, OTLP_INSTANCE_ID);
        for (void *at = json_object_iter(labels); at; at = json_object_iter_next(labels, at))
            add_pair(resource, json_object_iter_key(at), labels_get(labels, json_object_iter_key(at)), arena);
    }
    json_decref(labels);
    return resource;
}

/* Puts the profiles so far into a resource. */
static void end_resource(struct writer *writer)
{
    static Otlp__Scope scope = {PROTOBUF_C_MESSAGE_INIT(&otlp__scope__descriptor), "stackwell", STACKWELL_VERSION};
    Otlp__ResourceProfiles *resource = message_new(&otlp__resource_profiles__descriptor, writer->arena);
    Otlp__ScopeProfiles **scopes = arena_array(writer->arena, 1, sizeof(Otlp__ScopeProfiles *));

    if (!writer->profiles.count || !resource || !scopes)
        return;
    *scopes = message_new(&otlp__scope_profiles__descriptor, writer->arena);
    if (!*scopes)
        return;
    (*scopes)->scope = &scope;
    (*scopes)->profiles = writer->profiles.items;
    (*scopes)->n_profiles = writer->profiles.count;
    resource->resource = new_resource(writer, writer->latest);
    resource->scope_profiles = scopes;
    resource->n_scope_profiles = 1;
    array_add(writer->arena, &writer->resources, resource);
    memset(&writer->profiles, 0, sizeof writer->profiles);
}

/* Profiles */

static Otlp__ValueType *new_type(struct writer *writer, struct sample_type type)
{
    Otlp__ValueType *message = message_new(&otlp__value_type__descriptor, writer->arena);

    if (message) {
        message->type_strindex = otlp_dictionary_string(&writer->dictionary, type.name);
        message->unit_strindex = otlp_dictionary_string(&writer->dictionary, type.unit);
    }
    return message;
}

static uint64_t to_ns(int64_t time_ms)
{
    return (uint64_t)clamp_to_int64((int128_t)MAX(time_ms, 0) * NS_PER_MS);
}

/* Two windows can have the same samples and times, and must not be taken for one that was sent twice. */
static ProtobufCBinaryData new_id(struct writer *writer, const struct run *run)
{
    const char *const texts[] = {writer->export->id, text_of(writer, run->series->service),
                                 text_of(writer, run->series->instance), text_of(writer, run->series->labels),
                                 text_of(writer, run->series->event)};
    uint64_t words[] = {0, writer->profile_count++, (uint64_t)run->span.from_ms, (uint64_t)run->span.to_ms};
    XXH128_canonical_t *id = arena_array(writer->arena, 1, sizeof *id);

    for (size_t i = 0; i < COUNT_OF(texts); i++)
        words[0] = XXH3_64bits_withSeed(texts[i], strlen(texts[i]) + 1, words[0]);
    if (id)
        XXH128_canonicalFromHash(id, XXH3_128bits(words, sizeof words));
    return (ProtobufCBinaryData){sizeof *id, (uint8_t *)id};
}

/* A sample of the message, with the one value and the one timestamp that it points to. */
struct written_sample {
    Otlp__Sample message;
    int64_t value;
    uint64_t timestamp_ns;
};

static void add_samples(struct writer *writer, const struct run *run, bool of_counts, Otlp__Profile *profile)
{
    struct written_sample *written = arena_array(writer->arena, run->sample_count, sizeof *written);

    profile->samples = arena_array(writer->arena, run->sample_count, sizeof(Otlp__Sample *));
    for (size_t i = 0; written && profile->samples && i < run->sample_count; i++, written++) {
        const struct sample *sample = &run->samples[i];
        written->value = of_counts ? sample->count : sample->value;
        /* A profile's time does not include its end, so this is the last nanosecond before the window's end. */
        written->timestamp_ns = to_ns(writer->export->windows[sample->window].end_ms) - 1;
        otlp_dictionary_describe(&writer->dictionary, sample, &written->message);
        written->message.values = &written->value;
        written->message.n_values = 1;
        written->message.timestamps_unix_nano = &written->timestamp_ns;
        written->message.n_timestamps_unix_nano = run->has_timestamps;
        profile->samples[profile->n_samples++] = &written->message;
    }
}

static void add_profile(struct writer *writer, const struct run *run, struct sample_type type, bool of_counts)
{
    Otlp__Profile *profile = message_new(&otlp__profile__descriptor, writer->arena);
    int32_t *kind = arena_array(writer->arena, 1, sizeof *kind);

    if (!profile || !kind)
        return;
    profile->sample_type = new_type(writer, type);
    profile->time_unix_nano = to_ns(run->span.from_ms);
    profile->duration_nano = to_ns(run->span.to_ms) - profile->time_unix_nano;
    profile->profile_id = new_id(writer, run);
    /* A receiver may multiply counts by their period, and must not get the same time from two profiles. Pyroscope
     * names a profile after its period type, and refuses one with no period. So the others get a period of 1. */
    bool has_period = run->period_ns && !of_counts;
    profile->period = has_period ? run->period_ns : 1;
    profile->period_type = new_type(
        writer, (struct sample_type){text_of(writer, run->series->event), has_period ? "nanoseconds" : "count"});
    if (run->series->kind != KIND_CUMULATIVE) {
        *kind = otlp_dictionary_attribute(&writer->dictionary, OTLP_KIND, kind_names[run->series->kind]);
        profile->attribute_indices = kind;
        profile->n_attribute_indices = 1;
    }
    add_samples(writer, run, of_counts, profile);
    array_add(writer->arena, &writer->profiles, profile);
}

static bool needs_counts(const struct writer *writer, const struct run *run)
{
    const char *unit = text_of(writer, run->series->unit);

    if (!run->series->has_counts || strcmp(unit, UNIT_SAMPLES) == 0 || strcmp(unit, "count") == 0)
        return false;
    return !event_is_sampled_time(text_of(writer, run->series->event)) || !run->period_ns ||
           samples_common_factor(run->samples, run->sample_count) != run->period_ns;
}

static void add_run(struct writer *writer, const struct run *run)
{
    const struct series *series = run->series, *latest = writer->latest;
    struct otlp_types types = otlp_types_of_event(text_of(writer, series->event), text_of(writer, series->unit),
                                                  run->period_ns, writer->arena);

    if (latest && (series->service != latest->service || series->instance != latest->instance ||
                   series->labels != latest->labels))
        end_resource(writer);
    writer->latest = series;
    add_profile(writer, run, types.values, false);
    if (needs_counts(writer, run))
        add_profile(writer, run, types.counts, true);
}

/* Runs */

/* A reader counts timestamps as events unless it is given counts, so a series without those gets none. */
static bool is_brief(const struct series *series, const struct window *window)
{
    return series->kind == KIND_DELTA && series->has_counts && time_range_length_ms(window_observed(window)) > 0 &&
           (window->idle || time_range_length_ms(window_span(window)) <= SECOND_MS);
}

/* Returns the time of a brief window: all that was observed, and at least its last millisecond. */
static struct time_range span_of_brief(const struct window *window)
{
    return time_range_join(window_observed(window), (struct time_range){window->end_ms - 1, window->end_ms});
}

/* Sets all of `run` but its samples, and returns the index after its last window. */
static size_t find_run(const struct otlp_export *export, size_t first, struct run *run)
{
    const struct window *window = &export->windows[first];
    const struct series *series = &export->series[window->series];
    size_t end = first + 1;

    *run = (struct run){series, window_span(window), window->period_ns, is_brief(series, window)};
    if (!run->has_timestamps)
        return end;
    for (run->span = span_of_brief(window); end < export->first_window + export->window_count; end++) {
        const struct window *next = &export->windows[end];
        struct time_range span = span_of_brief(next);
        if (next->series != window->series || next->period_ns != window->period_ns || !is_brief(series, next) ||
            span.from_ms > run->span.to_ms || span.to_ms < run->span.from_ms ||
            span.to_ms - run->span.from_ms > RUN_MAX_MS)
            break;
        run->span = time_range_join(run->span, span);
    }
    return end;
}

bool otlp_write(const struct otlp_export *export, struct arena *arena, struct bytes *out, struct error *err)
{
    struct writer writer = {export, arena};
    Otlp__Request request = OTLP__REQUEST__INIT;
    size_t sample = 0;

    if (!otlp_dictionary_init(&writer.dictionary, export->tree, arena))
        return arena_error(arena, err);
    for (size_t window = export->first_window;
         window < export->first_window + export->window_count && !arena->failure;) {
        struct run run;
        window = find_run(export, window, &run);
        for (; sample < export->sample_count && export->samples[sample].window < window; sample++)
            run.sample_count++;
        if (run.sample_count)
            run.samples = &export->samples[sample - run.sample_count];
        if (run.sample_count || export->has_empty_profiles)
            add_run(&writer, &run);
    }
    end_resource(&writer);
    request.resource_profiles = writer.resources.items;
    request.n_resource_profiles = writer.resources.count;
    request.dictionary = otlp_dictionary_finish(&writer.dictionary);
    return message_encode(&request.base, ENCODING_PROTO, arena, out, err);
}
