/* storage/tree_rows.c: strings, mappings and frames have a row each, and nodes are stored in runs
 * (storage/json_rows.h).
 *
 * tree_rows_load() loads the whole tree under the segment's own ids, so samples need no translation.
 * tree_rows_translate() starts from some samples instead, and looks up only the rows that they lead to, giving those
 * new ids. */
#include "storage/tree_rows.h"

#include "core/text.h"
#include "storage/format_1.h"

enum tree_part { STRINGS, MAPPINGS, FRAMES, NODES, PART_COUNT };

/* Each of these selects the rows of one part of a tree, from :first_id on. The second of a pair is for format 1. */
static const char select_mappings[] =
    "SELECT id, memory_start, memory_limit, file_offset, process, file, build_id FROM _mapping "
    "WHERE segment_id = :segment_id AND id >= :first_id ORDER BY id";
static const char *const selects[NODES][2] = {
    [STRINGS] = {"SELECT id, text FROM _tree_string "
                 "WHERE id >= (:segment_id << 32) + :first_id AND id < (:segment_id + 1) << 32 ORDER BY id",
                 "SELECT id, text FROM _string WHERE segment_id = :segment_id AND id >= :first_id ORDER BY id"},
    [MAPPINGS] = {select_mappings, select_mappings},
    [FRAMES] = {"SELECT id, address, name, file, mapping, line, start_line, flags FROM _tree_frame "
                "WHERE id >= (:segment_id << 32) + :first_id AND id < (:segment_id + 1) << 32 ORDER BY id",
                "SELECT id, address, name, file, mapping, line, start_line, flags FROM _frame "
                "WHERE segment_id = :segment_id AND id >= :first_id ORDER BY id"},
};

/* Writing */

int64_t tree_rows_save(struct database *db, int64_t segment_id, const struct call_tree *tree, struct tree_size stored)
{
    struct tree_size size = tree_size_of(tree);
    struct run_writer runs = {db, segment_id};
    size_t bytes = TREE_ROW_BYTES *
                   (size.strings - stored.strings + size.mappings - stored.mappings + size.frames - stored.frames);

    for (uint32_t id = (uint32_t)stored.strings; id < size.strings; id++) {
        const char *text = call_tree_string(tree, id), *collapsed = text_collapsed(tree->arena, text);
        DB_RUN(db, "INSERT OR FAIL INTO _tree_string (id, text, collapsed) VALUES (:id, :text, :collapsed)",
               INTEGER(":id", tree_row_id(segment_id, id)), TEXT(":text", text),
               TEXT(":collapsed", collapsed == text ? NULL : collapsed));
        bytes += tree->strings.strings.items[id].size * (collapsed == text ? 1 : 2);
    }
    for (uint32_t id = (uint32_t)stored.mappings; id < size.mappings; id++) {
        const struct mapping *mapping = &tree->mappings.items[id];
        DB_INSERT_INTEGERS(db,
                           "INSERT OR FAIL INTO _mapping (segment_id, id, memory_start, memory_limit, file_offset, "
                           "process, file, build_id) "
                           "VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                           segment_id, id, (int64_t)mapping->start, (int64_t)mapping->limit,
                           (int64_t)mapping->file_offset, (int64_t)mapping->process, mapping->file, mapping->build_id);
    }
    for (uint32_t id = (uint32_t)stored.frames; id < size.frames; id++) {
        const struct frame *frame = &tree->frames.items[id];
        DB_INSERT_INTEGERS(
            db,
            "INSERT OR FAIL INTO _tree_frame (id, address, name, file, mapping, line, start_line, flags) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            tree_row_id(segment_id, id), (int64_t)frame->address, frame->name, frame->file, frame->mapping, frame->line,
            frame->start_line, frame->flags);
    }
    for (uint32_t id = (uint32_t)stored.nodes; id < size.nodes; id++)
        run_writer_add(&runs, id, tree->nodes.items[id]);
    run_writer_end(&runs);
    return (int64_t)bytes + runs.bytes;
}

void tree_rows_delete(struct database *db, int64_t segment_id)
{
    static const char *const statements[] = {
        "DELETE FROM _tree_string WHERE id BETWEEN :first AND :last",
        "DELETE FROM _tree_frame WHERE id BETWEEN :first AND :last",
        "DELETE FROM _tree_run WHERE id BETWEEN :first AND :last",
    };

    for (size_t i = 0; i < COUNT_OF(statements); i++)
        DB_RUN(db, statements[i], TREE_ROW_RANGE(segment_id));
    DB_RUN(db, "DELETE FROM _mapping WHERE segment_id = :segment_id", INTEGER(":segment_id", segment_id));
}

/* Loading a whole tree */

/* Of a row's own id, this gives the part that is the item's id in the tree. */
static uint32_t id_at(sqlite3_stmt *row, int column)
{
    return (uint32_t)sqlite3_column_int64(row, column);
}

static struct mapping mapping_row_read(sqlite3_stmt *row)
{
    return (struct mapping){
        .start = (uint64_t)sqlite3_column_int64(row, 1),
        .limit = (uint64_t)sqlite3_column_int64(row, 2),
        .file_offset = (uint64_t)sqlite3_column_int64(row, 3),
        .process = (uint64_t)sqlite3_column_int64(row, 4),
        .file = id_at(row, 5),
        .build_id = id_at(row, 6),
    };
}

static struct frame frame_row_read(sqlite3_stmt *row)
{
    return (struct frame){
        .address = (uint64_t)sqlite3_column_int64(row, 1),
        .name = id_at(row, 2),
        .file = id_at(row, 3),
        .mapping = id_at(row, 4),
        .line = sqlite3_column_int(row, 5),
        .start_line = sqlite3_column_int(row, 6),
        .flags = id_at(row, 7),
    };
}

/* Each of the next three adds one row to the tree and returns its id there, or 0 if a reference is out of range. */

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

    if (MAX(frame.name, frame.file) >= tree->strings.strings.count || frame.mapping >= tree->mappings.count)
        return 0;
    if (!tree->is_read_only)
        return call_tree_frame(tree, &frame);
    array_add(tree->arena, &tree->frames, frame);
    return (uint32_t)tree->frames.count - 1;
}

/* Returns false if the run does not continue the tree. Only its first node can be a branch, which the index must know.
 */
static bool load_run(struct call_tree *tree, const struct run *run)
{
    uint32_t highest_frame = 0;

    for (size_t i = 0; i < run->count; i++)
        highest_frame = MAX(highest_frame, run->frames[i]);
    if (run->first != tree->nodes.count || run->parent >= run->first || highest_frame >= tree->frames.count ||
        !array_reserve(tree->arena, &tree->nodes, run->count))
        return false;
    if (tree->is_read_only)
        tree->nodes.items[run->first] = (struct node){run->parent, run->frames[0]};
    else if (call_tree_child(tree, run->parent, run->frames[0]) != run->first)
        return false;
    for (uint32_t i = 1; i < run->count; i++)
        tree->nodes.items[run->first + i] = (struct node){run->first + i - 1, run->frames[i]};
    tree->nodes.count = run->first + run->count;
    return true;
}

static void load_nodes(struct database *db, int64_t segment_id, struct call_tree *tree, bool is_format_1)
{
    sqlite3_stmt *query =
        is_format_1 ? format_1_query_nodes(db, segment_id) : runs_query(db, segment_id, (uint32_t)tree->nodes.count);
    struct run run;

    while (!tree->arena->failure && (is_format_1 ? format_1_next_node : runs_next)(db, query, &run))
        if (!load_run(tree, &run) && !tree->arena->failure)
            db_fail_damaged(db, "a call tree has a missing or wrong row");
}

void tree_rows_load(struct database *db, int64_t segment_id, struct call_tree *tree, enum tree_use use)
{
    struct tree_size size = tree_size_of(tree);
    const struct {
        size_t first_id;
        uint32_t (*load)(struct call_tree *tree, sqlite3_stmt *row);
    } parts[] = {[STRINGS] = {size.strings, load_string},
                 [MAPPINGS] = {size.mappings, load_mapping},
                 [FRAMES] = {size.frames, load_frame}};

    tree->is_read_only = use == TREE_FRAMES || use == TREE_TO_READ;
    bool is_format_1 = tree->is_read_only && format_1_has_segment(db, segment_id);
    for (size_t i = 0; i < (use == TREE_STRINGS ? 1 : COUNT_OF(parts)); i++) {
        sqlite3_stmt *row = DB_QUERY(db, selects[i][is_format_1], INTEGER(":segment_id", segment_id),
                                     INTEGER(":first_id", parts[i].first_id));
        /* The tree numbers its items in order, so each row must get the id that it has in the database. */
        while (!tree->arena->failure && db_step(db, row))
            if (parts[i].load(tree, row) != id_at(row, 0) && !tree->arena->failure)
                db_fail_damaged(db, "a call tree has a missing or wrong row");
    }
    if (use == TREE_TO_READ || use == TREE_TO_APPEND)
        load_nodes(db, segment_id, tree, is_format_1);
}

/* Loading only what some samples need */

/* Maps an id of the segment to the id that the same item has in the profile's tree. */
struct translation {
    uint64_t stored_id;
    uint32_t id;
};

struct path_node {
    uint32_t stored_id, stored_frame;
};

/* Copies rows of a segment's tree into another tree as they are needed. */
struct loader {
    struct database *db;
    int64_t segment_id;
    struct call_tree *tree;
    struct arena scratch;
    TABLE(struct translation) known[PART_COUNT];
    ARRAY(struct path_node) path;
    struct run run; /* This is the run that was read last. */
};

/* Returns the translation of a stored id, or NO_ID if its row has not been read yet. Id 0 is always 0. */
static uint32_t find_translation(const struct loader *loader, enum tree_part part, uint64_t stored_id)
{
    if (!stored_id)
        return 0;
    uint32_t index = table_find(&loader->known[part], &stored_id);
    return index == NO_ID ? NO_ID : loader->known[part].items[index].id;
}

/* Returns `id`. */
static uint32_t add_translation(struct loader *loader, enum tree_part part, uint64_t stored_id, uint32_t id)
{
    uint32_t index = table_intern(&loader->scratch, &loader->known[part], &stored_id);

    if (index != NO_ID)
        loader->known[part].items[index].id = id;
    return id;
}

/* Returns NULL, and records damage, if there is no row with that id. */
static sqlite3_stmt *find_row(struct loader *loader, enum tree_part part, uint32_t id)
{
    sqlite3_stmt *row =
        DB_QUERY(loader->db, selects[part][0], INTEGER(":segment_id", loader->segment_id), INTEGER(":first_id", id));

    if (db_step(loader->db, row) && id_at(row, 0) == id)
        return row;
    db_fail_damaged(loader->db, "a call tree has a missing row");
    return NULL;
}

/* Adds the item in `row` to the profile's tree, and returns its id there. */
typedef uint32_t row_copier(struct loader *loader, sqlite3_stmt *row);

/* Returns the profile's id for a stored id, or 0 after a failure. Each row is copied only once. */
static uint32_t translate(struct loader *loader, enum tree_part part, uint32_t stored_id, row_copier *copy)
{
    uint32_t id = find_translation(loader, part, stored_id);

    if (id != NO_ID)
        return id;
    sqlite3_stmt *row = find_row(loader, part, stored_id);
    return row ? add_translation(loader, part, stored_id, copy(loader, row)) : 0;
}

static uint32_t copy_string(struct loader *loader, sqlite3_stmt *row)
{
    return load_string(loader->tree, row);
}

static uint32_t translate_string(struct loader *loader, uint32_t stored_id)
{
    return translate(loader, STRINGS, stored_id, copy_string);
}

static uint32_t copy_mapping(struct loader *loader, sqlite3_stmt *row)
{
    struct mapping mapping = mapping_row_read(row);

    mapping.file = translate_string(loader, mapping.file);
    mapping.build_id = translate_string(loader, mapping.build_id);
    return call_tree_mapping(loader->tree, &mapping);
}

static uint32_t copy_frame(struct loader *loader, sqlite3_stmt *row)
{
    struct frame frame = frame_row_read(row);

    frame.name = translate_string(loader, frame.name);
    frame.file = translate_string(loader, frame.file);
    frame.mapping = translate(loader, MAPPINGS, frame.mapping, copy_mapping);
    return call_tree_frame(loader->tree, &frame);
}

/* Returns the parent and the frame of a stored node. A parent's id is always lower than its child's, so even damaged
 * rows cannot make a loop. */
static struct node find_node(struct loader *loader, uint32_t stored_id)
{
    struct run *run = &loader->run;

    if (stored_id - run->first >= run->count &&
        (!runs_next(loader->db, runs_query_node(loader->db, loader->segment_id, stored_id), run) ||
         stored_id - run->first >= run->count)) {
        db_fail_damaged(loader->db, "a call tree has a missing row");
        run->count = 0;
        return (struct node){0};
    }
    return (struct node){stored_id == run->first ? run->parent : stored_id - 1, run->frames[stored_id - run->first]};
}

/* This walks up to the first ancestor that is known, and adds the nodes on the way back down. */
static uint32_t translate_node(struct loader *loader, uint32_t stored_id)
{
    uint32_t id;

    loader->path.count = 0;
    while ((id = find_translation(loader, NODES, stored_id)) == NO_ID) {
        struct node node = find_node(loader, stored_id);
        array_add(&loader->scratch, &loader->path, (struct path_node){stored_id, node.frame});
        stored_id = node.parent;
    }
    while (loader->path.count) {
        struct path_node node = loader->path.items[--loader->path.count];
        uint32_t frame = translate(loader, FRAMES, node.stored_frame, copy_frame);
        id = add_translation(loader, NODES, node.stored_id, call_tree_child(loader->tree, id, frame));
    }
    return id;
}

void tree_rows_translate(struct database *db, int64_t segment_id, struct profile *profile)
{
    struct loader loader = {db, segment_id, &profile->tree, .scratch.limit_bytes = profile->arena->limit_bytes};

    for (size_t i = 0; i < profile->samples.count && !db->failed && !loader.scratch.failure; i++) {
        struct sample *sample = &profile->samples.items[i];
        sample->thread = translate_string(&loader, sample->thread);
        sample->attributes = translate_string(&loader, sample->attributes);
        sample->node = translate_node(&loader, sample->node);
    }
    if (loader.scratch.failure)
        profile->arena->failure = loader.scratch.failure;
    arena_release(&loader.scratch);
}
