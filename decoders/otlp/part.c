/* decoders/otlp/part.c: each profile is a column, which holds the values or the counts of an event (events.h). Each
 * value of each of its samples becomes a sample of ours, in the window of its timestamp (windows.h). Normalizing then
 * adds those up, which also joins the counts with their values.
 *
 * A profile always states its start. Nothing says whether it is a delta, so the rule of pprof applies: allocations and
 * waits with no duration count from the start of the process. */
#include "decoders/otlp/part.h"

#include "core/units.h"
#include "decoders/otlp/attributes.h"
#include "decoders/otlp/windows.h"

#define DAY_NS (DAY_MS * NS_PER_MS)
#define LATEST_TIME_NS (INT64_MAX / 2)

/* Where the counts of an event come from if no profile has them. */
enum counting {
    COUNTING_NONE,
    COUNTING_PERIODS,    /* Each value is a whole number of sampling periods. */
    COUNTING_TIMESTAMPS, /* Each timestamp is one event. */
};

struct reader {
    const struct otlp_part *part;
    struct otlp_message *message;
    struct snapshot *snapshot;
    struct arena scratch;
    struct otlp_resource resource;
    struct otlp_windows windows;
    int64_t earliest_ns, latest_ns; /* A timestamp outside these is from another clock, and is ignored. */
    struct pprof_event events[OTLP_MAX_COLUMNS];
    size_t event_count;
};

/* The work on one column of an event. */
struct column_reader {
    const struct pprof_event *event;
    struct series series;
    enum counting counting;
    bool has_values, has_counts;
};

/* Time */

static int64_t timestamp_of(const struct reader *reader, const Otlp__Sample *sample, size_t index)
{
    uint64_t timestamp_ns = sample->n_timestamps_unix_nano ? sample->timestamps_unix_nano[index] : 0;

    return timestamp_ns >= (uint64_t)reader->earliest_ns && timestamp_ns <= (uint64_t)reader->latest_ns
               ? (int64_t)timestamp_ns
               : 0;
}

static void widen_span(const struct reader *reader, const Otlp__Profile *profile, struct time_range *span)
{
    for (size_t i = 0; i < profile->n_samples; i++) {
        for (size_t j = 0; j < profile->samples[i]->n_timestamps_unix_nano; j++) {
            int64_t end_ms = divide_up(timestamp_of(reader, profile->samples[i], j), NS_PER_MS);
            if (end_ms)
                *span = (struct time_range){MIN(span->from_ms, end_ms - 1), MAX(span->to_ms, end_ms)};
        }
    }
}

/* The span is the stated time, widened to take in the timestamps of deltas. Those of a gauge say when its objects were
 * allocated. Without any time the span ends at 0, and the caller moves it. */
static struct time_range find_span(struct reader *reader)
{
    const Otlp__Profile *first = reader->part->profiles[0];
    int64_t start_ns = first->time_unix_nano <= LATEST_TIME_NS ? (int64_t)first->time_unix_nano : LATEST_TIME_NS;
    int64_t duration_ns = first->duration_nano <= SNAPSHOT_LONGEST_DURATION_NS ? (int64_t)first->duration_nano : 0;
    struct time_range span = {start_ns / NS_PER_MS, divide_up(start_ns + duration_ns, NS_PER_MS)};

    reader->earliest_ns = start_ns ? MAX(start_ns - DAY_NS, 1) : 1;
    reader->latest_ns = start_ns ? start_ns + duration_ns + DAY_NS : LATEST_TIME_NS;
    if (!duration_ns)
        span.from_ms = span.to_ms;
    if (!start_ns)
        span = TIME_RANGE_NONE;
    for (const struct pprof_event *event = reader->events; event < reader->events + reader->event_count; event++) {
        const size_t columns[] = {event->value_column, event->count_column};
        for (size_t i = 0; event->kind != KIND_GAUGE && i < COUNT_OF(columns) && columns[i] != NO_COLUMN; i++)
            widen_span(reader, reader->part->profiles[columns[i]], &span);
    }
    return span.from_ms <= span.to_ms ? span : (struct time_range){-divide_up(duration_ns, NS_PER_MS), 0};
}

/* Series */

static enum counting choose_counting(const struct pprof_event *event, const Otlp__Profile *profile)
{
    bool has_periods = event->period_ns && strcmp(event->unit, UNIT_NS) == 0, has_timestamps = profile->n_samples > 0;

    if (event->count_column != NO_COLUMN)
        return COUNTING_NONE;
    for (size_t i = 0; i < profile->n_samples; i++) {
        const Otlp__Sample *sample = profile->samples[i];
        has_timestamps &= sample->n_timestamps_unix_nano > 0;
        for (size_t j = 0; has_periods && j < sample->n_values; j++)
            has_periods = (int128_t)sample->values[j] * event->value_factor % event->period_ns == 0;
    }
    if (has_periods)
        return COUNTING_PERIODS;
    return has_timestamps ? COUNTING_TIMESTAMPS : COUNTING_NONE;
}

/* The levels of processes that share an instance must add up, so each gets a series of its own. */
static uint32_t label_process(struct reader *reader, uint32_t text)
{
    struct profile *profile = &reader->snapshot->profile;
    json_t *labels = labels_parse(profile_string(profile, text));

    if (!json_object_get(labels, LABEL_PROCESS))
        json_object_set_new(labels, LABEL_PROCESS, json_string(reader->resource.process_id));
    text = attributes_intern(&profile->tree.strings, labels);
    json_decref(labels);
    return text;
}

/* `labels` are those of a sample, or 0 for the resource's. */
static uint32_t find_series(struct reader *reader, struct series series, uint32_t labels)
{
    if (labels)
        series.labels = labels;
    if (series.kind == KIND_GAUGE && reader->resource.process_id && !reader->resource.is_one_process)
        series.labels = label_process(reader, series.labels);
    return profile_intern_series(&reader->snapshot->profile, &series);
}

/* Samples */

static bool add_values(struct reader *reader, const struct column_reader *column, const Otlp__Sample *source,
                       struct sample sample, uint32_t series, struct error *err)
{
    const struct pprof_event *event = column->event;
    struct profile *profile = &reader->snapshot->profile;

    for (size_t i = 0; i < MAX(source->n_values, source->n_timestamps_unix_nano); i++) {
        int64_t value = source->n_values ? source->values[i] : 1;
        if (column->has_values && __builtin_mul_overflow(value, event->value_factor, &sample.value))
            return error_set(err, ERROR_INPUT, "a value of %s is too large to give in %s", event->name, event->unit);
        if (column->has_counts)
            sample.count = value;
        else if (column->counting != COUNTING_NONE)
            sample.count = column->counting == COUNTING_PERIODS ? sample.value / event->period_ns : 1;
        sample.window = otlp_windows_find(&reader->windows, series, event->period_ns,
                                          column->series.kind == KIND_DELTA ? timestamp_of(reader, source, i) : 0);
        if (sample.window == NO_ID)
            return arena_check(&reader->scratch, err) && arena_error(profile->arena, err);
        array_add(profile->arena, &profile->samples, sample);
    }
    return true;
}

static bool read_column(struct reader *reader, const struct column_reader *column, const Otlp__Profile *source,
                        struct error *err)
{
    struct otlp_message *message = reader->message;
    struct profile *profile = &reader->snapshot->profile;
    struct otlp_attributes attributes = {message->dictionary, &message->digest,       &reader->resource, source,
                                         message->options,    &profile->tree.strings, &reader->scratch};
    uint32_t labels = 0, series = find_series(reader, column->series, 0);

    for (size_t i = 0; i < source->n_samples; i++) {
        struct otlp_context context = otlp_attributes_of_sample(&attributes, source->samples[i]);
        struct sample sample = {.thread = context.thread,
                                .attributes = context.attributes,
                                .node = otlp_stacks_node(&message->stacks, source->samples[i]->stack_index)};
        if (context.labels != labels)
            series = find_series(reader, column->series, labels = context.labels);
        if (!arena_check(&reader->scratch, err) || !arena_check(profile->arena, err) ||
            !arena_check(message->stacks.scratch, err) ||
            !add_values(reader, column, source->samples[i], sample, series, err))
            return false;
    }
    if (attributes.has_lost_any)
        snapshot_warn(reader->snapshot,
                      "some attributes of samples were left out: a sample keeps 16, with keys of up to 64 bytes");
    return true;
}

static bool read_event(struct reader *reader, const struct pprof_event *event, struct error *err)
{
    Otlp__Profile *const *profiles = reader->part->profiles;
    struct profile *profile = &reader->snapshot->profile;
    enum kind kind = event->kind == KIND_CUMULATIVE && reader->snapshot->duration_ms ? KIND_DELTA : event->kind;
    struct column_reader column = {event, profile_series(profile, event->name, event->unit, kind),
                                   choose_counting(event, profiles[event->value_column]), true,
                                   event->count_column == event->value_column};
    size_t window_count = profile->windows.count;

    column.series.has_counts = event->count_column != NO_COLUMN || column.counting != COUNTING_NONE;
    if (!read_column(reader, &column, profiles[event->value_column], err))
        return false;
    if (event->count_column != NO_COLUMN && !column.has_counts &&
        !read_column(reader, &(struct column_reader){event, column.series, .has_counts = true},
                     profiles[event->count_column], err))
        return false;

    /* A profile with no samples still says that its time was observed. */
    uint32_t series = find_series(reader, column.series, 0);
    if (series != NO_ID && (kind != KIND_DELTA || profile->windows.count == window_count))
        otlp_windows_find(&reader->windows, series, event->period_ns, 0);
    if (series != NO_ID)
        otlp_windows_complete(&reader->windows, series, event->period_ns);
    return true;
}

/* The whole part */

static bool read_part(struct reader *reader, struct error *err)
{
    const struct otlp_part *part = reader->part;
    struct otlp_message *message = reader->message;
    struct snapshot *snapshot = reader->snapshot;
    bool measures_memory = false;

    snapshot->digest = part->resource_digest;
    for (size_t i = 0; i < part->part.profile_count; i++) {
        const Otlp__Profile *profile = part->profiles[i];
        struct otlp_attribute kind;
        if (!otlp_profile_check(message->dictionary, profile, err))
            return otlp_blame_release(err);
        snapshot->digest += otlp_digest_profile(&message->digest, profile);
        snapshot->has_id |= profile->profile_id.len > 0;
        snapshot->is_placed |= otlp_attribute_find(&kind, message->dictionary, profile->attribute_indices,
                                                   profile->n_attribute_indices, OTLP_KIND);
    }
    reader->event_count = otlp_events_plan(message->dictionary, part->profiles, part->part.profile_count,
                                           message->options, &reader->scratch, reader->events);
    reader->windows = (struct otlp_windows){&snapshot->profile, &reader->scratch, find_span(reader)};
    snapshot->end_ms = reader->windows.span.to_ms;
    snapshot->duration_ms = time_range_length_ms(reader->windows.span);
    for (size_t i = 0; i < reader->event_count; i++)
        measures_memory |= event_type_find(reader->events[i].name) && strcmp(reader->events[i].unit, UNIT_BYTES) == 0;
    otlp_stacks_begin(&message->stacks, &snapshot->profile.tree, measures_memory);
    for (size_t i = 0; i < reader->event_count; i++)
        if (!read_event(reader, &reader->events[i], err))
            return false;
    profile_sort_windows(&snapshot->profile);
    return arena_check(&reader->scratch, err) && profile_normalize(&snapshot->profile, err);
}

bool otlp_part_decode(struct snapshot_part *any_part, struct arena *arena, struct snapshot *snapshot, struct error *err)
{
    const struct otlp_part *part = CONTAINER_OF(any_part, struct otlp_part, part);
    struct otlp_message *message = part->message;
    struct reader reader = {
        part,
        message,
        snapshot,
        {.limit_bytes = arena->limit_bytes},
        otlp_resource_read(message->dictionary, part->resource, message->origin, message->options, arena)};

    *snapshot = (struct snapshot){.has_times = true};
    if (reader.resource.has_lost_labels)
        snapshot_warn(snapshot,
                      "some attributes of a resource were left out: a series has 32 labels, of 16 KiB together");
    bool ok = profile_init(&snapshot->profile, arena, &reader.resource.origin, err) && arena_check(arena, err) &&
              read_part(&reader, err);
    arena_release(&reader.scratch);
    return ok;
}
