/* storage/extension/cursor.c: a scan lists the segments within its bounds, and holds a part of one in memory at a
 * time. Each sample of that profile is a row. For `profiles` and `metrics`, segments are read as totals, which gives
 * one sample for each window. In the tables with details, the samples that share a window, a thread and attributes
 * become several rows. The columns must agree with the views in storage/sql/. */
#include "storage/extension/cursor.h"

#include <time.h>
#include <xxhash.h>

#include "core/log.h"
#include "core/metrics.h"
#include "core/text.h"

/* A row's id is its segment's id, followed by this many bits for its index. No segment has that many rows. */
#define ROW_ID_BITS 32

static void end_scan(struct cursor *cursor)
{
    sqlite3_finalize(cursor->snapshot);
    segment_scan_end(&cursor->scan);
    arena_release(&cursor->part_arena);
    arena_release(&cursor->scan_arena);
    arena_release(&cursor->arena);
    *cursor = (struct cursor){cursor->base, cursor->db, cursor->table};
}

void cursor_release(struct cursor *cursor)
{
    end_scan(cursor);
    db_release_statements(&cursor->db);
}

static bool has_details(const struct cursor *cursor)
{
    return cursor->table >= TABLE_FUNCTIONS;
}

static struct bytes collapsed_string(struct cursor *cursor, uint32_t name)
{
    if (!cursor->collapsed[name].data)
        cursor->collapsed[name] = bytes_of(text_collapsed(&cursor->arena, profile_string(&cursor->profile, name)));
    return cursor->collapsed[name];
}

static bool window_matches(const struct cursor *cursor, size_t index)
{
    const struct profile *profile = &cursor->profile;
    const struct window *window = &profile->windows.items[index];
    const struct series *series = &profile->series.items[window->series];

    return !window->idle && (series->kind == KIND_METRIC) == (cursor->table == TABLE_METRICS) &&
           !series_is_settings(profile, series) && window_ends_in(window, cursor->bounds.range) &&
           (!cursor->bounds.event || strcmp(cursor->bounds.event, profile_string(profile, series->event)) == 0);
}

/* Skips the samples of windows that are idle, of another table, or outside the bounds. Returns false if the part has no
 * more samples. */
static bool skip_to_window(struct cursor *cursor)
{
    const struct profile *profile = &cursor->profile;

    while (cursor->row < profile->samples.count) {
        cursor->window = profile->samples.items[cursor->row].window;
        if (window_matches(cursor, cursor->window))
            return true;
        cursor->row = profile_window_end(profile, cursor->window, cursor->row);
    }
    return false;
}

static bool name_matches(struct cursor *cursor, uint32_t name, const char *wanted)
{
    return !wanted || strcmp((const char *)collapsed_string(cursor, name).data, wanted) == 0;
}

/* Returns false if none of the current details is left. */
static bool skip_to_detail(struct cursor *cursor)
{
    for (; cursor->detail < cursor->details.rows.count; cursor->detail++) {
        const struct detail_row *row = &cursor->details.rows.items[cursor->detail];
        if (name_matches(cursor, row->name, cursor->bounds.function) &&
            name_matches(cursor, row->caller, cursor->bounds.caller))
            return true;
    }
    return false;
}

/* Turns the next samples into details. Returns false if the part has no more. */
static bool take_samples(struct cursor *cursor)
{
    const sample_array *samples = &cursor->profile.samples;
    bool can_join = cursor->table != TABLE_FRAMES && !cursor->bounds.splits_stacks;

    cursor->row = cursor->row_end;
    if (!skip_to_window(cursor)) {
        cursor->row_end = cursor->row;
        return false;
    }

    const struct sample *first = &samples->items[cursor->row];
    for (cursor->row_end = cursor->row + 1; can_join && cursor->row_end < samples->count; cursor->row_end++) {
        const struct sample *next = &samples->items[cursor->row_end];
        if (next->window != first->window || next->thread != first->thread || next->attributes != first->attributes)
            break;
    }
    details_make(&cursor->details, cursor->row, cursor->row_end);
    return true;
}

/* Cut totals are for all the windows of their event, so they are rows only if all those are within the bounds. A
 * gauge's are not for any one snapshot. */
static bool totals_apply(struct cursor *cursor)
{
    const struct profile *profile = &cursor->profile;
    const struct series *own = profile_window_series(profile, cursor->window);

    cursor->has_one_series = true;
    for (size_t i = 0; i < profile->windows.count; i++) {
        const struct series *series = profile_window_series(profile, i);
        if (series->event != own->event || series->kind != own->kind || profile->windows.items[i].idle)
            continue;
        if (!window_matches(cursor, i))
            return false;
        cursor->has_one_series &= series == own;
    }
    return own->kind != KIND_GAUGE;
}

/* Turns the cut totals of the next class into details. Returns false if the part has no more. */
static bool take_totals(struct cursor *cursor)
{
    const struct profile *profile = &cursor->profile;
    const struct function_total *totals = profile->function_totals.items;

    if (cursor->table != TABLE_FUNCTIONS || cursor->bounds.splits_stacks ||
        cursor->next_total >= profile->function_totals.count)
        return false;
    cursor->is_at_totals = true;
    cursor->window = totals[cursor->next_total].window;
    cursor->details.rows.count = 0;
    for (bool applies = totals_apply(cursor);
         cursor->next_total < profile->function_totals.count && totals[cursor->next_total].window == cursor->window;
         cursor->next_total++)
        if (applies)
            array_add(&cursor->part_arena, &cursor->details.rows,
                      (struct detail_row){totals[cursor->next_total].name, .sums = totals[cursor->next_total].sums});
    return true;
}

/* Moves to the first matching row at or after the current one. Returns false if the part has none. */
static bool skip_to_match(struct cursor *cursor)
{
    if (!has_details(cursor))
        return skip_to_window(cursor);
    while (!skip_to_detail(cursor)) {
        if (cursor->part_arena.failure || (!take_samples(cursor) && !take_totals(cursor)))
            return false;
        cursor->detail = 0;
    }
    return true;
}

static void start_part(struct cursor *cursor)
{
    static const enum detail_kind kinds[TABLE_KIND_COUNT] = {
        [TABLE_FUNCTIONS] = DETAIL_FUNCTIONS, [TABLE_CALLS] = DETAIL_CALLS, [TABLE_FRAMES] = DETAIL_FRAMES};

    arena_release(&cursor->part_arena);
    cursor->details = (struct details){kinds[cursor->table], &cursor->profile, &cursor->part_arena};
    cursor->row = cursor->row_end = cursor->detail = cursor->next_total = 0;
    cursor->is_at_totals = false;
}

/* Handles a failure to read a segment, and returns whether it is damage. The segment then has no further rows. */
static bool skip_if_damaged(struct cursor *cursor, const struct error *err)
{
    segment_scan_end(&cursor->scan);
    cursor->profile.samples.count = cursor->profile.function_totals.count = 0;
    if (err->kind == ERROR_DAMAGE)
        log_warning("stackwell: %s; it is left out", err->message);
    return err->kind == ERROR_DAMAGE;
}

/* All of a segment is read, so that a row's index does not depend on the bounds. */
static bool load_segment(struct cursor *cursor, const struct segment_entry *segment, struct error *err)
{
    arena_release(&cursor->arena);
    start_part(cursor);
    cursor->earlier_rows = 0;
    cursor->path = (id_array){0};
    cursor->stack = (byte_array){0};
    cursor->segment_id = segment->id;
    cursor->request = *SEGMENT_IN_PARTS;
    cursor->request.depth = cursor->table == TABLE_SAMPLES || has_details(cursor) ? READ_SAMPLES : READ_TOTALS;
    cursor->scan = (struct segment_scan){&cursor->db, segment, &cursor->request, &cursor->profile};
    if (!segment_scan_start(&cursor->scan, &cursor->arena, err))
        return skip_if_damaged(cursor, err);
    /* A later part may add strings, but none that is the name of a frame. */
    cursor->collapsed = arena_array(&cursor->arena, cursor->profile.tree.strings.strings.count, sizeof(struct bytes));
    return arena_check(&cursor->arena, err);
}

static bool load_next_part(struct cursor *cursor, struct error *err)
{
    cursor->earlier_rows += cursor->profile.samples.count;
    start_part(cursor);
    return segment_scan_next(&cursor->scan, err) || skip_if_damaged(cursor, err);
}

/* Moves to the first matching row at or after the current one, or ends the scan. */
static bool find_row(struct cursor *cursor, struct error *err)
{
    while (!skip_to_match(cursor)) {
        if (!arena_check(&cursor->part_arena, err))
            return false;
        if (!cursor->scan.has_more && cursor->next_segment == cursor->segments.count) {
            end_scan(cursor);
            return true;
        }
        if (cursor->scan.has_more ? !load_next_part(cursor, err)
                                  : !load_segment(cursor, &cursor->segments.items[cursor->next_segment++], err))
            return false;
    }
    return true;
}

static const char *copy_bound(struct cursor *cursor, const char *text)
{
    return text ? arena_printf(&cursor->scan_arena, "%s", text) : NULL;
}

bool cursor_start(struct cursor *cursor, const struct cursor_bounds *bounds, struct error *err)
{
    struct database *db = &cursor->db;

    end_scan(cursor);
    if (sqlite3_prepare_v2(db->connection, "SELECT 1 FROM main.sqlite_schema", -1, &cursor->snapshot, NULL) !=
        SQLITE_OK)
        db_fail(db);
    db_step(db, cursor->snapshot);
    cursor->bounds = (struct cursor_bounds){bounds->range,
                                            NULL,
                                            copy_bound(cursor, bounds->event),
                                            copy_bound(cursor, bounds->function),
                                            copy_bound(cursor, bounds->caller),
                                            bounds->splits_stacks};
    cursor->segments = segments_list(db, bounds->range, bounds->service, &cursor->scan_arena);
    return db_check(db, err) && arena_check(&cursor->scan_arena, err) && find_row(cursor, err);
}

bool cursor_next(struct cursor *cursor, struct error *err)
{
    if (has_details(cursor))
        cursor->detail++;
    else
        cursor->row++;
    return find_row(cursor, err);
}

int64_t cursor_row_id(const struct cursor *cursor)
{
    int64_t id = cursor->segment_id << ROW_ID_BITS | (int64_t)(cursor->earlier_rows + cursor->row);

    if (!has_details(cursor))
        return id;

    /* What tells details apart does not fit in 64 bits, so their id is a hash of it. */
    const struct detail_row *row = &cursor->details.rows.items[cursor->detail];
    const uint32_t detail[] = {row->name, row->caller, row->depth, cursor->window};
    return (int64_t)XXH3_64bits_withSeed(detail, sizeof detail, (uint64_t)id);
}

static void result_text(sqlite3_context *context, struct bytes text)
{
    sqlite3_result_text(context, (const char *)text.data, (int)text.size, SQLITE_TRANSIENT);
}

static struct bytes collapsed_name(struct cursor *cursor, uint32_t node)
{
    return collapsed_string(cursor, call_tree_leaf(&cursor->profile.tree, node)->name);
}

/* A stack is its frames from the root to the leaf, separated by semicolons. */
static void result_stack(struct cursor *cursor, uint32_t node, sqlite3_context *context)
{
    cursor->path.count = cursor->stack.count = 0;
    for (; node; node = cursor->profile.tree.nodes.items[node].parent)
        array_add(&cursor->arena, &cursor->path, node);
    while (cursor->path.count) {
        struct bytes name = collapsed_name(cursor, cursor->path.items[--cursor->path.count]);
        byte_array_append(&cursor->arena, &cursor->stack, name.data, name.size);
        byte_array_append(&cursor->arena, &cursor->stack, ";", cursor->path.count > 0);
    }
    result_text(context, byte_array_view(&cursor->stack));
}

static void result_time_text(int64_t time_ms, sqlite3_context *context)
{
    time_t seconds = time_ms / SECOND_MS;
    struct tm parts;
    char text[32];

    if (gmtime_r(&seconds, &parts) && strftime(text, sizeof text, "%Y-%m-%d %H:%M:%S", &parts))
        result_text(context, bytes_of(text));
}

/* The result is NULL for a unit that is not a time. A product that overflows becomes a floating-point number, as in
 * SQL. */
static void result_value_ns(const char *unit, int64_t value, int64_t period_ns, sqlite3_context *context)
{
    int64_t factor = 0, product;

    if (strcmp(unit, UNIT_NS) == 0)
        factor = 1;
    else if (strcmp(unit, UNIT_SAMPLES) == 0)
        factor = period_ns;
    if (__builtin_mul_overflow(value, factor, &product))
        sqlite3_result_double(context, (double)value * (double)factor);
    else if (factor)
        sqlite3_result_int64(context, product);
}

static void result_detail(struct cursor *cursor, enum table_column column, sqlite3_context *context)
{
    const struct call_tree *tree = &cursor->profile.tree;
    const struct detail_row *row = &cursor->details.rows.items[cursor->detail];
    const struct frame *frame = call_tree_leaf(tree, row->node);

    if (column == COLUMN_FUNCTION || column == COLUMN_CALLER)
        result_text(context, collapsed_string(cursor, column == COLUMN_CALLER ? row->caller : row->name));
    else if (column == COLUMN_FILE && frame->file)
        result_text(context, tree->strings.strings.items[frame->file]);
    else if (column == COLUMN_LINE && frame->line)
        sqlite3_result_int(context, frame->line);
    else if (column == COLUMN_DEPTH)
        sqlite3_result_int64(context, row->depth);
    else if (column == COLUMN_IS_LEAF)
        sqlite3_result_int(context, row->depth + 1 == cursor->details.rows.count);
    else if (column == COLUMN_IS_REPEAT)
        sqlite3_result_int(context, details_is_repeat(&cursor->details, row));
}

static struct amount amount_of(const struct cursor *cursor, const struct sample *sample, enum table_column column)
{
    if (!has_details(cursor))
        return (struct amount){sample->value, sample->count};

    const struct function_sums *sums = &cursor->details.rows.items[cursor->detail].sums;
    return column >= COLUMN_SELF_SAMPLES ? sums->self : sums->cumulative;
}

/* A column that is given no result is NULL. */
void cursor_column(struct cursor *cursor, enum table_column column, sqlite3_context *context)
{
    const struct profile *profile = &cursor->profile;
    const struct sample *sample = cursor->is_at_totals ? &(struct sample){0} : &profile->samples.items[cursor->row];
    const struct window *window = &profile->windows.items[cursor->window];
    const struct series *series = &profile->series.items[window->series];
    struct amount amount = amount_of(cursor, sample, column);
    const uint32_t texts[COLUMN_STACK + 1] = {
        [COLUMN_SERVICE] = series->service, [COLUMN_INSTANCE] = series->instance, [COLUMN_LABELS] = series->labels,
        [COLUMN_EVENT] = series->event,     [COLUMN_UNIT] = series->unit,         [COLUMN_THREAD] = sample->thread,
    };

    if (cursor->is_at_totals && (column == COLUMN_ATTRIBUTES ||
                                 (!cursor->has_one_series && (column == COLUMN_INSTANCE || column == COLUMN_LABELS))))
        return;
    switch (column) {
    case COLUMN_START_TIME:
    case COLUMN_END_TIME:
        sqlite3_result_double(context, (double)(column == COLUMN_END_TIME ? window->end_ms : window->start_ms) / 1000);
        break;
    case COLUMN_AT:
        result_time_text(window->end_ms, context);
        break;
    case COLUMN_KIND:
        result_text(context, bytes_of(kind_names[series->kind]));
        break;
    case COLUMN_SAMPLES:
    case COLUMN_SELF_SAMPLES:
        if (series->has_counts)
            sqlite3_result_int64(context, amount.count);
        break;
    case COLUMN_VALUE:
    case COLUMN_SELF:
        sqlite3_result_int64(context, amount.value);
        break;
    case COLUMN_PERIOD_NS:
        if (window->period_ns)
            sqlite3_result_int64(context, window->period_ns);
        break;
    case COLUMN_VALUE_NS:
    case COLUMN_SELF_NS:
        result_value_ns(profile_string(profile, series->unit), amount.value, window->period_ns, context);
        break;
    case COLUMN_SEALED: /* It marks the rows that have lost detail. The extension shows all that a sealed hour had. */
        sqlite3_result_int(context, window->is_thinned);
        break;
    case COLUMN_FRAME:
        result_text(context, collapsed_name(cursor, sample->node));
        break;
    case COLUMN_STACK:
        result_stack(cursor, sample->node, context);
        break;
    case COLUMN_ATTRIBUTES:
        result_text(context, bytes_of(sample->attributes ? profile_string(profile, sample->attributes) : LABELS_NONE));
        break;
    default:
        if (column >= COLUMN_FUNCTION)
            result_detail(cursor, column, context);
        else if (texts[column])
            result_text(context, profile->tree.strings.strings.items[texts[column]]);
    }
    if (cursor->arena.failure)
        sqlite3_result_error_nomem(context);
}
