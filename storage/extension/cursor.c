/* storage/extension/cursor.c: a scan lists the segments within its bounds, and holds a part of one in memory at a
 * time. Each sample of that profile is a row. For `profiles` and `metrics`, segments are read as totals, which gives
 * one sample for each window. The columns must agree with the views in storage/sql/. */
#include "storage/extension/cursor.h"

#include <time.h>

#include "core/log.h"
#include "core/text.h"

/* A row's id is its segment's id, followed by this many bits for its index. No segment has that many rows. */
#define ROW_ID_BITS 32

static void end_scan(struct cursor *cursor)
{
    sqlite3_finalize(cursor->snapshot);
    segment_scan_end(&cursor->scan);
    arena_release(&cursor->scan_arena);
    arena_release(&cursor->arena);
    *cursor = (struct cursor){cursor->base, cursor->db, cursor->table};
}

void cursor_release(struct cursor *cursor)
{
    end_scan(cursor);
    db_release_statements(&cursor->db);
}

static const struct window *window_of(const struct cursor *cursor)
{
    return &cursor->profile.windows.items[cursor->profile.samples.items[cursor->row].window];
}

/* Skips the rows of windows that are idle, of another table, or outside the bounds. Returns false if the part has no
 * more rows. */
static bool skip_to_match(struct cursor *cursor)
{
    const struct profile *profile = &cursor->profile;
    const struct cursor_bounds *bounds = &cursor->bounds;

    while (cursor->row < profile->samples.count) {
        const struct window *window = window_of(cursor);
        const struct series *series = &profile->series.items[window->series];
        if (!window->idle && (series->kind == KIND_METRIC) == (cursor->table == TABLE_METRICS) &&
            window_ends_in(window, bounds->range) &&
            (!bounds->event || strcmp(bounds->event, profile_string(profile, series->event)) == 0))
            return true;
        cursor->row = profile_window_end(profile, profile->samples.items[cursor->row].window, cursor->row);
    }
    return false;
}

/* Handles a failure to read a segment, and returns whether it is damage. The segment then has no further rows. */
static bool skip_if_damaged(struct cursor *cursor, const struct error *err)
{
    segment_scan_end(&cursor->scan);
    cursor->profile.samples.count = 0;
    if (err->kind == ERROR_DAMAGE)
        log_warning("stackwell: %s; it is left out", err->message);
    return err->kind == ERROR_DAMAGE;
}

/* All of a segment is read, so that a row's index does not depend on the bounds. */
static bool load_segment(struct cursor *cursor, const struct segment_entry *segment, struct error *err)
{
    arena_release(&cursor->arena);
    cursor->row = cursor->earlier_rows = 0;
    cursor->path = (id_array){0};
    cursor->stack = (byte_array){0};
    cursor->segment_id = segment->id;
    cursor->request = *SEGMENT_IN_PARTS;
    cursor->request.depth = cursor->table == TABLE_SAMPLES ? READ_SAMPLES : READ_TOTALS;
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
    cursor->row = 0;
    return segment_scan_next(&cursor->scan, err) || skip_if_damaged(cursor, err);
}

/* Moves to the first matching row at or after the current one, or ends the scan. */
static bool find_row(struct cursor *cursor, struct error *err)
{
    while (!skip_to_match(cursor)) {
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

bool cursor_start(struct cursor *cursor, const struct cursor_bounds *bounds, struct error *err)
{
    struct database *db = &cursor->db;

    end_scan(cursor);
    if (sqlite3_prepare_v2(db->connection, "SELECT 1 FROM main.sqlite_schema", -1, &cursor->snapshot, NULL) !=
        SQLITE_OK)
        db_fail(db);
    db_step(db, cursor->snapshot);
    cursor->bounds.range = bounds->range;
    cursor->bounds.event = bounds->event ? arena_printf(&cursor->scan_arena, "%s", bounds->event) : NULL;
    cursor->segments = segments_list(db, bounds->range, bounds->service, &cursor->scan_arena);
    return db_check(db, err) && arena_check(&cursor->scan_arena, err) && find_row(cursor, err);
}

bool cursor_next(struct cursor *cursor, struct error *err)
{
    cursor->row++;
    return find_row(cursor, err);
}

int64_t cursor_row_id(const struct cursor *cursor)
{
    return cursor->segment_id << ROW_ID_BITS | (int64_t)(cursor->earlier_rows + cursor->row);
}

static void result_text(sqlite3_context *context, struct bytes text)
{
    sqlite3_result_text(context, (const char *)text.data, (int)text.size, SQLITE_TRANSIENT);
}

static struct bytes collapsed_name(struct cursor *cursor, uint32_t node)
{
    uint32_t name = call_tree_leaf(&cursor->profile.tree, node)->name;

    if (!cursor->collapsed[name].data)
        cursor->collapsed[name] = bytes_of(text_collapsed(&cursor->arena, profile_string(&cursor->profile, name)));
    return cursor->collapsed[name];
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

/* A column that is given no result is NULL. */
void cursor_column(struct cursor *cursor, enum table_column column, sqlite3_context *context)
{
    const struct profile *profile = &cursor->profile;
    const struct sample *sample = &profile->samples.items[cursor->row];
    const struct window *window = window_of(cursor);
    const struct series *series = &profile->series.items[window->series];
    const uint32_t texts[COLUMN_STACK + 1] = {
        [COLUMN_SERVICE] = series->service, [COLUMN_INSTANCE] = series->instance, [COLUMN_LABELS] = series->labels,
        [COLUMN_EVENT] = series->event,     [COLUMN_UNIT] = series->unit,         [COLUMN_THREAD] = sample->thread,
    };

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
        if (series->has_counts)
            sqlite3_result_int64(context, sample->count);
        break;
    case COLUMN_VALUE:
        sqlite3_result_int64(context, sample->value);
        break;
    case COLUMN_PERIOD_NS:
        if (window->period_ns)
            sqlite3_result_int64(context, window->period_ns);
        break;
    case COLUMN_VALUE_NS:
        result_value_ns(profile_string(profile, series->unit), sample->value, window->period_ns, context);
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
        if (texts[column])
            result_text(context, profile->tree.strings.strings.items[texts[column]]);
    }
    if (cursor->arena.failure)
        sqlite3_result_error_nomem(context);
}
