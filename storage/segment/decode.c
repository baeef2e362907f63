/* storage/segment/decode.c: the reverse of encode.c, which explains the coding.
 *
 * It decodes no more than the request needs: only the head for totals or if no window is selected, and only a small
 * part of the body if the digest or the overview can answer. Otherwise it decodes the call tree, and then the samples
 * of one window after another, until a part is full.
 *
 * A block with a valid checksum is still not trusted. Every id is checked, a bad one reads as 0 and sets `has_failed`,
 * and that is reported when the part has been read. */
#include "core/text.h"
#include "storage/segment/changes.h"
#include "storage/segment/function_totals.h"

#define SAMPLE_COLUMNS (COLUMNS_BEFORE(BODY_OVERVIEW_CLASSES) & ~COLUMNS_BEFORE(BODY_MAPPINGS))
#define FRAME_COLUMNS (COLUMNS_BEFORE(BODY_NODES) & ~COLUMNS_BEFORE(BODY_MAPPINGS))

/* This is the code of most nodes: one that has one child, and is the first callee that its caller ever had. */
#define USUAL_LINK (SHAPE_COUNT + SHAPE_LINK)

/* A node whose children have not all been read yet. */
struct open_node {
    uint32_t id;
    uint64_t children_left;
};

/* What the head says of a window of the block. Its series is NO_ID if the request leaves that out. */
struct stored_window {
    struct window window;
    bool is_selected;
};

struct decoder {
    struct segment_request request;
    struct profile *profile;
    struct arena scratch;
    struct column_reader head[HEAD_COLUMN_COUNT], body[BODY_COLUMN_COUNT];
    bool has_failed;
    /* These map the block's ids to the profile's. A series or window that is not selected maps to NO_ID. */
    id_array strings, series, windows, mappings, frames, stacks;
    id_array attributes;     /* This has the attributes that go with each of `stacks`, or is empty if there are none. */
    id_array *callees;       /* For each frame of the profile, this lists the frames that it has called so far. */
    uint32_t *first_callees; /* This repeats the first of each list, or is 0. */

    /* These serve to read the samples, which may take several calls. */
    ARRAY(struct stored_window) stored;
    size_t next_window, selected_count;
    sample_array samples;    /* These are the samples of the current window. */
    sample_array *snapshots; /* Each gauge of the profile has its latest snapshot here. */
};

static bool has_more(const struct decoder *decoder, const struct column_reader *column)
{
    return column_has_more(column) && !decoder->has_failed && !decoder->scratch.failure &&
           !decoder->profile->arena->failure;
}

static uint32_t look_up(struct decoder *decoder, const id_array *ids, uint64_t id)
{
    decoder->has_failed |= id >= ids->count;
    return id < ids->count ? ids->items[id] : 0;
}

static uint32_t take_id(struct decoder *decoder, struct column_reader *column, const id_array *ids)
{
    return look_up(decoder, ids, column_take(column));
}

/* The head and the body each have their own strings, so this replaces the map. A body has no string twice, and has
 * thousands, so with `is_body` they stay where they are. The column must then be in the profile's arena. */
static void decode_strings(struct decoder *decoder, struct column_reader *column, bool is_body)
{
    struct string_table *table = &decoder->profile->tree.strings;

    decoder->strings.count = 0;
    array_add(&decoder->scratch, &decoder->strings, 0);
    while (has_more(decoder, column)) {
        struct bytes text = {column->next, strnlen((const char *)column->next, column_size(column))};
        bool has_nul = text.size < column_size(column); /* A damaged column may lack it. */
        uint32_t id = is_body && has_nul && text.size && text_is_valid(text) ? string_table_append(table, text)
                                                                             : string_table_intern(table, text);
        array_add(&decoder->scratch, &decoder->strings, id);
        column->next += text.size + has_nul;
    }
}

static void decode_series(struct decoder *decoder)
{
    for (struct column_reader *column = &decoder->head[HEAD_SERIES]; has_more(decoder, column);) {
        struct series series;
        uint32_t *texts[] = {&series.service, &series.instance, &series.labels, &series.event, &series.unit};
        for (size_t i = 0; i < COUNT_OF(texts); i++)
            *texts[i] = take_id(decoder, column, &decoder->strings);
        uint64_t kind_and_counts = column_take(column);
        series.kind = (uint16_t)(kind_and_counts / 2 % KIND_COUNT);
        series.has_counts = kind_and_counts % 2;
        bool is_taken = request_takes_series(&decoder->request, decoder->profile, &series);
        array_add(&decoder->scratch, &decoder->series,
                  is_taken ? profile_intern_series(decoder->profile, &series) : NO_ID);
    }
}

/* Reads a difference, and adds it to `from_ms`, or subtracts it if `sign` is -1. */
static int64_t take_time(struct decoder *decoder, int64_t from_ms, int sign)
{
    int128_t time_ms = from_ms + (int128_t)sign * (int64_t)column_take_signed(&decoder->head[HEAD_WINDOWS]);

    decoder->has_failed |= time_ms < TIME_MIN_MS || time_ms > TIME_MAX_MS;
    return decoder->has_failed ? 0 : (int64_t)time_ms;
}

/* Adds the selected windows to the profile, each with one sample that has its totals. */
static void decode_windows(struct decoder *decoder)
{
    struct column_reader *column = &decoder->head[HEAD_WINDOWS];
    const struct segment_request *request = &decoder->request;
    struct window window = {.is_thinned = column_has_more(&decoder->head[HEAD_PAUSES])};

    while (has_more(decoder, column)) {
        uint64_t series_and_idle = column_take(column);
        window.series = look_up(decoder, &decoder->series, series_and_idle / 2);
        window.idle = series_and_idle % 2;
        window.end_ms = take_time(decoder, window.end_ms, 1);
        window.start_ms = take_time(decoder, window.end_ms, -1);
        window.observed_start_ms = take_time(decoder, window.start_ms, 1);
        window.observed_end_ms = take_time(decoder, window.end_ms, 1);
        window.period_ns = (int64_t)column_take_signed(column);
        window.paused_ms = window.is_thinned ? (uint32_t)column_take(&decoder->head[HEAD_PAUSES]) : 0;

        struct sample total = {.window = NO_ID, .count = (int64_t)column_take_signed(&decoder->head[HEAD_TOTALS])};
        total.value = (int64_t)column_take_signed(&decoder->head[HEAD_TOTALS]);
        if (decoder->windows.count >= request->first_window && request_takes_window(request, &window))
            total.window = profile_add_window(decoder->profile, &window);
        array_add(&decoder->scratch, &decoder->windows, total.window);
        if (request->depth != READ_TOTALS)
            array_add(&decoder->scratch, &decoder->stored, (struct stored_window){window, total.window != NO_ID});
        if (total.window != NO_ID)
            array_add(decoder->profile->arena, &decoder->profile->samples, total);
    }
}

static void decode_mappings(struct decoder *decoder)
{
    array_add(&decoder->scratch, &decoder->mappings, 0);
    for (struct column_reader *column = &decoder->body[BODY_MAPPINGS]; has_more(decoder, column);) {
        struct mapping mapping = {.start = column_take(column)};
        mapping.limit = mapping.start + column_take(column);
        mapping.file_offset = column_take(column);
        mapping.process = column_take(column);
        mapping.file = take_id(decoder, column, &decoder->strings);
        mapping.build_id = take_id(decoder, column, &decoder->strings);
        array_add(&decoder->scratch, &decoder->mappings, call_tree_mapping(&decoder->profile->tree, &mapping));
    }
}

/* A block has no duplicate frames or nodes, so they are appended without the tree's index. That is why the tree cannot
 * be added to afterwards. */
static void decode_frames(struct decoder *decoder)
{
    struct column_reader *texts = &decoder->body[BODY_FRAME_TEXTS], *lines = &decoder->body[BODY_FRAME_LINES];
    struct call_tree *tree = &decoder->profile->tree;
    uint64_t name = 0, file = 0;
    struct frame frame = {0};

    tree->is_read_only = true;
    array_add(&decoder->scratch, &decoder->frames, 0);
    while (has_more(decoder, texts)) {
        frame.name = look_up(decoder, &decoder->strings, name += column_take_signed(texts));
        frame.file = look_up(decoder, &decoder->strings, file += column_take_signed(texts));
        frame.mapping = take_id(decoder, texts, &decoder->mappings);
        frame.flags = (uint32_t)column_take(texts);
        frame.address += column_take_signed(&decoder->body[BODY_FRAME_ADDRESSES]);
        frame.start_line = (int32_t)((uint32_t)frame.start_line + (uint32_t)column_take_signed(lines));
        frame.line = (int32_t)((uint32_t)frame.line + (uint32_t)column_take_signed(lines));
        array_add(&decoder->scratch, &decoder->frames, (uint32_t)tree->frames.count);
        array_add(tree->arena, &tree->frames, frame);
    }
}

/* Returns the frame of a node. A `call` of 0 introduces a new callee, and others number the known ones from 1. */
static uint32_t take_callee(struct decoder *decoder, uint32_t caller, uint64_t call)
{
    if (call)
        return look_up(decoder, &decoder->callees[caller], call - 1);

    uint32_t callee = take_id(decoder, &decoder->body[BODY_NEW_CALLS], &decoder->frames);
    if (!decoder->callees[caller].count)
        decoder->first_callees[caller] = callee;
    array_add(&decoder->scratch, &decoder->callees[caller], callee);
    return callee;
}

/* Adds the usual links that come next below the latest node, which has one child. This is the hottest loop of a report
 * on sealed hours. Returns the last node. */
static uint32_t decode_usual_links(struct decoder *decoder)
{
    struct column_reader *column = &decoder->body[BODY_NODES];
    struct node *nodes = decoder->profile->tree.nodes.items;
    const uint32_t *first_callees = decoder->first_callees;
    const uint8_t *next = column->next, *end = column->end;
    uint32_t id = (uint32_t)decoder->profile->tree.nodes.count - 1, frame = nodes[id].frame;

    for (; next < end && *next == USUAL_LINK && (frame = first_callees[frame]); next++, id++)
        nodes[id + 1] = (struct node){id, frame};
    column->next = next;
    decoder->profile->tree.nodes.count = id + 1;
    return id;
}

/* The nodes are in preorder, so a node's parent is the latest one that still lacks children, which is the last of
 * `path`. The first entry is the root, which is node 0. */
static void decode_nodes(struct decoder *decoder)
{
    struct call_tree *tree = &decoder->profile->tree;
    struct column_reader *column = &decoder->body[BODY_NODES];
    ARRAY(struct open_node) path = {0};

    decoder->callees = arena_array(&decoder->scratch, tree->frames.count, sizeof *decoder->callees);
    decoder->first_callees = arena_array(&decoder->scratch, tree->frames.count, sizeof *decoder->first_callees);
    /* A node takes at least one byte, so the column's size bounds their number. */
    if (!decoder->callees || !decoder->first_callees || !array_reserve(tree->arena, &tree->nodes, column_size(column)))
        return;
    array_add(&decoder->scratch, &decoder->stacks, 0);
    do {
        uint64_t code = column_take(column), shape = code % SHAPE_COUNT;
        /* This is twice the number of children, plus 1 if the node has samples. */
        uint64_t fork = shape == SHAPE_FORK ? column_take(&decoder->body[BODY_FORKS]) : shape == SHAPE_LINK ? 2 : 1;
        uint32_t id = 0;
        if (path.count) {
            uint32_t parent = path.items[path.count - 1].id;
            path.count -= --path.items[path.count - 1].children_left == 0;
            id = (uint32_t)tree->nodes.count++;
            tree->nodes.items[id] =
                (struct node){parent, take_callee(decoder, tree->nodes.items[parent].frame, code / SHAPE_COUNT)};
        }
        if (fork % 2)
            array_add(&decoder->scratch, &decoder->stacks, id);
        if (fork / 2 == 1)
            id = decode_usual_links(decoder);
        if (fork / 2)
            array_add(&decoder->scratch, &path, (struct open_node){id, fork / 2});
    } while (path.count && has_more(decoder, column));
    decoder->has_failed |= path.count > 0;
}

/* If samples have attributes, they refer to pairs of a stack and attributes. Those then take the place of the stacks.
 */
static void decode_variants(struct decoder *decoder)
{
    struct column_reader *column = &decoder->body[BODY_ATTRIBUTES];
    id_array nodes = {0};
    uint64_t stack = 0;

    if (!column_has_more(column))
        return;
    array_add(&decoder->scratch, &nodes, 0);
    array_add(&decoder->scratch, &decoder->attributes, 0);
    while (has_more(decoder, column)) {
        uint32_t node = look_up(decoder, &decoder->stacks, stack += column_take(column));
        uint32_t attributes = take_id(decoder, column, &decoder->strings);
        array_add(&decoder->scratch, &nodes, node);
        array_add(&decoder->scratch, &decoder->attributes, attributes);
    }
    decoder->stacks = nodes;
}

/* Adds `count` samples of one thread to those of the current window. */
static void decode_group(struct decoder *decoder, uint64_t count, bool are_changes)
{
    struct column_reader *body = decoder->body, *stacks = &body[are_changes ? BODY_CHANGED_STACKS : BODY_STACKS];
    struct sample sample = {.thread = take_id(decoder, &body[BODY_GROUPS], &decoder->strings)};
    uint64_t factor = column_take(&body[BODY_GROUPS]), stack = 0;

    for (; count && has_more(decoder, stacks); count--) {
        sample.node = look_up(decoder, &decoder->stacks, stack += column_take(stacks));
        if (decoder->attributes.count)
            sample.attributes = look_up(decoder, &decoder->attributes, stack);
        sample.count =
            (int64_t)(are_changes ? column_take_signed(&body[BODY_CHANGED_COUNTS]) : column_take(&body[BODY_COUNTS]));
        if (factor)
            sample.value = (int64_t)((uint64_t)sample.count * factor);
        else
            sample.value = (int64_t)(are_changes ? column_take_signed(&body[BODY_CHANGED_VALUES])
                                                 : column_take(&body[BODY_VALUES]));
        decoder->has_failed |= !sample.node;
        array_add(&decoder->scratch, &decoder->samples, sample);
    }
    decoder->has_failed |= count > 0;
}

/* Reads the next window's samples, and returns them. A gauge's snapshot is kept, as the next may be changes to it. */
static const sample_array *decode_samples(struct decoder *decoder, const struct window *window)
{
    struct column_reader *changed = &decoder->body[BODY_CHANGED_WINDOWS];
    bool has_changes = column_has_more(changed) && column_take(changed);

    decoder->samples.count = 0;
    for (uint64_t count; !decoder->has_failed && (count = column_take(&decoder->body[BODY_GROUPS]));)
        decode_group(decoder, count, has_changes);
    if (window->series == NO_ID || decoder->profile->series.items[window->series].kind != KIND_GAUGE)
        return &decoder->samples;

    sample_array *snapshot = &decoder->snapshots[window->series];
    if (!has_changes)
        snapshot->count = 0;
    samples_sort(decoder->samples.items, decoder->samples.count);
    changes_apply(snapshot, &decoder->samples, &decoder->scratch);
    return snapshot;
}

static bool check(const struct decoder *decoder, const struct column_reader *columns, size_t count, struct error *err)
{
    bool has_failed = decoder->has_failed;

    for (size_t i = 0; i < count; i++)
        has_failed |= columns[i].failed;
    return arena_check(&decoder->scratch, err) && arena_check(decoder->profile->arena, err) &&
           (!has_failed || error_set(err, ERROR_DAMAGE, "its columns contradict each other"));
}

/* Replaces the profile's windows and samples with those of the next part. */
static bool decode_part(struct decoder *decoder, struct error *err)
{
    struct profile *profile = decoder->profile;

    profile->windows.count = profile->samples.count = 0;
    while (decoder->selected_count && !decoder->has_failed && !decoder->scratch.failure && !profile->arena->failure) {
        const struct stored_window *stored = &decoder->stored.items[decoder->next_window];
        if (request_part_is_full(&decoder->request, profile, &stored->window))
            break;
        const sample_array *samples = decode_samples(decoder, &stored->window);
        decoder->next_window++;
        if (!stored->is_selected)
            continue;
        decoder->selected_count--;
        uint32_t window = profile_add_window(profile, &stored->window);
        if (!array_reserve(profile->arena, &profile->samples, samples->count))
            break;
        for (size_t i = 0; i < samples->count; i++) {
            profile->samples.items[profile->samples.count] = samples->items[i];
            profile->samples.items[profile->samples.count++].window = window;
        }
    }
    return check(decoder, decoder->body, BODY_COLUMN_COUNT, err);
}

static bool decode_head(struct decoder *decoder, struct bytes head, struct error *err)
{
    if (!columns_check(head, (struct bytes){0}, err) ||
        !columns_unpack(head, COLUMNS_BEFORE(HEAD_COLUMN_COUNT), &decoder->scratch, decoder->head, err))
        return false;
    decode_strings(decoder, &decoder->head[HEAD_STRINGS], false);
    decode_series(decoder);
    decode_windows(decoder);
    return check(decoder, decoder->head, HEAD_COLUMN_COUNT, err);
}

/* Unpacks the columns `wanted` of a body, and decodes its tree. That has only frames if the nodes are not wanted. */
static bool decode_tree(struct decoder *decoder, struct bytes packed, uint32_t wanted, struct error *err)
{
    if (!columns_unpack(packed, wanted, &decoder->scratch, decoder->body, err))
        return false;
    decode_mappings(decoder);
    decode_frames(decoder);
    if (wanted & COLUMN_BIT(BODY_NODES) && !decoder->profile->arena->failure) {
        decode_nodes(decoder);
        decode_variants(decoder);
    }
    return check(decoder, decoder->body, BODY_COLUMN_COUNT, err);
}

/* Whether the sums over the classes that `column` starts with can stand in for the selected samples. */
static bool can_use_sums(struct decoder *decoder, struct column_reader column)
{
    struct consumer *consumer = decoder->request.consumer;
    const uint8_t *classes = classes_of_selection(column, &decoder->windows, decoder->profile, &decoder->scratch);

    return classes &&
           (!consumer || !consumer->accepts_sums || consumer->accepts_sums(consumer, decoder->profile, classes));
}

/* The overview is a body of its own but for the strings, in which each class takes the place of a window. */
static bool decode_overview(struct decoder *decoder, struct block block, struct error *err)
{
    struct column_reader *body = decoder->body;
    struct profile *profile = decoder->profile;
    struct class_selection classes = classes_read(&body[BODY_OVERVIEW_CLASSES], &decoder->windows, profile);

    if (!columns_unpack(block.body, COLUMN_BIT(BODY_OVERVIEW), &decoder->scratch, body, err))
        return false;

    struct bytes packed = {body[BODY_OVERVIEW].next, column_size(&body[BODY_OVERVIEW])};
    if (!columns_check(packed, (struct bytes){0}, err) || !decode_tree(decoder, packed, SAMPLE_COLUMNS, err))
        return false;
    for (size_t number = 1; number <= MAX_CLASSES && has_more(decoder, &body[BODY_GROUPS]); number++) {
        const sample_array *samples = decode_samples(decoder, &(struct window){NO_ID});
        for (size_t i = 0; classes.examples[number] != NO_ID && i < samples->count; i++) {
            struct sample sample = samples->items[i];
            sample.window = classes.examples[number];
            array_add(profile->arena, &profile->overview, sample);
        }
    }
    return check(decoder, body, BODY_COLUMN_COUNT, err);
}

static bool decode_body(struct decoder *decoder, struct block block, struct error *err)
{
    struct column_reader *body = decoder->body;
    struct profile *profile = decoder->profile;
    enum read_depth depth = decoder->request.depth;

    if (!columns_check(block.body, block.head, err) ||
        !columns_unpack(block.body, COLUMN_BIT(BODY_STRINGS), profile->arena, body, err))
        return false;
    decode_strings(decoder, &body[BODY_STRINGS], true);
    if (depth == READ_FRAMES)
        return decode_tree(decoder, block.body, FRAME_COLUMNS, err);
    if (depth != READ_SAMPLES &&
        !columns_unpack(block.body, COLUMN_BIT(BODY_DIGEST) | COLUMN_BIT(BODY_OVERVIEW_CLASSES), &decoder->scratch,
                        body, err))
        return false;
    if (depth != READ_SAMPLES && (depth == READ_FUNCTIONS || can_use_sums(decoder, body[BODY_OVERVIEW_CLASSES])) &&
        can_use_sums(decoder, body[BODY_DIGEST])) {
        function_totals_decode(&body[BODY_DIGEST], &decoder->windows, &decoder->strings, profile);
        return depth == READ_OVERVIEW ? decode_overview(decoder, block, err)
                                      : check(decoder, body, BODY_COLUMN_COUNT, err);
    }
    profile->depth = READ_SAMPLES;
    if (!decode_tree(decoder, block.body, SAMPLE_COLUMNS, err))
        return false;
    if (column_has_more(&body[BODY_CUT_TOTALS])) {
        function_totals_decode(&body[BODY_CUT_TOTALS], &decoder->windows, &decoder->strings, profile);
        decoder->request.part_samples = 0; /* The totals are for all the windows together. */
    }
    decoder->selected_count = profile->windows.count;
    decoder->snapshots = arena_array(&decoder->scratch, profile->series.count, sizeof *decoder->snapshots);
    return decode_part(decoder, err);
}

bool block_read(struct block_reader *reader, struct block_source source, const struct segment_request *request,
                struct profile *profile, struct error *err)
{
    struct decoder *decoder = reader->decoder = arena_array(profile->arena, 1, sizeof *decoder);

    if (!decoder)
        return arena_error(profile->arena, err);
    *decoder = (struct decoder){*request, profile, .scratch.limit_bytes = profile->arena->limit_bytes};
    profile->depth = request->depth;
    bool ok = request->depth == READ_FRAMES || decode_head(decoder, source.block.head, err);
    if (ok && (request->depth == READ_FRAMES || (request->depth != READ_TOTALS && profile->windows.count > 0))) {
        if (source.fetch_body)
            source.block.body = source.fetch_body(source.context);
        ok = decode_body(decoder, source.block, err);
    }
    if (!ok || !decoder->selected_count)
        block_reader_close(reader);
    return ok;
}

bool block_read_more(struct block_reader *reader, struct error *err)
{
    bool ok = decode_part(reader->decoder, err);

    if (!ok || !reader->decoder->selected_count)
        block_reader_close(reader);
    return ok;
}

void block_reader_close(struct block_reader *reader)
{
    if (reader->decoder)
        arena_release(&reader->decoder->scratch);
    reader->decoder = NULL;
}

bool block_decode(const struct block *block, const struct segment_request *request, struct arena *arena,
                  struct profile *profile, struct error *err)
{
    struct block_reader reader = {0};
    bool ok = profile_init(profile, arena, NULL, err) &&
              block_read(&reader, (struct block_source){*block}, request, profile, err);

    block_reader_close(&reader);
    return ok;
}

bool block_check(const struct block *block, struct error *err)
{
    return columns_check(block->head, (struct bytes){0}, err) && columns_check(block->body, block->head, err);
}
