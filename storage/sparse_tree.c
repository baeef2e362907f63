#include "storage/sparse_tree.h"

#include "storage/sql.h"
#include "storage/tree_rows.h"

enum part { STRINGS, MAPPINGS, FRAMES, NODES, PART_COUNT };

struct translation {
    uint64_t stored_id;
    uint32_t id;
};

struct step_up {
    uint32_t stored_id, stored_frame;
};

struct loader {
    struct database *db;
    int64_t segment_id;
    struct call_tree *tree;
    struct arena scratch;
    TABLE(struct translation) known[PART_COUNT];
    ARRAY(struct step_up) path;
};

/* NO_ID if it has not been read yet. */
static uint32_t recall(const struct loader *loader, enum part part, uint64_t stored_id)
{
    uint32_t index = table_find(&loader->known[part], &stored_id);

    return !stored_id ? 0 : index == NO_ID ? NO_ID : loader->known[part].items[index].id;
}

static uint32_t remember(struct loader *loader, enum part part, uint64_t stored_id, uint32_t id)
{
    uint32_t index = table_intern(&loader->scratch, &loader->known[part], &stored_id);

    if (index != NO_ID)
        loader->known[part].items[index].id = id;
    return id;
}

/* NULL if it is missing. */
static sqlite3_stmt *find_row(struct loader *loader, const char *sql, uint32_t id)
{
    sqlite3_stmt *row = DB_QUERY(loader->db, sql, INTEGER(":segment_id", loader->segment_id), INTEGER(":first_id", id));

    if (db_step(loader->db, row) && sqlite3_column_int64(row, 0) == id)
        return row;
    db_fail_damaged(loader->db, "a call tree has a missing row");
    return NULL;
}

static uint32_t load_string(struct loader *loader, uint32_t stored_id)
{
    uint32_t id = recall(loader, STRINGS, stored_id);
    sqlite3_stmt *row = id == NO_ID ? find_row(loader, sql_read_strings, stored_id) : NULL;

    if (!row)
        return id == NO_ID ? 0 : id;
    return remember(loader, STRINGS, stored_id, string_table_add(&loader->tree->strings, db_text(row, 1)));
}

static uint32_t load_mapping(struct loader *loader, uint32_t stored_id)
{
    uint32_t id = recall(loader, MAPPINGS, stored_id);
    sqlite3_stmt *row = id == NO_ID ? find_row(loader, sql_read_mappings, stored_id) : NULL;

    if (!row)
        return id == NO_ID ? 0 : id;
    struct mapping mapping = mapping_row_read(row);
    mapping.file = load_string(loader, mapping.file);
    mapping.build_id = load_string(loader, mapping.build_id);
    return remember(loader, MAPPINGS, stored_id, call_tree_mapping(loader->tree, &mapping));
}

static uint32_t load_frame(struct loader *loader, uint32_t stored_id)
{
    uint32_t id = recall(loader, FRAMES, stored_id);
    sqlite3_stmt *row = id == NO_ID ? find_row(loader, sql_read_frames, stored_id) : NULL;

    if (!row)
        return id == NO_ID ? 0 : id;
    struct frame frame = frame_row_read(row);
    frame.name = load_string(loader, frame.name);
    frame.file = load_string(loader, frame.file);
    frame.mapping = load_mapping(loader, frame.mapping);
    return remember(loader, FRAMES, stored_id, call_tree_frame(loader->tree, &frame));
}

/* Goes up to the first ancestor that is known, and comes down again. */
static uint32_t load_node(struct loader *loader, uint32_t stored_id)
{
    uint32_t id;

    for (loader->path.count = 0; (id = recall(loader, NODES, stored_id)) == NO_ID;) {
        sqlite3_stmt *row = find_row(loader, sql_read_nodes, stored_id);
        if (!row || (uint32_t)sqlite3_column_int64(row, 1) >= stored_id) {
            db_fail_damaged(loader->db, "a call tree has a wrong row");
            return 0;
        }
        array_add(&loader->scratch, &loader->path, (struct step_up){stored_id, (uint32_t)sqlite3_column_int64(row, 2)});
        stored_id = (uint32_t)sqlite3_column_int64(row, 1);
    }
    while (loader->path.count) {
        struct step_up step = loader->path.items[--loader->path.count];
        id = remember(loader, NODES, step.stored_id,
                      call_tree_child(loader->tree, id, load_frame(loader, step.stored_frame)));
    }
    return id;
}

void sparse_tree_load(struct database *db, int64_t segment_id, struct profile *profile)
{
    struct loader loader = {db, segment_id, &profile->tree, .scratch.limit_bytes = profile->arena->limit_bytes};

    for (size_t i = 0; i < profile->samples.count && !db->failed && !loader.scratch.failure; i++) {
        struct sample *sample = &profile->samples.items[i];
        sample->thread = load_string(&loader, sample->thread);
        sample->node = load_node(&loader, sample->node);
    }
    if (loader.scratch.failure)
        profile->arena->failure = loader.scratch.failure;
    arena_release(&loader.scratch);
}
