#include "storage/summary_rows.h"

#include "storage/segment_writer.h"
#include "storage/sql.h"
#include "storage/window_rows.h"

#define FRAME_SEALED "[sealed]"

/* A gauge's are multiplied by the milliseconds that they stand for. The views divide. */
struct sums {
    int128_t count, value;
};

struct hour_row {
    struct hour_key {
        int64_t series, period_ns;
    } key;
    int64_t window_id, covered_ms;
    struct sums sums;
};

struct leaf_row {
    struct leaf_key {
        uint64_t hour_row;
        uint32_t thread, node;
    } key;
    struct sums sums;
};

struct summer {
    struct database *db;
    const struct profile *profile;
    struct arena arena;
    struct call_tree tree; /* The summary's. */
    struct tree_copy copy;
    uint32_t *leaves; /* By the id of their name in the profile. */
    TABLE(struct hour_row) hour_rows;
    TABLE(struct leaf_row) leaf_rows;
};

static uint32_t leaf_of(struct summer *summer, uint32_t node)
{
    struct call_tree *tree = &summer->tree;
    uint32_t name = call_tree_leaf(&summer->profile->tree, node)->name;

    if (!summer->leaves[name]) {
        uint32_t root = call_tree_child(tree, 0, call_tree_named_frame(tree, FRAME_SEALED));
        struct frame frame = {.name = tree_copy_string(&summer->copy, name)};
        summer->leaves[name] = call_tree_child(tree, root, call_tree_frame(tree, &frame));
    }
    return summer->leaves[name];
}

static void add_window(struct summer *summer, size_t index, size_t first, size_t end, int sign)
{
    const struct window *window = &summer->profile->windows.items[index];
    int64_t length_ms = MIN(MAX(window->end_ms - window->start_ms, 0), UINT32_MAX);
    int64_t weight = sign * (profile_window_series(summer->profile, index)->kind == KIND_GAUGE ? length_ms : 1);
    struct hour_key key = {window->series, window->period_ns};
    uint32_t hour_id = window->idle ? NO_ID : table_intern(&summer->arena, &summer->hour_rows, &key);

    if (hour_id == NO_ID)
        return;
    summer->hour_rows.items[hour_id].covered_ms += sign * length_ms;
    for (size_t i = first; i < end; i++) {
        const struct sample *sample = &summer->profile->samples.items[i];
        struct leaf_key leaf = {hour_id, tree_copy_string(&summer->copy, sample->thread),
                                leaf_of(summer, sample->node)};
        uint32_t id = table_intern(&summer->arena, &summer->leaf_rows, &leaf);
        if (id == NO_ID)
            return;
        struct sums *both[] = {&summer->hour_rows.items[hour_id].sums, &summer->leaf_rows.items[id].sums};
        for (size_t j = 0; j < COUNT_OF(both); j++) {
            both[j]->count += (int128_t)sample->count * weight;
            both[j]->value += (int128_t)sample->value * weight;
        }
    }
}

static struct parameter sum_parameter(const char *name, int128_t sum)
{
    return sum == clamp_to_int64(sum) ? (struct parameter)INTEGER(name, sum)
                                      : (struct parameter)REAL(name, (double)sum);
}

static void write_hour_row(struct summer *summer, int64_t summary_id, int64_t hour_end, struct hour_row *row)
{
    struct database *db = summer->db;
    int64_t end_ms = hour_end * SECOND_MS, start_ms = end_ms - HOUR_MS;
    int64_t series_id = series_row_find(db, summer->profile, &summer->profile->series.items[row->key.series], true);
    sqlite3_stmt *found = DB_QUERY(db, sql_find_summary_window, INTEGER(":segment_id", summary_id),
                                   INTEGER(":series_id", series_id), INTEGER(":period_ns", row->key.period_ns));

    row->window_id =
        db_step(db, found)
            ? sqlite3_column_int64(found, 0)
            : window_row_add(db, summary_id, series_id,
                             &(struct window){0, false, start_ms, end_ms, start_ms, end_ms, row->key.period_ns},
                             (struct amount){0});
    DB_RUN(db, sql_add_to_summary_window, INTEGER(":window_id", row->window_id),
           INTEGER(":covered_ms", row->covered_ms), sum_parameter(":samples", row->sums.count),
           sum_parameter(":value", row->sums.value));
}

static void write_rows(struct summer *summer, int64_t summary_id, int64_t hour_end)
{
    for (size_t i = 0; i < summer->hour_rows.count; i++)
        write_hour_row(summer, summary_id, hour_end, &summer->hour_rows.items[i]);
    for (size_t i = 0; i < summer->leaf_rows.count; i++) {
        const struct leaf_row *row = &summer->leaf_rows.items[i];
        DB_RUN(summer->db, sql_add_to_summary_sample,
               INTEGER(":window_id", summer->hour_rows.items[row->key.hour_row].window_id),
               INTEGER(":thread", row->key.thread), INTEGER(":node", row->key.node),
               sum_parameter(":samples", row->sums.count), sum_parameter(":value", row->sums.value));
    }
    DB_RUN(summer->db, sql_delete_empty_summary_samples, INTEGER(":segment_id", summary_id));
    DB_RUN(summer->db, sql_set_summary_means, INTEGER(":segment_id", summary_id));
    DB_RUN(summer->db, sql_count_summary_rows, INTEGER(":segment_id", summary_id));
}

bool summary_rows_add(struct database *db, const struct segment_entry *segment, const struct profile *profile, int sign,
                      struct error *err)
{
    struct summer summer = {db, profile};
    int64_t summary_id = segment_row_of_hour(db, segment->service, segment->hour_end, "summary");

    summer.leaves = arena_array(&summer.arena, profile->tree.strings.strings.count, sizeof *summer.leaves);
    if (summer.leaves && call_tree_init(&summer.tree, &summer.arena) &&
        tree_copy_init(&summer.copy, &profile->tree, &summer.tree, &summer.arena)) {
        tree_rows_load(db, summary_id, &summer.tree, TREE_TO_GROW);
        struct tree_size stored = tree_size_of(&summer.tree);
        for (size_t i = 0, first = 0, end; i < profile->windows.count; i++, first = end)
            add_window(&summer, i, first, end = profile_window_end(profile, i, first), sign);
        tree_rows_save(db, summary_id, &summer.tree, stored);
        write_rows(&summer, summary_id, segment->hour_end);
    }
    bool ok = arena_check(&summer.arena, err);
    arena_release(&summer.arena);
    return ok;
}
