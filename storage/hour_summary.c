/* storage/hour_summary.c: a summary is small, so it is changed by loading all of it, adding to that in memory, and
 * writing it anew. So no name outlasts the samples that had it. */
#include "storage/hour_summary.h"

#include <math.h>
#include <stdlib.h>

#include "core/attributes.h"
#include "core/metrics.h"
#include "storage/internal.h"
#include "storage/sql.h"
#include "storage/tree_rows.h"
#include "storage/upgrade.h"

/* Rows take far more space than a block. So the summary of a thinned window names only the leaves that have at least
 * its total divided by this. */
#define THINNED_LEAF_PARTS 100

void hour_summary_release(struct hour_summary *summary)
{
    arena_release(&summary->arena);
    *summary = (struct hour_summary){0};
}

static bool prepare(struct hour_summary *summary, struct error *err)
{
    return summary->names.arena || profile_init(&summary->names, &summary->arena, NULL, err);
}

/* Returns the summary's window that `window` is added to, or NO_ID if the arena fails. `series` is an id of the
 * summary. A metric has a window for each minute, which spans just its rows, so that it gives a true rate. With
 * `stands_alone`, the row gets a window of its own. */
static uint32_t find_window(struct hour_summary *summary, uint32_t series, const struct window *window,
                            bool stands_alone)
{
    bool is_metric = series != NO_ID && metric_type_of(&summary->names, &summary->names.series.items[series]);
    int64_t length_ms = is_metric ? MINUTE_MS : HOUR_MS;
    /* The time of a row that stands alone is negated, so that it cannot equal that of a minute. */
    struct summary_window_key key = {series, window->period_ns,
                                     stands_alone ? -window->end_ms : divide_up(window->end_ms, length_ms) * length_ms};
    size_t known = summary->windows.count;
    uint32_t id = series == NO_ID ? NO_ID : table_intern(&summary->arena, &summary->windows, &key);

    if (id == NO_ID)
        return NO_ID;
    struct time_range *span = &summary->windows.items[id].span;
    if (!is_metric)
        *span = (struct time_range){key.until_ms - HOUR_MS, key.until_ms};
    else if (id == known)
        *span = window_span(window);
    else
        *span = time_range_join(*span, window_span(window));
    return id;
}

static void add_sample(struct hour_summary *summary, struct summary_sample_key key, struct wide_amount sums)
{
    uint32_t id = table_intern(&summary->arena, &summary->samples, &key);

    if (id != NO_ID)
        wide_amount_add(&summary->samples.items[id].sums, sums);
}

/* Adding a part */

struct adder {
    struct hour_summary *summary;
    const struct profile *part;
    struct tree_copy copy;
    /* Each of these has the summary's id plus 1 for an item of the part, or 0 until that is needed. */
    uint32_t *series, *sets;
    double *leaf_weights; /* In a thinned window, this has the weight of each leaf, by the id of its name. */
};

static const char *leave_out_ids(void *context, const char *key, const char *value)
{
    return attribute_is_id(key) ? NULL : value;
}

static uint32_t copy_set(struct adder *adder, uint32_t set)
{
    if (set && !adder->sets[set])
        adder->sets[set] =
            attributes_rewrite(&adder->copy.to->strings, profile_string(adder->part, set), leave_out_ids, NULL) + 1;
    return set ? adder->sets[set] - 1 : 0;
}

/* Fills `leaf_weights` for some samples, and returns their total weight. */
static double weigh_leaves(struct adder *adder, const struct sample *samples, size_t count)
{
    double total = 0;

    for (size_t i = 0; i < count; i++)
        adder->leaf_weights[call_tree_leaf(&adder->part->tree, samples[i].node)->name] = 0;
    for (size_t i = 0; i < count; i++) {
        adder->leaf_weights[call_tree_leaf(&adder->part->tree, samples[i].node)->name] +=
            fabs((double)samples[i].value);
        total += fabs((double)samples[i].value);
    }
    return total;
}

static void add_window(struct adder *adder, const struct window *window, const struct sample *samples, size_t count,
                       int sign)
{
    struct hour_summary *summary = adder->summary;
    const struct series *series = &adder->part->series.items[window->series];
    int64_t length_ms = MIN(MAX(window->end_ms - window->start_ms, 0), UINT32_MAX);
    int64_t weight = sign * (series->kind == KIND_GAUGE ? length_ms : 1);
    double least_weight = window->is_thinned ? weigh_leaves(adder, samples, count) / THINNED_LEAF_PARTS : 0;

    if (!adder->series[window->series])
        adder->series[window->series] = profile_copy_series(&summary->names, adder->part, *series) + 1;
    bool is_long_pause = count && metric_is_long_pause(metric_type_of(adder->part, series), window, samples->value);
    uint32_t id = find_window(summary, adder->series[window->series] - 1, window, is_long_pause);
    if (id == NO_ID)
        return;
    summary->windows.items[id].covered_ms += sign * length_ms;
    /* A metric's count is that of the rows that were added up. The view divides by it for the mean of readings. */
    if (series->kind == KIND_METRIC && !is_long_pause)
        summary->windows.items[id].sums.count += sign;
    for (size_t i = 0; i < count; i++) {
        struct wide_amount sums = sample_weighted(&samples[i], weight);
        wide_amount_add(&summary->windows.items[id].sums, sums);
        if (series->kind == KIND_METRIC)
            continue;
        uint32_t name = call_tree_leaf(&adder->part->tree, samples[i].node)->name;
        uint32_t leaf = adder->leaf_weights[name] < least_weight
                            ? string_table_add(&adder->copy.to->strings, FRAME_OTHER)
                            : tree_copy_string(&adder->copy, name);
        uint32_t thread = tree_copy_string(&adder->copy, samples[i].thread);
        add_sample(summary, (struct summary_sample_key){id, thread, copy_set(adder, samples[i].attributes), leaf},
                   sums);
    }
}

bool hour_summary_add(struct hour_summary *summary, const struct profile *part, int sign, struct error *err)
{
    size_t string_count = part->tree.strings.strings.count;
    struct arena scratch = {0};

    assert(sign == 1 || sign == -1);
    if (!prepare(summary, err))
        return false;
    /* Only strings are copied, so the copy needs no room for frames and nodes. */
    struct adder adder = {
        summary,
        part,
        {&part->tree, &summary->names.tree, .strings = arena_array(&scratch, string_count, sizeof(uint32_t))},
        arena_array(&scratch, part->series.count, sizeof(uint32_t)),
        arena_array(&scratch, string_count, sizeof(uint32_t)),
        arena_array(&scratch, string_count, sizeof(double)),
    };
    bool has_memory = adder.copy.strings && adder.series && adder.sets && adder.leaf_weights;
    for (size_t i = 0, first = 0, end; has_memory && i < part->windows.count; i++, first = end) {
        end = profile_window_end(part, i, first);
        if (!part->windows.items[i].idle)
            add_window(&adder, &part->windows.items[i], end > first ? &part->samples.items[first] : NULL, end - first,
                       sign);
    }
    bool ok = arena_check(&scratch, err) && arena_check(&summary->arena, err);
    arena_release(&scratch);
    return ok;
}

struct block_adder {
    struct consumer consumer;
    struct hour_summary *summary;
    int sign;
};

static bool add_part(struct consumer *consumer, const struct profile *part, struct error *err)
{
    struct block_adder *adder = (struct block_adder *)consumer;

    return hour_summary_add(adder->summary, part, adder->sign, err);
}

bool hour_summary_add_block(struct hour_summary *summary, const struct segment_entry *segment,
                            const struct block *block, int sign, struct error *err)
{
    struct block_adder adder = {{add_part}, summary, sign};

    return segment_consume(NULL, segment, block, &adder.consumer, err);
}

/* Loading */

static void load_samples(struct hour_summary *summary, struct database *db, uint32_t window,
                         const stored_sample_array *samples, struct tree_copy *copy)
{
    for (size_t i = 0; i < samples->count && !db->failed; i++) {
        const struct stored_sample *sample = &samples->items[i];
        if (MAX(MAX(sample->thread, sample->attributes), sample->node) >= copy->from->strings.strings.count)
            db_fail_damaged(db, "a summary has a missing or wrong row");
        else
            add_sample(summary,
                       (struct summary_sample_key){window, tree_copy_string(copy, sample->thread),
                                                   tree_copy_string(copy, sample->attributes),
                                                   tree_copy_string(copy, sample->node)},
                       (struct wide_amount){sample->value, sample->count});
    }
}

static void load(struct hour_summary *summary, struct database *db, int64_t segment_id)
{
    struct arena scratch = {0};
    struct call_tree stored;
    struct tree_copy copy;
    stored_sample_array samples = {0};
    struct series series;

    if (call_tree_init(&stored, &scratch))
        tree_rows_load(db, segment_id, &stored, TREE_STRINGS);
    tree_copy_init(&copy, &stored, &summary->names.tree, &scratch);
    sqlite3_stmt *row = DB_QUERY(db,
                                 "SELECT id, series_id, start_time, end_time, period_ns, covered_ms, samples, value "
                                 "FROM _window WHERE segment_id = :segment_id",
                                 INTEGER(":segment_id", segment_id));
    while (db_check_arena(db, &scratch) && db_step(db, row) &&
           series_row_read(db, sqlite3_column_int64(row, 1), &summary->names, &series)) {
        struct window window = {
            .start_ms = db_time_ms(row, 2), .end_ms = db_time_ms(row, 3), .period_ns = sqlite3_column_int64(row, 4)};
        bool is_long_pause =
            !sqlite3_column_int64(row, 6) &&
            metric_is_long_pause(metric_type_of(&summary->names, &series), &window, sqlite3_column_int64(row, 7));
        uint32_t id = find_window(summary, profile_intern_series(&summary->names, &series), &window, is_long_pause);
        if (id == NO_ID)
            break;
        summary->windows.items[id].covered_ms += sqlite3_column_int64(row, 5);
        wide_amount_add(&summary->windows.items[id].sums,
                        (struct wide_amount){db_wide_integer(row, 7), db_wide_integer(row, 6)});
        window_samples_load(db, sqlite3_column_int64(row, 0), &samples, &scratch);
        load_samples(summary, db, id, &samples, &copy);
    }
    arena_release(&scratch);
}

/* Saving */

/* A sum that does not fit in 64 bits is stored as a floating-point number, as SQLite's own "+" would do. */
static struct parameter sum_parameter(const char *name, int128_t sum)
{
    return sum == clamp_to_int64(sum) ? (struct parameter)INTEGER(name, sum)
                                      : (struct parameter)REAL(name, (double)sum);
}

/* Returns about how many bytes the window takes. One that subtraction has emptied is left out. */
static int64_t save_window(const struct hour_summary *summary, struct database *db, int64_t segment_id,
                           const struct summary_window *window, stored_sample_array *samples)
{
    const struct series *series = &summary->names.series.items[window->key.series];

    if (!samples->count && !window->covered_ms && !window->sums.value)
        return 0;
    DB_RUN(db, sql_add_summary_window, INTEGER(":segment_id", segment_id),
           INTEGER(":series_id", series_row_find(db, &summary->names, series, true)),
           TIME(":start_time", window->span.from_ms), TIME(":end_time", window->span.to_ms),
           INTEGER(":period_ns", window->key.period_ns), sum_parameter(":samples", window->sums.count),
           sum_parameter(":value", window->sums.value), INTEGER(":covered_ms", window->covered_ms),
           INTEGER(":is_gauge", series->kind == KIND_GAUGE));
    return WINDOW_ROW_BYTES +
           window_samples_save(db, sqlite3_last_insert_rowid(db->connection), samples->items, samples->count);
}

static int compare_windows(const void *left, const void *right)
{
    return COMPARE(((const struct summary_sample *)left)->key.window,
                   ((const struct summary_sample *)right)->key.window);
}

/* Writes the summary into a segment that has no rows, and returns about how many bytes it takes. */
static int64_t save(struct hour_summary *summary, struct database *db, int64_t segment_id)
{
    struct arena scratch = {0};
    struct call_tree used;
    struct tree_copy copy;
    stored_sample_array samples = {0};
    int64_t bytes = 0;

    if (summary->samples.count) /* This spoils the table's index. */
        qsort(summary->samples.items, summary->samples.count, sizeof *summary->samples.items, compare_windows);
    if (call_tree_init(&used, &scratch) && tree_copy_init(&copy, &summary->names.tree, &used, &scratch)) {
        for (size_t i = 0, next = 0; i < summary->windows.count; i++) {
            for (samples.count = 0; next < summary->samples.count && summary->samples.items[next].key.window == i;
                 next++) {
                const struct summary_sample *sample = &summary->samples.items[next];
                if (sample->sums.count || sample->sums.value)
                    array_add(&scratch, &samples,
                              (struct stored_sample){sample->sums.count, sample->sums.value,
                                                     tree_copy_string(&copy, sample->key.thread),
                                                     tree_copy_string(&copy, sample->key.attributes),
                                                     tree_copy_string(&copy, sample->key.leaf)});
            }
            bytes += save_window(summary, db, segment_id, &summary->windows.items[i], &samples);
        }
        bytes += tree_rows_save(db, segment_id, &used, TREE_SIZE_EMPTY);
    }
    db_check_arena(db, &scratch);
    arena_release(&scratch);
    return bytes;
}

bool hour_summary_store(struct hour_summary *summary, struct database *db, const struct segment_entry *segment,
                        struct error *err)
{
    if (!prepare(summary, err))
        return false;
    if (segment->is_thinned) {
        DB_RUN(db, "UPDATE _segment SET bytes = bytes + :bytes WHERE id = :id", INTEGER(":id", segment->id),
               INTEGER(":bytes", save(summary, db, segment->id)));
        return true;
    }

    int64_t id = segment_find_or_add(db, segment->service, segment->hour_end, "summary");
    upgrade_segment(db, id);
    load(summary, db, id);
    if (!arena_check(&summary->arena, err))
        return false;
    segment_rows_delete(db, id);
    DB_RUN(db, "UPDATE _segment SET bytes = :bytes WHERE id = :id", INTEGER(":id", id),
           INTEGER(":bytes", save(summary, db, id)));
    DB_RUN(db, sql_set_summary_means, INTEGER(":segment_id", id));
    return true;
}

bool hour_summary_drop_if_unused(struct database *db, const struct segment_entry *segment)
{
    static const char find[] =
        "SELECT id FROM _segment WHERE hour_end = :hour_end AND service = :service AND state = :state";

    if (DB_INTEGER(db, find, INTEGER(":hour_end", segment->hour_end), TEXT(":service", segment->service),
                   TEXT(":state", "sealed")))
        return false;
    int64_t id = DB_INTEGER(db, find, INTEGER(":hour_end", segment->hour_end), TEXT(":service", segment->service),
                            TEXT(":state", "summary"));
    if (id)
        segment_delete(&(struct segment_cache){0}, db, id);
    return true;
}
