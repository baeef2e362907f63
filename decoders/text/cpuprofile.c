/* decoders/text/cpuprofile.c: a profile is one JSON object, whose members may come in any order:
 *
 *     nodes               the call tree; each node has an "id", a "callFrame", and its "children" or its "parent"
 *     samples             the id of the leaf node of each sample
 *     timeDeltas          the microseconds from the previous sample, or from the start, to each sample
 *     startTime, endTime  microseconds on a clock that says nothing about the date
 *
 * V8 samples its thread by the wall clock. All samples make up `wall`, and those that are not idle make up `cpu`. */
#include "decoders/text/cpuprofile.h"

#include <inttypes.h>
#include <math.h>

#include "core/json_reader.h"
#include "core/scanner.h"
#include "core/text.h"
#include "decoders/text/builder.h"

/* V8 itself records at most 255 frames. */
#define MAX_DEPTH 1024
/* A double holds every whole number up to this, and this many microseconds fit in 63 bits as nanoseconds. */
#define NUMBER_LIMIT 9e15
#define NS_PER_US 1000

struct profile_node {
    int64_t id;
    bool is_defined;     /* Otherwise the id has only been referred to so far. */
    bool is_idle;        /* The node is V8's "(idle)". */
    uint32_t frame;      /* It is 0 for V8's "(root)", which is not a function. */
    uint32_t parent;     /* It is the parent's index plus one, or 0 if there is none. */
    struct amount spent; /* The node's own samples, and their nanoseconds. */
};

struct reader {
    struct json_reader json;
    const struct member *member; /* This one is being read. */
    struct call_tree *tree;
    struct arena scratch;
    TABLE(struct profile_node) nodes;
    id_array samples; /* Each is an index into `nodes`. */
    ARRAY(int64_t) deltas_ns;
    int64_t start_ns, end_ns;
    bool has_samples;
};

/* Values */

/* Yields the index of the node whose id is `value`. The node need not be defined yet. */
static bool find_node(struct reader *reader, const json_t *value, uint32_t *index, struct error *err)
{
    double number = json_number_value(value);

    if (!json_is_number(value) || fabs(number) > NUMBER_LIMIT || number != floor(number))
        return error_set(err, ERROR_INPUT, "a node's id must be a whole number");
    int64_t id = (int64_t)number;
    *index = table_intern(&reader->scratch, &reader->nodes, &id);
    return *index != NO_ID || arena_error(&reader->scratch, err);
}

static bool parse_time(const json_t *value, int64_t *time_ns, struct error *err)
{
    double time_us = json_number_value(value);

    if (!json_is_number(value) || fabs(time_us) > NUMBER_LIMIT)
        return error_set(err, ERROR_INPUT, "a time must be a number of microseconds");
    /* A double could not hold the product exactly. */
    *time_ns = (int64_t)time_us * NS_PER_US + (int64_t)((time_us - trunc(time_us)) * NS_PER_US);
    return true;
}

static struct bytes text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));

    return bytes_of(text ? text : "");
}

/* V8 gives the line on which a function starts, counted from 0. Functions with no name are told apart by that line,
 * or reports would add them all up. */
static uint32_t add_frame(struct reader *reader, const json_t *call_frame)
{
    struct string_table *strings = &reader->tree->strings;
    struct bytes name = text_of(call_frame, "functionName"), url = text_of(call_frame, "url");
    const json_t *line_value = json_object_get(call_frame, "lineNumber");
    double line = json_is_number(line_value) ? json_number_value(line_value) + 1 : 0;
    char anonymous[320] = "(anonymous)";

    scan_literal(&url, "file://");
    struct frame frame = {.file = string_table_intern(strings, url)};
    frame.line = frame.start_line = line > 0 && line <= INT32_MAX ? (int32_t)line : 0;
    if (!name.size && url.size)
        snprintf(anonymous, sizeof anonymous, "(anonymous %.255s:%" PRId32 ")",
                 text_base_name(string_table_get(strings, frame.file)), frame.line);
    frame.name = string_table_intern(strings, name.size ? name : bytes_of(anonymous));
    return call_tree_frame(reader->tree, &frame);
}

static bool set_parent(struct reader *reader, uint32_t child, uint32_t parent, struct error *err)
{
    struct profile_node *node = &reader->nodes.items[child];

    if (node->parent && node->parent != parent + 1)
        return error_set(err, ERROR_INPUT, "node %" PRId64 " has two parents", node->id);
    node->parent = parent + 1;
    return true;
}

static bool read_node(struct reader *reader, const json_t *value, struct error *err)
{
    const json_t *call_frame = json_object_get(value, "callFrame"), *parent = json_object_get(value, "parent");
    const json_t *children = json_object_get(value, "children");
    uint32_t index, other;

    if (!json_is_object(call_frame))
        return error_set(err, ERROR_INPUT, "a node has no callFrame");
    if (!find_node(reader, json_object_get(value, "id"), &index, err))
        return false;
    struct profile_node *node = &reader->nodes.items[index];
    if (node->is_defined)
        return error_set(err, ERROR_INPUT, "node %" PRId64 " is defined twice", node->id);
    struct bytes name = text_of(call_frame, "functionName");
    node->is_defined = true;
    node->is_idle = bytes_equal(name, bytes_of("(idle)"));
    node->frame = bytes_equal(name, bytes_of("(root)")) ? 0 : add_frame(reader, call_frame);

    for (size_t i = 0; i < json_array_size(children); i++)
        if (!find_node(reader, json_array_get(children, i), &other, err) || !set_parent(reader, other, index, err))
            return false;
    return !json_is_number(parent) || (find_node(reader, parent, &other, err) && set_parent(reader, index, other, err));
}

static bool read_sample(struct reader *reader, const json_t *value, struct error *err)
{
    uint32_t index;

    if (!find_node(reader, value, &index, err))
        return false;
    array_add(&reader->scratch, &reader->samples, index);
    return true;
}

static bool read_delta(struct reader *reader, const json_t *value, struct error *err)
{
    int64_t delta_ns;

    if (!parse_time(value, &delta_ns, err))
        return false;
    array_add(&reader->scratch, &reader->deltas_ns, delta_ns);
    return true;
}

static bool read_start(struct reader *reader, const json_t *value, struct error *err)
{
    return parse_time(value, &reader->start_ns, err);
}

static bool read_end(struct reader *reader, const json_t *value, struct error *err)
{
    return parse_time(value, &reader->end_ns, err);
}

/* The document */

typedef bool value_reader(struct reader *reader, const json_t *value, struct error *err);

static const struct member {
    const char *key;
    bool is_array;
    value_reader *read; /* It gets each item of an array. */
} members[] = {
    {"nodes", true, read_node},       {"samples", true, read_sample}, {"timeDeltas", true, read_delta},
    {"startTime", false, read_start}, {"endTime", false, read_end},
};

/* Returns NULL for a member that is of no use here. */
static const struct member *find_member(struct bytes key)
{
    for (size_t i = 0; i < COUNT_OF(members); i++)
        if (bytes_equal(key, bytes_of(members[i].key)))
            return &members[i];
    return NULL;
}

bool cpuprofile_sniff(const struct format_probe *probe)
{
    struct bytes text = probe->text;

    return scan_literal(&text, "{") && scan_literal(&text, "\"") && find_member(scan_until(&text, '"'));
}

static bool read_value(void *context, struct bytes key, struct error *err)
{
    struct reader *reader = context;
    json_t *value = json_read_value(&reader->json, err);
    bool ok = value && reader->member->read(reader, value, err) && arena_check(&reader->scratch, err) &&
              arena_check(reader->tree->arena, err);

    json_decref(value);
    return ok;
}

static bool read_member(void *context, struct bytes key, struct error *err)
{
    struct reader *reader = context;
    const struct member *member = reader->member = find_member(key);

    if (!member)
        return json_skip_value(&reader->json, err);
    reader->has_samples |= member->read == read_sample;
    return member->is_array ? json_read_array(&reader->json, read_value, reader, err) : read_value(reader, key, err);
}

static bool read_document(struct reader *reader, struct error *err)
{
    bool ok = json_read_object(&reader->json, read_member, reader, err) &&
              (scan_end(&reader->json.rest) || error_set(err, ERROR_INPUT, "more text follows the profile"));

    return ok || error_wrap(err, "offset %zu", json_reader_offset(&reader->json));
}

/* Samples */

/* V8 records a few samples out of order, so a delta can be negative. A sample stands for the time by which it is later
 * than all before it. No weight is then negative, and together they are the time up to the latest sample. */
static bool weigh_samples(struct reader *reader, struct error *err)
{
    int64_t time_ns = 0, latest_ns = 0;

    if (!reader->has_samples)
        return error_set(err, ERROR_INPUT, "it has no \"samples\"");
    if (reader->samples.count != reader->deltas_ns.count)
        return error_set(err, ERROR_INPUT, "it has %zu samples, but %zu timeDeltas", reader->samples.count,
                         reader->deltas_ns.count);
    for (size_t i = 0; i < reader->samples.count; i++) {
        if (__builtin_add_overflow(time_ns, reader->deltas_ns.items[i], &time_ns))
            return error_set(err, ERROR_INPUT, "its timeDeltas add up to more than 63 bits can hold");
        int64_t weight_ns = time_ns > latest_ns ? time_ns - latest_ns : 0;
        amount_add(&reader->nodes.items[reader->samples.items[i]].spent, (struct amount){weight_ns, 1});
        latest_ns += weight_ns;
    }
    return true;
}

/* Finds the stack of a node in the profile's call tree. The limit on its depth also ends a loop of parents. */
static bool find_stack(struct reader *reader, const struct profile_node *leaf, size_t max_depth, uint32_t *stack,
                       struct error *err)
{
    uint32_t frames[MAX_DEPTH + 1];
    size_t depth = 0, steps = 0;

    for (const struct profile_node *node = leaf; node;
         node = node->parent ? &reader->nodes.items[node->parent - 1] : NULL) {
        if (!node->is_defined)
            return error_set(err, ERROR_INPUT, "node %" PRId64 " is used, but not defined", node->id);
        if (steps++ > MAX_DEPTH)
            return error_set(err, ERROR_LIMIT,
                             "node %" PRId64 " is more than %d calls deep, or its callers form a loop", leaf->id,
                             MAX_DEPTH);
        if (node->frame)
            frames[depth++] = node->frame;
    }
    *stack = call_tree_stack(reader->tree, frames, depth, max_depth, false);
    return true;
}

static bool add_samples(struct reader *reader, size_t max_depth, struct profile *profile, struct error *err)
{
    uint32_t cpu = builder_add_window(profile, EVENT_CPU, UNIT_NS, 0);
    uint32_t wall = builder_add_window(profile, EVENT_WALL, UNIT_NS, 0);

    for (size_t i = 0; i < reader->nodes.count && !profile->arena->failure; i++) {
        const struct profile_node *node = &reader->nodes.items[i];
        struct sample sample = {.window = wall, .count = node->spent.count, .value = node->spent.value};
        if (!sample.count)
            continue;
        if (!find_stack(reader, node, max_depth, &sample.node, err))
            return false;
        array_add(profile->arena, &profile->samples, sample);
        sample.window = cpu;
        if (!node->is_idle)
            array_add(profile->arena, &profile->samples, sample);
    }
    return profile_normalize(profile, err);
}

bool cpuprofile_read(struct bytes input, const struct decode_options *options, const struct origin *origin,
                     struct arena *arena, struct snapshot *snapshot, struct error *err)
{
    struct reader reader = {
        .json = json_reader_of(input, arena),
        .tree = &snapshot->profile.tree,
        .scratch = {.limit_bytes = arena->limit_bytes},
    };
    bool ok = builder_start(snapshot, arena, origin, err) && read_document(&reader, err) &&
              weigh_samples(&reader, err) && add_samples(&reader, options->max_stack_depth, &snapshot->profile, err);

    if (ok) {
        builder_set_duration(snapshot, add_saturating(reader.end_ns, -reader.start_ns));
        snapshot_warn(snapshot, "V8 samples by the wall clock, so its cpu includes any time for which the thread was "
                                "blocked in a call or waited for a processor");
    }
    arena_release(&reader.scratch);
    return ok || error_wrap(err, "V8 CPU profile");
}
