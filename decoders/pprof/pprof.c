/* decoders/pprof/pprof.c: reads a profile in two passes. Start here to learn the pprof decoder.
 *
 * The first pass indexes everything but the samples (index.c). The sample types, or columns, are then grouped into
 * events (events.c): a Go heap profile has four columns, which are the counts and values of `alloc` and `heap`. The
 * second pass streams through the samples. Each gets a node of the call tree (stacks.c), and adds one sample for each
 * event. There is one window for each event and each set of sample labels, or several in a forwarded profile.
 *
 * Nothing in a profile says whether a column is a delta, a counter or a gauge, or whether its time is its start or its
 * end. This file only gathers the evidence from which ingest/kinds.c decides that. */
#include "decoders/pprof/pprof.h"

#include <assert.h>
#include <xxhash.h>

#include "core/labels.h"
#include "core/times.h"
#include "decoders/pprof/attributes.h"
#include "decoders/pprof/events.h"
#include "decoders/pprof/metadata.h"
#include "decoders/pprof/reader.h"

/* A sample's value for each of the options' `sample_labels`, as an id in the reader's `label_values`, or 0. */
struct label_set {
    uint32_t values[SAMPLE_LABELS_MAX_COUNT];
};

struct reader {
    const struct decode_options *options;
    struct snapshot *snapshot;
    struct profile *profile;
    struct arena scratch;
    struct pprof_decoder decoder;
    struct pprof_index index;
    struct pprof_stacks stacks;
    struct sample_type types[PPROF_MAX_SAMPLE_TYPES];
    struct pprof_event events[PPROF_MAX_SAMPLE_TYPES];
    size_t event_count;
    struct string_table label_values;
    /* Each set has one window for each event, or those of the metadata if the profile was forwarded. */
    TABLE(struct label_set) label_sets;
    struct pprof_attributes attributes;
    /* New windows are copies of those in here. A profile that was not forwarded has one, which is all zeros. */
    struct pprof_metadata metadata;
    const struct pprof_event *alloc, *heap; /* Each is NULL if the profile does not have the event. */
};

static const char *string_at(struct reader *reader, int64_t string)
{
    return profile_string(reader->profile, pprof_stacks_string(&reader->stacks, string));
}

static const struct pprof_event *find_event(const struct reader *reader, const char *name)
{
    size_t index = pprof_events_find(reader->events, reader->event_count, name);

    return index < reader->event_count ? &reader->events[index] : NULL;
}

/* Records which event each sample type went to, and which event to show by default. That is the event of
 * `default_sample_type`, or else of the last column. */
static void add_columns(struct reader *reader)
{
    struct profile *profile = reader->profile;
    const char *default_type = string_at(reader, reader->index.numbers[PPROF_DEFAULT_SAMPLE_TYPE]);
    bool has_default = false;

    for (size_t i = 0; i < reader->index.sample_types.count; i++) {
        const struct pprof_event *event = reader->events;
        while (event->value_column != i && event->count_column != i && event + 1 < reader->events + reader->event_count)
            event++;
        struct column column = {string_table_add(&profile->tree.strings, reader->types[i].name),
                                string_table_add(&profile->tree.strings, event->name), event->value_column != i};
        array_add(profile->arena, &profile->columns, column);
        if (!has_default)
            profile->default_event = column.event;
        has_default |= *default_type && strcmp(default_type, reader->types[i].name) == 0;
    }
}

/* A profile that another Stackwell has forwarded states its one event and its windows in a comment, which overrides all
 * inference. Its first column has the counts and its last the values. For an event in samples, the first column has the
 * values too, and a second one, which repeats them as time, is ignored. */
static void apply_metadata(struct reader *reader)
{
    const struct pprof_index *index = &reader->index;
    struct pprof_metadata metadata;

    if (!index->sample_types.count || !pprof_index_has_string(index, index->numbers[PPROF_COMMENT]) ||
        !pprof_metadata_parse(string_at(reader, index->numbers[PPROF_COMMENT]), &reader->scratch, &metadata))
        return;
    size_t value_column = strcmp(metadata.unit, UNIT_SAMPLES) == 0 ? 0 : index->sample_types.count - 1;
    reader->events[0] = (struct pprof_event){
        .name = metadata.event,
        .unit = metadata.unit,
        .kind = metadata.kind,
        .count_column = metadata.has_counts ? 0 : NO_COLUMN,
        .value_column = value_column,
        .value_factor = 1,
        .period_ns = metadata.windows[0].period_ns,
    };
    reader->event_count = 1;
    reader->metadata = metadata;
    reader->snapshot->is_placed = true;
}

/* Whether the profile has a known event that is measured in bytes. Its stacks then end in an allocator. */
static bool measures_memory(const struct reader *reader)
{
    for (size_t i = 0; i < reader->event_count; i++) {
        const struct event_type *type = event_type_find(reader->events[i].name);
        if (type && strcmp(type->unit, UNIT_BYTES) == 0)
            return true;
    }
    return false;
}

static void choose_attributes(struct reader *reader)
{
    struct pprof_attributes *attributes = &reader->attributes;

    *attributes = (struct pprof_attributes){&reader->index, &reader->profile->tree.strings, &reader->scratch};
    for (size_t i = 0; i < reader->options->attributes.count; i++)
        pprof_attributes_keep(attributes, reader->options->attributes.items[i]);
    pprof_attributes_keep(attributes, ATTRIBUTE_SPAN_ID);
    pprof_attributes_keep(attributes, ATTRIBUTE_TRACE_ID);
    for (size_t i = 0; i < reader->event_count; i++) {
        const struct event_type *type = event_type_find(reader->events[i].name);
        for (size_t j = 0; type && j < EVENT_MAX_ATTRIBUTES; j++)
            pprof_attributes_keep(attributes, type->attributes[j]);
    }
}

/* Decides the profile's events and its time, from the index alone. */
static void read_header(struct reader *reader)
{
    const struct pprof_index *index = &reader->index;
    struct snapshot *snapshot = reader->snapshot;
    int64_t duration_ns = index->numbers[PPROF_DURATION_NANOS], time_ns = index->numbers[PPROF_TIME_NANOS];

    if (duration_ns < 0 || duration_ns > SNAPSHOT_LONGEST_DURATION_NS)
        duration_ns = 0;
    for (size_t i = 0; i < index->sample_types.count; i++)
        reader->types[i] = (struct sample_type){string_at(reader, index->sample_types.items[i].type),
                                                string_at(reader, index->sample_types.items[i].unit)};
    struct pprof_header header = {
        .types = reader->types,
        .type_count = index->sample_types.count,
        .period_type = {string_at(reader, index->period_type.type), string_at(reader, index->period_type.unit)},
        .period = index->numbers[PPROF_PERIOD],
    };
    reader->event_count = pprof_events_plan(&header, reader->options, &reader->scratch, reader->events);
    apply_metadata(reader);
    reader->alloc = find_event(reader, EVENT_ALLOC);
    reader->heap = find_event(reader, EVENT_HEAP);
    add_columns(reader);
    choose_attributes(reader);

    snapshot->may_have_levels = true;
    snapshot->duration_ms = divide_up(duration_ns, NS_PER_MS);
    snapshot->end_ms = time_ns > 0 ? time_ns / NS_PER_MS + snapshot->duration_ms : 0;
    if (snapshot->is_placed)
        snapshot->end_ms = pprof_metadata_span(&reader->metadata).end_ms;
    snapshot->period = header.period;
    reader->stacks.drops_allocator = !reader->options->raw && !snapshot->is_placed && measures_memory(reader);
}

/* Whether address space layout randomization (ASLR) chose this address for the vDSO. With ASLR off, the kernel puts the
 * vDSO at the very top of a 64-bit address space, where bits 28 to 43 are all ones. A 32-bit address space has too few
 * places for an address to identify a process. */
static bool is_random_address(uint64_t vdso_start)
{
    return vdso_start >> 32 && (uint16_t)(vdso_start >> 28) != UINT16_MAX;
}

/* Hashes the mappings, by which a restart of the process is detected. The program, which comes first, and the vDSO stay
 * where they are, whatever libraries are loaded later. So with ASLR those two identify the process. Without it, all
 * mappings have to serve. */
static void read_mappings(struct reader *reader)
{
    struct snapshot *snapshot = reader->snapshot;
    uint64_t all_hashes = 0, vdso_hash = 0;

    for (size_t i = 0; i < reader->index.mappings.count; i++) {
        const struct pprof_mapping *mapping = &reader->index.mappings.items[i];
        struct bytes build_id = reader->index.strings.items[mapping->build_id];
        struct bytes file = mapping_path(string_at(reader, mapping->filename));
        uint64_t hash = XXH3_64bits_withSeed(build_id.data, build_id.size,
                                             XXH3_64bits_withSeed(file.data, file.size, mapping->memory_start));
        array_add(reader->profile->arena, &snapshot->mapping_hashes, hash);
        /* Even an unused mapping is added, because an earlier profile may have addresses in it to symbolize. */
        pprof_stacks_mapping(&reader->stacks, mapping->id);
        all_hashes += hash;
        if (bytes_equal(file, bytes_of("[vdso]")) && is_random_address(mapping->memory_start)) {
            snapshot->random_address = mapping->memory_start;
            vdso_hash = hash;
        }
    }
    snapshot->process_hash =
        vdso_hash && snapshot->mapping_hashes.count ? snapshot->mapping_hashes.items[0] + vdso_hash : all_hashes;
}

/* Returns the labels of a series: those of the target, and those in `set`. The target's win if a key is in both. */
static uint32_t format_labels(struct reader *reader, const struct label_set *set)
{
    struct string_list keys = reader->options->sample_labels;
    json_t *labels = labels_parse(reader->profile->origin.labels);

    for (size_t i = 0; i < keys.count; i++)
        if (set->values[i] && !json_object_get(labels, keys.items[i]))
            json_object_set_new(labels, keys.items[i],
                                json_string(string_table_get(&reader->label_values, set->values[i])));
    uint32_t text = string_table_add(&reader->profile->tree.strings, labels_format(&reader->scratch, labels));
    json_decref(labels);
    return text;
}

/* Adds one of the metadata's windows for each event. */
static void add_windows(struct reader *reader, uint32_t labels, size_t index)
{
    struct profile *profile = reader->profile;

    for (const struct pprof_event *event = reader->events; event < reader->events + reader->event_count; event++) {
        struct series series = profile_series(profile, event->name, event->unit, event->kind);
        series.labels = labels;
        series.has_counts = event->count_column != NO_COLUMN;
        struct window window = reader->metadata.windows[index];
        window.series = profile_intern_series(profile, &series);
        window.period_ns = event->period_ns;
        if (event->kind == KIND_METRIC)
            profile_add_metric(profile, &window, reader->metadata.values[index]);
        else
            profile_add_window(profile, &window);
    }
}

/* Returns the first of the windows for samples with these labels, or NO_ID if memory runs out. */
static uint32_t find_windows(struct reader *reader, const struct label_set *set)
{
    size_t known = reader->label_sets.count;
    uint32_t id = table_intern(&reader->scratch, &reader->label_sets, set);

    if (id == known) {
        uint32_t labels = format_labels(reader, set);
        for (size_t i = 0; i < reader->metadata.window_count; i++)
            add_windows(reader, labels, i);
    }
    return reader->scratch.failure || reader->profile->arena->failure
               ? NO_ID
               : id * (uint32_t)(reader->event_count * reader->metadata.window_count);
}

/* Applies one of the labels that only a forwarded profile has, if this is one. */
static bool read_forwarded_label(struct reader *reader, const struct pprof_label *label, struct sample *sample,
                                 struct error *err)
{
    struct bytes key = reader->index.strings.items[label->key];

    if (bytes_equal(key, bytes_of(THREAD_LABEL)))
        sample->thread = pprof_stacks_string(&reader->stacks, label->str);
    if (!bytes_equal(key, bytes_of(DETAIL_LABEL)))
        return true;
    if ((uint64_t)label->num >= reader->metadata.window_count ||
        !pprof_index_has_string(&reader->index, label->num_unit))
        return error_set(err, ERROR_INPUT, "a label refers to a window or a string that is not defined");
    sample->window = (uint32_t)label->num;
    sample->attributes = pprof_attributes_forwarded(&reader->attributes, label->num_unit);
    return true;
}

/* Fills `set` with the first value of each wanted key, and sets what else the labels say of `sample`. Its window is
 * then one of the metadata's. */
static bool read_labels(struct reader *reader, const struct pprof_sample *labelled, struct label_set *set,
                        struct sample *sample, struct error *err)
{
    struct string_list keys = reader->options->sample_labels;

    for (const struct pprof_label *label = labelled->labels; label < labelled->labels + labelled->label_count;
         label++) {
        if (!pprof_index_has_string(&reader->index, label->key) || !pprof_index_has_string(&reader->index, label->str))
            return error_set(err, ERROR_INPUT, "a label refers to a string that is not defined");
        if (reader->snapshot->is_placed && !read_forwarded_label(reader, label, sample, err))
            return false;
        for (size_t i = 0; i < keys.count; i++)
            if (!set->values[i] && bytes_equal(reader->index.strings.items[label->key], bytes_of(keys.items[i])))
                set->values[i] = pprof_label_value(&reader->index, label, &reader->label_values);
    }
    if (!reader->snapshot->is_placed)
        sample->attributes = pprof_attributes_of_sample(&reader->attributes, labelled);
    return true;
}

static bool read_sample(struct reader *reader, const struct pprof_sample *sample, struct error *err)
{
    struct profile *profile = reader->profile;
    struct label_set labels = {0};
    struct sample common = {0};

    if (sample->value_count != reader->index.sample_types.count)
        return error_set(err, ERROR_INPUT, "a sample has %zu values for %zu sample types", sample->value_count,
                         reader->index.sample_types.count);
    if ((sample->label_count && !read_labels(reader, sample, &labels, &common, err)) ||
        !pprof_stacks_node(&reader->stacks, sample, &common.node, err))
        return false;
    uint32_t window = find_windows(reader, &labels);
    if (window == NO_ID)
        return arena_check(&reader->scratch, err) && arena_error(profile->arena, err);

    for (const struct pprof_event *event = reader->events; event < reader->events + reader->event_count; event++) {
        struct sample added = common;
        added.window += window++; /* Only a profile of one event has several windows for it. */
        if (__builtin_mul_overflow(sample->values[event->value_column], event->value_factor, &added.value))
            return error_set(err, ERROR_INPUT, "a value of %s is too large to give in %s", event->name, event->unit);
        if (event->count_column != NO_COLUMN)
            added.count = sample->values[event->count_column];
        profile->windows.items[added.window].idle = false;
        if (added.count || added.value)
            array_add(profile->arena, &profile->samples, added);
    }
    if (reader->alloc && reader->heap) {
        int64_t held = sample->values[reader->heap->value_column];
        /* The two columns are scaled and rounded apart, so a small excess proves nothing. */
        reader->snapshot->holds_older_memory |=
            held > 0 && held - held / 64 > sample->values[reader->alloc->value_column];
    }
    return true;
}

static bool read_samples(struct reader *reader, struct bytes input, struct error *err)
{
    struct pprof_field field;

    /* A profile with no samples still says that its time was observed. */
    find_windows(reader, &(struct label_set){0});
    pprof_decoder_reset(&reader->decoder, input, PPROF_FILTER(PPROF_SAMPLE));
    while (pprof_decoder_next(&reader->decoder, &field))
        if (!read_sample(reader, &field.sample, err))
            return error_wrap(err, "offset %zu", reader->decoder.field_offset);
    return pprof_decoder_check(&reader->decoder, err);
}

bool pprof_sniff(const struct format_probe *probe)
{
    return !probe->is_text;
}

bool pprof_read(struct bytes input, const struct decode_options *options, const struct origin *origin,
                struct arena *arena, struct snapshot *snapshot, struct error *err)
{
    struct reader reader = {
        .options = options,
        .snapshot = snapshot,
        .profile = &snapshot->profile,
        .scratch = {.limit_bytes = arena->limit_bytes},
        .decoder = {.arena = &reader.scratch},
        .metadata.window_count = 1,
    };

    assert(options->sample_labels.count <= SAMPLE_LABELS_MAX_COUNT);
    *snapshot = (struct snapshot){0};
    bool ok = profile_init(reader.profile, arena, origin, err) &&
              (string_table_init(&reader.label_values, &reader.scratch) || arena_error(&reader.scratch, err)) &&
              pprof_index_build(&reader.index, &reader.decoder, input, err) &&
              pprof_stacks_init(&reader.stacks, &reader.index, options, &reader.profile->tree, &reader.scratch, err);
    if (ok) {
        read_header(&reader);
        read_mappings(&reader);
        ok = read_samples(&reader, input, err);
    }
    pprof_stacks_release(&reader.stacks);
    arena_release(&reader.scratch);
    return ok && profile_normalize(reader.profile, err);
}
