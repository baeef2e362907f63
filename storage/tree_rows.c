#include "storage/tree_rows.h"

#include "core/text.h"
#include "storage/sql.h"

struct tree_size tree_size_of(const struct call_tree *tree)
{
    return (struct tree_size){tree->strings.strings.count, tree->mappings.count, tree->frames.count, tree->nodes.count};
}

static uint32_t id_at(sqlite3_stmt *row, int column)
{
    return (uint32_t)sqlite3_column_int64(row, column);
}

struct mapping mapping_row_read(sqlite3_stmt *row)
{
    return (struct mapping){(uint64_t)sqlite3_column_int64(row, 1),
                            (uint64_t)sqlite3_column_int64(row, 2),
                            (uint64_t)sqlite3_column_int64(row, 3),
                            (uint64_t)sqlite3_column_int64(row, 4),
                            id_at(row, 5),
                            id_at(row, 6)};
}

struct frame frame_row_read(sqlite3_stmt *row)
{
    return (struct frame){(uint64_t)sqlite3_column_int64(row, 1),
                          id_at(row, 2),
                          id_at(row, 3),
                          id_at(row, 4),
                          sqlite3_column_int(row, 5),
                          sqlite3_column_int(row, 6),
                          id_at(row, 7)};
}

/* Each of these adds one row to the tree, and returns its id there. A reference out of range gives 0. */

static uint32_t load_string(struct call_tree *tree, sqlite3_stmt *row)
{
    return string_table_add(&tree->strings, db_text(row, 1));
}

static uint32_t load_mapping(struct call_tree *tree, sqlite3_stmt *row)
{
    struct mapping mapping = mapping_row_read(row);

    return MAX(mapping.file, mapping.build_id) < tree->strings.strings.count ? call_tree_mapping(tree, &mapping) : 0;
}

static uint32_t load_frame(struct call_tree *tree, sqlite3_stmt *row)
{
    struct frame frame = frame_row_read(row);
    bool in_range = MAX(frame.name, frame.file) < tree->strings.strings.count && frame.mapping < tree->mappings.count;

    return in_range ? call_tree_frame(tree, &frame) : 0;
}

static uint32_t load_node(struct call_tree *tree, sqlite3_stmt *row)
{
    uint32_t parent = id_at(row, 1), frame = id_at(row, 2);

    return parent < tree->nodes.count && frame < tree->frames.count ? call_tree_child(tree, parent, frame) : 0;
}

void tree_rows_load(struct database *db, int64_t segment_id, struct call_tree *tree, enum tree_use use)
{
    struct tree_size size = tree_size_of(tree);
    const struct {
        const char *sql;
        size_t first_id;
        uint32_t (*load)(struct call_tree *tree, sqlite3_stmt *row);
    } parts[] = {{sql_read_strings, size.strings, load_string},
                 {sql_read_mappings, size.mappings, load_mapping},
                 {sql_read_frames, size.frames, load_frame},
                 {sql_read_nodes, size.nodes, load_node}};

    for (size_t i = 0; i < (use == TREE_TEXTS_ONLY ? 2 : COUNT_OF(parts)); i++) {
        sqlite3_stmt *row =
            DB_QUERY(db, parts[i].sql, INTEGER(":segment_id", segment_id), INTEGER(":first_id", parts[i].first_id));
        while (!tree->arena->failure && db_step(db, row))
            if (parts[i].load(tree, row) != id_at(row, 0) && !tree->arena->failure)
                db_fail_damaged(db, "a call tree has a missing or wrong row");
    }
}

void tree_rows_save(struct database *db, int64_t segment_id, const struct call_tree *tree, struct tree_size stored)
{
    struct tree_size size = tree_size_of(tree);
    struct row_batch nodes = {db, sql_add_node};

    for (uint32_t id = (uint32_t)stored.strings; id < size.strings; id++) {
        const char *text = call_tree_string(tree, id), *collapsed = text_collapsed(tree->arena, text);
        DB_RUN(db, sql_add_string, INTEGER(":segment_id", segment_id), INTEGER(":id", id), TEXT(":text", text),
               TEXT(":collapsed", collapsed == text ? NULL : collapsed));
    }
    for (uint32_t id = (uint32_t)stored.mappings; id < size.mappings; id++) {
        const struct mapping *mapping = &tree->mappings.items[id];
        DB_INSERT_INTEGERS(db, sql_add_mapping, segment_id, id, (int64_t)mapping->start, (int64_t)mapping->limit,
                           (int64_t)mapping->file_offset, (int64_t)mapping->process, mapping->file, mapping->build_id);
    }
    for (uint32_t id = (uint32_t)stored.frames; id < size.frames; id++) {
        const struct frame *frame = &tree->frames.items[id];
        DB_INSERT_INTEGERS(db, sql_add_frame, segment_id, id, (int64_t)frame->address, frame->name, frame->file,
                           frame->mapping, frame->line, frame->start_line, frame->flags);
    }
    for (uint32_t id = (uint32_t)stored.nodes; id < size.nodes; id++)
        DB_BATCH_ADD(&nodes, segment_id, id, tree->nodes.items[id].parent, tree->nodes.items[id].frame);
    db_batch_end(&nodes);
}
