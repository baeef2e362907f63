/* decoders/legacy/legacy.c: the table of legacy formats, and their translation to profile.proto.
 *
 * A format's parser fills in a `struct legacy`. This file encodes that as profile.proto in memory and
 * hands it to the pprof decoder. Events, labels and frames thus mean the same in both, with no second copy of the
 * rules. */
#include "decoders/legacy/legacy.h"

#include <assert.h>
#include <jansson.h>

#include "core/times.h"
#include "decoders/legacy/records.h"
#include "decoders/pprof/encoder.h"
#include "decoders/pprof/pprof.h"

static bool parse_symbolized(struct legacy *legacy, struct error *err);

/* The first row that matches wins. */
static const struct legacy_format {
    const char *description;
    bool (*matches)(struct bytes start);
    bool (*parse)(struct legacy *legacy, struct error *err);
} formats[] = {
    {"Java CPU profile", legacy_is_java_cpu, legacy_parse_cpu},
    {"Java heap profile", legacy_is_java_heap, legacy_parse_java_heap},
    {"Java contention profile", legacy_is_java_contention, legacy_parse_java_contention},
    {"thread profile", legacy_is_threads, legacy_parse_threads},
    {"symbolized profile", legacy_is_symbolized, parse_symbolized},
    {"gperftools CPU profile", legacy_is_cpu, legacy_parse_cpu},
    {"heap profile in text", legacy_is_heap, legacy_parse_heap},
    {"jemalloc heap profile", legacy_is_jemalloc, legacy_parse_jemalloc},
    {"contention profile in text", legacy_is_contention, legacy_parse_contention},
    {"Go profile in text", legacy_is_count, legacy_parse_count},
};

/* Returns NULL if no format matches. Removes a byte order mark from `input`. */
static const struct legacy_format *find_format(struct bytes *input)
{
    scan_byte_order_mark(input);
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i].matches(*input))
            return &formats[i];
    return NULL;
}

/* "--raw" writes a table of symbols, and then the profile in the format that it had. */
static bool parse_symbolized(struct legacy *legacy, struct error *err)
{
    if (!legacy_parse_raw_symbols(legacy, err))
        return false;
    const struct legacy_format *format = find_format(&legacy->rest);
    if (!format || format->parse == parse_symbolized)
        return error_set(err, ERROR_INPUT, "line %zu: no profile follows the symbols", legacy->line_number + 1);
    if (!format->parse(legacy, err))
        return error_wrap(err, "%s", format->description);
    if (!legacy->options->raw && strcmp(legacy->types[legacy->default_type].unit, UNIT_BYTES) == 0)
        legacy_drop_allocator_frames(legacy);
    return true;
}

void legacy_set_types(struct legacy *legacy, size_t first, const char *event, const char *unit)
{
    const char *count_type, *value_type = pprof_sample_types_of_event(event, &count_type);

    assert(first + 2 <= LEGACY_MAX_VALUES);
    legacy->types[first] = (struct sample_type){count_type, "count"};
    legacy->types[first + 1] = (struct sample_type){value_type, unit};
}

const char *legacy_describe(struct bytes start)
{
    const struct legacy_format *format = find_format(&start);

    return format ? format->description : NULL;
}

bool legacy_sniff(const struct format_probe *probe)
{
    return legacy_describe(probe->start) != NULL;
}

struct location_key {
    uint64_t address, line_count;
};

struct function_key {
    uint32_t name, file;
};

struct translator {
    const struct legacy *legacy;
    struct arena *arena;
    struct pprof_encoder encoder;
    struct string_table strings;
    TABLE(struct location_key) locations;
    TABLE(struct function_key) functions;
    ARRAY(uint64_t) stack;
    ARRAY(struct pprof_line) lines;
    ARRAY(struct pprof_label) labels;
};

static void put_type(struct translator *translator, enum pprof_tag tag, struct sample_type type)
{
    pprof_encode_type(&translator->encoder, tag, &translator->strings, type.name, type.unit);
}

static void put_header(struct translator *translator)
{
    const struct legacy *legacy = translator->legacy;

    for (size_t i = 0; i < legacy->type_count; i++)
        put_type(translator, PPROF_SAMPLE_TYPE, legacy->types[i]);
    put_type(translator, PPROF_PERIOD_TYPE, legacy->period_type);
    pprof_encode_number(&translator->encoder, PPROF_PERIOD, legacy->period);
    pprof_encode_number(&translator->encoder, PPROF_DURATION_NANOS, legacy->duration_ms * NS_PER_MS);
    pprof_encode_number(&translator->encoder, PPROF_DEFAULT_SAMPLE_TYPE,
                        string_table_add(&translator->strings, legacy->types[legacy->default_type].name));
    for (size_t i = 0; i < legacy->mappings.count; i++) {
        const struct legacy_mapping *mapping = &legacy->mappings.items[i];
        struct pprof_field field = {
            PPROF_MAPPING,
            .mapping = {.id = i + 1,
                        .memory_start = mapping->start,
                        .memory_limit = mapping->limit,
                        .file_offset = mapping->file_offset},
        };
        field.mapping.filename = string_table_intern(&translator->strings, mapping->file);
        field.mapping.build_id = string_table_intern(&translator->strings, mapping->build_id);
        pprof_encode(&translator->encoder, &field);
    }
}

static uint64_t put_function(struct translator *translator, const struct legacy_frame *frame)
{
    struct function_key key = {string_table_intern(&translator->strings, frame->name), 0};
    size_t known = translator->functions.count;

    key.file = string_table_intern(&translator->strings, frame->file);
    uint64_t id = table_intern(translator->arena, &translator->functions, &key) + UINT64_C(1);
    if (id == known + 1)
        pprof_encode(
            &translator->encoder,
            &(struct pprof_field){PPROF_FUNCTION, .function = {.id = id, .name = key.name, .filename = key.file}});
    return id;
}

/* Appends a location to the current stack, and encodes it if it is new. `frames` are the frames at the address, the
 * innermost first. An unsymbolized address has none. */
static void push_location(struct translator *translator, uint64_t address, const struct legacy_frame *frames,
                          size_t frame_count)
{
    struct location_key key = {address, frame_count};
    size_t known = translator->locations.count;
    uint64_t id = table_intern(translator->arena, &translator->locations, &key) + UINT64_C(1);

    array_add(translator->arena, &translator->stack, id);
    if (id != known + 1)
        return;
    translator->lines.count = 0;
    for (size_t i = 0; i < frame_count; i++) {
        struct pprof_line line = {.function_id = put_function(translator, &frames[i]), .line = frames[i].line};
        array_add(translator->arena, &translator->lines, line);
    }
    if (translator->legacy->has_frame_numbers) /* The numbers differ from one profile to the next. */
        address = 0;
    const struct legacy_mapping *mapping = legacy_find_mapping(translator->legacy, address);
    uint64_t mapping_id = mapping ? (uint64_t)(mapping - translator->legacy->mappings.items) + 1 : 0;
    pprof_encode(&translator->encoder,
                 &(struct pprof_field){PPROF_LOCATION, .location = {id, mapping_id, address, translator->lines.items,
                                                                    translator->lines.count}});
}

/* Go's text does not mark inlined frames. But it gives their offsets from the start of the function that holds them, so
 * two frames with different names and the same function start belong to one location. */
static bool is_inlined_into(const struct legacy_frame *frame, const struct legacy_frame *caller)
{
    return frame->name.size && frame->function_start == caller->function_start &&
           !bytes_equal(frame->name, caller->name);
}

static void push_named_frames(struct translator *translator, const struct legacy_frame *frames, size_t count)
{
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && is_inlined_into(&frames[end - 1], &frames[end]);)
            end++;
        push_location(translator, frames[first].address, &frames[first], frames[first].name.size ? end - first : 0);
    }
}

static void push_address(struct translator *translator, uint64_t address)
{
    const struct legacy *legacy = translator->legacy;
    const struct legacy_symbol *symbol = legacy_find_symbol(legacy, address);

    push_location(translator, address, symbol ? &legacy->frames.items[symbol->first_frame] : NULL,
                  symbol ? symbol->frame_count : 0);
}

static void add_labels(struct translator *translator, const json_t *labels, struct string_list keys)
{
    for (size_t i = 0; i < keys.count; i++) {
        struct pprof_label label = {.key = string_table_add(&translator->strings, keys.items[i])};
        label.str = string_table_add(&translator->strings, labels_get(labels, keys.items[i]));
        array_add(translator->arena, &translator->labels, label);
    }
}

/* Sets `translator->labels` to the values that the JSON object `text` has for the keys that the options ask for. */
static void collect_labels(struct translator *translator, struct bytes text)
{
    const struct decode_options *options = translator->legacy->options;
    bool is_wanted = options->sample_labels.count || options->attributes.count;
    json_t *labels = is_wanted && text.size ? json_loadb((const char *)text.data, text.size, 0, NULL) : NULL;

    translator->labels.count = 0;
    add_labels(translator, labels, options->sample_labels);
    add_labels(translator, labels, options->attributes);
    json_decref(labels);
}

static void put_sample(struct translator *translator, const struct legacy_record *record)
{
    const struct legacy *legacy = translator->legacy;

    translator->stack.count = 0;
    if (record->frame_count)
        push_named_frames(translator, &legacy->frames.items[record->first_frame], record->frame_count);
    for (size_t i = 0; !record->frame_count && i < record->depth; i++)
        push_address(translator, legacy->addresses.items[record->first_address + i]);
    collect_labels(translator, record->labels);
    struct pprof_sample sample = {
        .location_ids = translator->stack.items,
        .location_count = translator->stack.count,
        .values = record->values,
        .value_count = legacy->type_count,
        .labels = translator->labels.items,
        .label_count = translator->labels.count,
    };
    pprof_encode(&translator->encoder, &(struct pprof_field){PPROF_SAMPLE, .sample = sample});
}

/* Encodes `legacy` as profile.proto. The result lives in its arena. */
static bool translate(const struct legacy *legacy, struct bytes *proto, struct error *err)
{
    struct translator translator = {.legacy = legacy, .arena = legacy->arena, .encoder.arena = legacy->arena};

    if (!string_table_init(&translator.strings, legacy->arena))
        return arena_error(legacy->arena, err);
    put_header(&translator);
    for (size_t i = 0; i < legacy->records.count && !legacy->arena->failure; i++)
        put_sample(&translator, &legacy->records.items[i]);
    pprof_encode_strings(&translator.encoder, &translator.strings);
    *proto = byte_array_view(&translator.encoder.out);
    return arena_check(legacy->arena, err);
}

bool legacy_read(struct bytes input, const struct decode_options *options, const struct origin *origin,
                 struct arena *arena, struct snapshot *snapshot, struct error *err)
{
    struct arena scratch = {.limit_bytes = arena->limit_bytes};
    struct legacy legacy = {.arena = &scratch, .options = options, .rest = input, .period_type = {"", ""}};
    const struct legacy_format *format = find_format(&legacy.rest);
    struct bytes proto;

    if (!format)
        return error_set(err, ERROR_INPUT, "offset 0: not a profile in a legacy format");
    bool ok = format->parse(&legacy, err) && translate(&legacy, &proto, err) &&
              pprof_read(proto, options, origin, arena, snapshot, err);
    if (ok) {
        snapshot->counts_are_estimates = legacy.counts_are_estimates;
        if (legacy.warning)
            snapshot_warn(snapshot, legacy.warning);
        /* These formats have no build id. Without ASLR, the inode may be all that tells one build from the next. */
        snapshot->process_hash += (uint64_t)legacy.program_inode;
    }
    arena_release(&scratch);
    return ok || error_wrap(err, "%s", format->description);
}
