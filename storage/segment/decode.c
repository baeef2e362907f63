/* storage/segment/decode.c: the reverse of encode.c, which explains the coding.
 *
 * It decodes no more than the request needs: only the head for totals or if no window is selected, and only the first
 * two columns of the body if the digest can answer. A block with a valid checksum is still not trusted. Every id is
 * checked, a bad one reads as 0 and sets `has_failed`, and that is reported when the part has been read. */
#include "storage/segment/function_totals.h"

/* A node whose children have not all been read yet. */
struct open_node {
    uint32_t id;
    uint64_t children_left;
};

struct decoder {
    const struct segment_request *request;
    struct profile *profile;
    struct arena scratch;
    struct column_reader head[HEAD_COLUMN_COUNT], body[BODY_COLUMN_COUNT];
    bool has_failed;
    /* These map the block's ids to the profile's. A series or window that is not selected maps to NO_ID. */
    id_array strings, series, windows, mappings, frames, stacks;
    id_array *callees; /* For each frame of the profile, this lists the frames that it has called so far. */
};

static bool has_more(const struct decoder *decoder, const struct column_reader *column)
{
    return column->next < column->end && !decoder->has_failed && !decoder->scratch.failure &&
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

/* The head and the body each have their own strings, so this replaces the map. */
static void decode_strings(struct decoder *decoder, struct column_reader *column)
{
    decoder->strings.count = 0;
    array_add(&decoder->scratch, &decoder->strings, 0);
    while (has_more(decoder, column)) {
        struct bytes text = {column->next, strnlen((const char *)column->next, (size_t)(column->end - column->next))};
        array_add(&decoder->scratch, &decoder->strings, string_table_intern(&decoder->profile->tree.strings, text));
        /* Skip the NUL too, unless a damaged column lacks it. */
        column->next += text.size + (column->next + text.size < column->end);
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
        bool is_taken = request_takes_series(decoder->request, decoder->profile, &series);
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

/* Unless samples are requested, each selected window also gets one sample with its totals. */
static void decode_windows(struct decoder *decoder)
{
    struct column_reader *column = &decoder->head[HEAD_WINDOWS];
    struct time_range range = decoder->request->range;
    struct window window = {0};

    while (has_more(decoder, column)) {
        uint64_t series_and_idle = column_take(column);
        window.series = look_up(decoder, &decoder->series, series_and_idle / 2);
        window.idle = series_and_idle % 2;
        window.end_ms = take_time(decoder, window.end_ms, 1);
        window.start_ms = take_time(decoder, window.end_ms, -1);
        window.observed_start_ms = take_time(decoder, window.start_ms, 1);
        window.observed_end_ms = take_time(decoder, window.end_ms, 1);
        window.period_ns = (int64_t)column_take_signed(column);

        struct sample total = {.window = NO_ID, .count = (int64_t)column_take_signed(&decoder->head[HEAD_TOTALS])};
        total.value = (int64_t)column_take_signed(&decoder->head[HEAD_TOTALS]);
        if (window.end_ms > range.from_ms && window.end_ms <= range.to_ms)
            total.window = profile_add_window(decoder->profile, &window);
        array_add(&decoder->scratch, &decoder->windows, total.window);
        if (total.window != NO_ID && decoder->request->depth != READ_SAMPLES)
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
    array_add(&decoder->scratch, &decoder->callees[caller], callee);
    return callee;
}

/* The nodes are in preorder, so a node's parent is the latest one that still lacks children, which is the last of
 * `path`. The first entry is the root, which is node 0. */
static void decode_nodes(struct decoder *decoder)
{
    struct call_tree *tree = &decoder->profile->tree;
    struct column_reader *column = &decoder->body[BODY_NODES];
    ARRAY(struct open_node) path = {0};

    decoder->callees = arena_array(&decoder->scratch, tree->frames.count, sizeof *decoder->callees);
    /* A node takes at least one byte, so the column's size bounds their number. */
    if (!decoder->callees || !array_reserve(tree->arena, &tree->nodes, (size_t)(column->end - column->next)))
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
        if (fork / 2)
            array_add(&decoder->scratch, &path, (struct open_node){id, fork / 2});
    } while (path.count && has_more(decoder, column));
    decoder->has_failed |= path.count > 0;
}

/* Reads `count` samples of one thread. Those of a window that is not selected are read and discarded. */
static void decode_group(struct decoder *decoder, uint32_t window, uint64_t count)
{
    struct column_reader *body = decoder->body;
    struct sample sample = {window, take_id(decoder, &body[BODY_GROUPS], &decoder->strings)};
    uint64_t factor = column_take(&body[BODY_GROUPS]), stack = 0;

    for (; count && has_more(decoder, &body[BODY_STACKS]); count--) {
        sample.node = look_up(decoder, &decoder->stacks, stack += column_take(&body[BODY_STACKS]));
        sample.count = (int64_t)column_take(&body[BODY_COUNTS]);
        sample.value = (int64_t)(factor ? (uint64_t)sample.count * factor : column_take(&body[BODY_VALUES]));
        decoder->has_failed |= !sample.node;
        if (window != NO_ID)
            array_add(decoder->profile->arena, &decoder->profile->samples, sample);
    }
    decoder->has_failed |= count > 0;
}

static bool check(const struct decoder *decoder, const struct column_reader *columns, size_t count, struct error *err)
{
    bool has_failed = decoder->has_failed;

    for (size_t i = 0; i < count; i++)
        has_failed |= columns[i].failed;
    return arena_check(&decoder->scratch, err) && arena_check(decoder->profile->arena, err) &&
           (!has_failed || error_set(err, ERROR_DAMAGE, "its columns contradict each other"));
}

static bool decode_head(struct decoder *decoder, struct bytes head, struct error *err)
{
    if (!columns_check(head, (struct bytes){0}, err))
        return false;
    struct bytes rest = columns_of(head);
    if (!columns_unpack(&rest, &decoder->scratch, decoder->head, HEAD_COLUMN_COUNT, err))
        return false;
    decode_strings(decoder, &decoder->head[HEAD_STRINGS]);
    decode_series(decoder);
    decode_windows(decoder);
    return check(decoder, decoder->head, HEAD_COLUMN_COUNT, err);
}

static bool decode_body(struct decoder *decoder, struct block block, struct error *err)
{
    struct column_reader *body = decoder->body;

    if (!columns_check(block.body, block.head, err))
        return false;
    struct bytes rest = columns_of(block.body);
    if (!columns_unpack(&rest, &decoder->scratch, body, BODY_MAPPINGS, err))
        return false;
    decode_strings(decoder, &body[BODY_STRINGS]);
    if (decoder->request->depth == READ_FUNCTIONS &&
        digest_can_answer(body[BODY_DIGEST], &decoder->windows, decoder->profile)) {
        digest_decode(&body[BODY_DIGEST], &decoder->windows, &decoder->strings, decoder->profile);
        return check(decoder, body, BODY_COLUMN_COUNT, err);
    }
    decoder->profile->samples.count = 0; /* The real samples replace the totals. */
    if (!columns_unpack(&rest, &decoder->scratch, body + BODY_MAPPINGS, BODY_COLUMN_COUNT - BODY_MAPPINGS, err))
        return false;
    decode_mappings(decoder);
    decode_frames(decoder);
    if (decoder->request->depth != READ_FRAMES && !decoder->profile->arena->failure)
        decode_nodes(decoder);
    for (size_t i = 0; i < decoder->windows.count && !decoder->has_failed; i++)
        for (uint64_t count; !decoder->has_failed && (count = column_take(&decoder->body[BODY_GROUPS]));)
            decode_group(decoder, decoder->windows.items[i], count);
    return check(decoder, decoder->body, BODY_COLUMN_COUNT, err);
}

bool block_decode(struct bytes head, struct bytes (*fetch_body)(void *context), void *context,
                  const struct segment_request *request, struct profile *profile, struct error *err)
{
    struct decoder decoder = {request, profile, .scratch.limit_bytes = profile->arena->limit_bytes};
    bool ok = true, needs_body = true;

    if (request->depth != READ_FRAMES) {
        ok = decode_head(&decoder, head, err);
        needs_body = request->depth != READ_TOTALS && profile->windows.count > 0;
    }
    if (ok && needs_body)
        ok = decode_body(&decoder, (struct block){head, fetch_body(context)}, err);
    arena_release(&decoder.scratch);
    return ok;
}

bool block_check(const struct block *block, struct error *err)
{
    return columns_check(block->head, (struct bytes){0}, err) && columns_check(block->body, block->head, err);
}
