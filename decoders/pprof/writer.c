/* decoders/pprof/writer.c: writes the header, then the samples, and last the string table. A location, function or
 * mapping is written when a sample first needs it, so the file holds only the part of the call tree that is used.
 *
 * The call tree has a frame for each inlined function, while pprof has one location for all the functions at an
 * address. put_location() joins such frames again. */
#include "decoders/pprof/writer.h"

#include <endian.h>

#include "core/attributes.h"
#include "decoders/gzip.h"
#include "decoders/pprof/encoder.h"
#include "decoders/pprof/events.h"
#include "decoders/pprof/metadata.h"

struct function_key {
    uint32_t name, file;
    int64_t start_line;
};

/* A location is a chain of frames, from the innermost outwards. A link is one frame and the id of the link before it,
 * or 0. The id of a chain's last link thus identifies the whole chain, and serves as the id of the location. */
struct link_key {
    uint32_t inner, frame;
};

struct link {
    struct link_key key;
    bool is_written;
};

struct profile_writer {
    const struct pprof_export *export;
    struct arena *arena;
    struct pprof_encoder encoder;
    struct string_table strings;
    TABLE(struct function_key) functions;
    TABLE(struct link) links;
    uint32_t *mapping_ids; /* It has the id in the file for each mapping of the tree, or 0 until that is written. */
    uint32_t mapping_count;
    bool has_counts, has_values;
    ARRAY(struct pprof_line) lines;
    ARRAY(uint64_t) location_ids;
    ARRAY(struct pprof_label) labels;
};

static int64_t text(struct profile_writer *writer, const char *string)
{
    return string_table_add(&writer->strings, string);
}

static int64_t tree_text(struct profile_writer *writer, uint32_t id)
{
    return text(writer, call_tree_string(writer->export->tree, id));
}

static void put_type(struct profile_writer *writer, enum pprof_tag tag, const char *name, const char *unit)
{
    pprof_encode_type(&writer->encoder, tag, &writer->strings, name, unit);
}

static uint64_t put_function(struct profile_writer *writer, const struct frame *frame)
{
    struct function_key key = {frame->name, frame->file, frame->start_line};
    size_t known = writer->functions.count;
    uint64_t id = table_intern(writer->arena, &writer->functions, &key) + UINT64_C(1);

    if (id == known + 1) {
        int64_t name = tree_text(writer, frame->name);
        pprof_encode(&writer->encoder,
                     &(struct pprof_field){PPROF_FUNCTION, .function = {.id = id,
                                                                        .name = name,
                                                                        .system_name = name,
                                                                        .filename = tree_text(writer, frame->file),
                                                                        .start_line = frame->start_line}});
    }
    return id;
}

/* Returns the mapping's id in the file. Every frame has a name, so the flags tell readers not to look for symbols. */
static uint64_t put_mapping(struct profile_writer *writer, uint32_t id)
{
    const struct mapping *mapping = &writer->export->tree->mappings.items[id];

    if (!id || writer->mapping_ids[id])
        return writer->mapping_ids[id];
    id = writer->mapping_ids[id] = ++writer->mapping_count;
    int64_t file = tree_text(writer, mapping->file), build_id = tree_text(writer, mapping->build_id);
    pprof_encode(&writer->encoder, &(struct pprof_field){PPROF_MAPPING, .mapping = {.id = id,
                                                                                    .memory_start = mapping->start,
                                                                                    .memory_limit = mapping->limit,
                                                                                    .file_offset = mapping->file_offset,
                                                                                    .filename = file,
                                                                                    .build_id = build_id,
                                                                                    .has_functions = true,
                                                                                    .has_filenames = true,
                                                                                    .has_line_numbers = true,
                                                                                    .has_inline_frames = true}});
    return id;
}

/* Returns the location of `*node` and the frames that it is inlined into, and moves `*node` to their caller. PGO needs
 * inlined frames to be in one location. */
static uint64_t put_location(struct profile_writer *writer, uint32_t *node)
{
    const struct call_tree *tree = writer->export->tree;
    const struct frame *innermost = call_tree_leaf(tree, *node);
    uint32_t first = *node, id = 0;

    *node = call_tree_location_caller(tree, first);
    for (uint32_t at = first; at != *node; at = tree->nodes.items[at].parent) {
        struct link_key key = {id, tree->nodes.items[at].frame};
        id = table_intern(writer->arena, &writer->links, &key) + 1;
    }
    if (!id || writer->links.items[id - 1].is_written)
        return id;

    writer->links.items[id - 1].is_written = true;
    writer->lines.count = 0;
    for (uint32_t at = first; at != *node; at = tree->nodes.items[at].parent) {
        const struct frame *frame = call_tree_leaf(tree, at);
        array_add(writer->arena, &writer->lines,
                  (struct pprof_line){.function_id = put_function(writer, frame), .line = frame->line});
    }
    uint64_t mapping = put_mapping(writer, innermost->mapping);
    pprof_encode(&writer->encoder,
                 &(struct pprof_field){PPROF_LOCATION, .location = {id, mapping, innermost->address,
                                                                    writer->lines.items, writer->lines.count}});
    return id;
}

static void add_label(struct profile_writer *writer, const char *key, const char *value)
{
    struct pprof_label label = {.key = text(writer, key)};

    label.str = text(writer, value);
    array_add(writer->arena, &writer->labels, label);
}

/* Sets `writer->labels`. A forwarded profile has all attributes in one label, and repeats the span's id, which
 * Pyroscope links traces by. */
static void collect_labels(struct profile_writer *writer, const struct sample *sample)
{
    const struct call_tree *tree = writer->export->tree;
    const char *set = call_tree_string(tree, sample->attributes);
    bool is_forwarded = writer->export->type;
    json_t *attributes = *set && (!is_forwarded || strstr(set, ATTRIBUTE_SPAN_ID)) ? labels_parse(set) : NULL;

    writer->labels.count = 0;
    if (is_forwarded && sample->thread)
        add_label(writer, THREAD_LABEL, call_tree_string(tree, sample->thread));
    for (void *at = json_object_iter(attributes); at; at = json_object_iter_next(attributes, at)) {
        const char *key = json_object_iter_key(at);
        if (!is_forwarded || strcmp(key, ATTRIBUTE_SPAN_ID) == 0)
            add_label(writer, key, labels_get(attributes, key));
    }
    json_decref(attributes);
    if (is_forwarded && (sample->window || sample->attributes)) {
        struct pprof_label detail = {.key = text(writer, DETAIL_LABEL), .num = sample->window};
        detail.num_unit = text(writer, set);
        array_add(writer->arena, &writer->labels, detail);
    }
}

static void put_sample(struct profile_writer *writer, const struct sample *sample)
{
    int64_t values[2] = {0};
    size_t value_count = 0;

    if (writer->has_counts)
        values[value_count++] = sample->count;
    if (writer->has_values)
        values[value_count++] = sample->value;
    writer->location_ids.count = 0;
    for (uint32_t node = sample->node; node && !writer->arena->failure;) {
        uint64_t id = put_location(writer, &node);
        array_add(writer->arena, &writer->location_ids, id);
    }
    collect_labels(writer, sample);
    pprof_encode(&writer->encoder,
                 &(struct pprof_field){PPROF_SAMPLE, .sample = {.location_ids = writer->location_ids.items,
                                                                .location_count = writer->location_ids.count,
                                                                .values = values,
                                                                .labels = writer->labels.items,
                                                                .label_count = writer->labels.count,
                                                                .value_count = value_count}});
}

static void put_given_types(struct profile_writer *writer, const struct pprof_columns *type)
{
    writer->has_counts = type->count_type;
    writer->has_values = type->value_type;
    if (type->count_type)
        put_type(writer, PPROF_SAMPLE_TYPE, type->count_type, "count");
    if (type->value_type)
        put_type(writer, PPROF_SAMPLE_TYPE, type->value_type, type->value_unit);
    put_type(writer, PPROF_PERIOD_TYPE, type->period_type, type->period_unit);
}

/* Names the columns as Go's runtime does. An event whose values are counts gets only one column. */
static void put_types_of_go(struct profile_writer *writer, bool is_sampled_time)
{
    const struct pprof_export *export = writer->export;
    bool is_count = strcmp(export->unit, UNIT_SAMPLES) == 0 || strcmp(export->unit, "count") == 0;
    bool has_counts = export->has_counts && !is_count;
    const char *unit = is_count ? "count" : strcmp(export->unit, UNIT_NS) == 0 ? "nanoseconds" : export->unit;
    const char *count_type, *value_type = pprof_sample_types_of_event(export->event, &count_type);

    if (is_count && is_sampled_time)
        value_type = count_type;
    if (has_counts)
        put_type(writer, PPROF_SAMPLE_TYPE, count_type, "count");
    put_type(writer, PPROF_SAMPLE_TYPE, value_type, unit);
    pprof_encode_number(&writer->encoder, PPROF_DEFAULT_SAMPLE_TYPE,
                        text(writer, has_counts && export->prefers_counts ? count_type : value_type));
    put_type(writer, PPROF_PERIOD_TYPE, is_sampled_time ? export->event : value_type,
             is_sampled_time ? "nanoseconds" : unit);
    writer->has_counts = has_counts;
    writer->has_values = true;
}

/* Go states the end of a profile that it makes from snapshots, and a timed profiler states its start. Readers tell the
 * two apart by the sample types, as ingest/kinds.c does. */
static bool states_its_start(const struct pprof_export *export)
{
    return event_is_sampled_time(export->event) ||
           (!export->type && export->kind == KIND_DELTA && !pprof_writes_as_counter(export->event));
}

static void put_header(struct profile_writer *writer)
{
    const struct pprof_export *export = writer->export;
    int64_t time_ms = states_its_start(export) ? export->range.from_ms : export->range.to_ms;

    if (export->type)
        put_given_types(writer, export->type);
    else
        put_types_of_go(writer, event_is_sampled_time(export->event));
    pprof_encode_number(&writer->encoder, PPROF_PERIOD, export->period_ns);
    pprof_encode_number(&writer->encoder, PPROF_TIME_NANOS, clamp_to_int64((int128_t)time_ms * NS_PER_MS));
    pprof_encode_number(&writer->encoder, PPROF_DURATION_NANOS,
                        export->kind == KIND_DELTA ? clamp_to_int64((int128_t) export->observed_ms * NS_PER_MS) : 0);
    pprof_encode_number(&writer->encoder, PPROF_COMMENT, text(writer, export->comment));
}

bool pprof_write_plain(const struct pprof_export *export, struct arena *arena, struct bytes *out, struct error *err)
{
    struct profile_writer writer = {
        .export = export,
        .arena = arena,
        .encoder.arena = arena,
        .mapping_ids = arena_array(arena, export->tree->mappings.count, sizeof(uint32_t)),
    };

    if (!writer.mapping_ids || !string_table_init(&writer.strings, arena))
        return arena_error(arena, err);
    put_header(&writer);
    for (size_t i = 0; i < export->sample_count && !arena->failure; i++)
        put_sample(&writer, &export->samples[i]);
    pprof_encode_strings(&writer.encoder, &writer.strings);
    *out = byte_array_view(&writer.encoder.out);
    return arena_check(arena, err);
}

bool pprof_write(const struct pprof_export *export, struct arena *arena, struct bytes *out, struct error *err)
{
    struct bytes plain;

    return pprof_write_plain(export, arena, &plain, err) && gzip_compress(plain, arena, out, err);
}

size_t pprof_plain_size(struct bytes written)
{
    uint32_t size; /* It is the last field of gzip's trailer. */

    memcpy(&size, written.data + written.size - sizeof size, sizeof size);
    return le32toh(size);
}
