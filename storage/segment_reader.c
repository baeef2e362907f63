/* storage/segment_reader.c: a sealed segment is one row, which storage/segment/block.h decodes. A plain segment is read
 * in one of two ways.
 *
 * segment_read() loads the whole tree under the segment's own ids, so samples need no translation. Strings and mappings
 * come from their rows, and the rest from the packed copy. segment_read_windows() starts from the samples instead, and
 * looks up only the rows that they lead to, giving those new ids.
 *
 * Stored ids are checked before they are used, because the file may be damaged. */
#include "storage/segment_reader.h"

#include <assert.h>

#include "storage/packed_rows.h"

/* Each of these selects the rows of one part of a tree, from :first_id on. */
static const char select_strings[] =
    "SELECT id, text FROM _string WHERE segment_id = :segment_id AND id >= :first_id ORDER BY id";
static const char select_mappings[] =
    "SELECT id, memory_start, memory_limit, file_offset, process, file, build_id FROM _mapping "
    "WHERE segment_id = :segment_id AND id >= :first_id ORDER BY id";
static const char select_frames[] = "SELECT id, address, name, file, mapping, line, start_line, flags FROM _frame "
                                    "WHERE segment_id = :segment_id AND id >= :first_id ORDER BY id";
static const char select_nodes[] =
    "SELECT id, parent, frame FROM _node WHERE segment_id = :segment_id AND id >= :first_id ORDER BY id";

/* window_rows_load() reads these columns. */
#define SELECT_WINDOWS                                                                                          \
    "SELECT id, series_id, start_time, end_time, observed_start_offset, observed_end_offset, idle, period_ns, " \
    "samples, value FROM _window "

struct segment_entry segment_entry_of(sqlite3_stmt *row, struct arena *arena)
{
    return (struct segment_entry){
        .id = sqlite3_column_int64(row, 0),
        .hour_end = sqlite3_column_int64(row, 1),
        .is_sealed = strcmp(db_text(row, 2), "sealed") == 0,
        .service = arena_printf(arena, "%s", db_text(row, 3)),
    };
}

segment_entry_array segments_list(struct database *db, struct time_range range, const char *service,
                                  struct arena *arena)
{
    /* The "+" makes SQLite search the index of hours and then sort, and not scan the whole table in order of id. */
    sqlite3_stmt *row =
        DB_QUERY(db,
                 "SELECT id, hour_end, state, service FROM _segment "
                 "WHERE hour_end > :from_time AND hour_end < :to_time + 3600 AND state != 'summary' "
                 "AND service = coalesce(:service, service) ORDER BY +id",
                 TIME(":from_time", range.from_ms), TIME(":to_time", range.to_ms), TEXT(":service", service));
    segment_entry_array segments = {0};

    while (db_step(db, row))
        array_add(arena, &segments, segment_entry_of(row, arena));
    return segments;
}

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

/* Each of the next four adds one row to the tree and returns its id there, or 0 if a reference is out of range. */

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
    } parts[] = {{select_strings, size.strings, load_string},
                 {select_mappings, size.mappings, load_mapping},
                 {select_frames, size.frames, load_frame},
                 {select_nodes, size.nodes, load_node}};

    for (size_t i = 0; i < (use == TREE_STRINGS_AND_MAPPINGS ? 2 : COUNT_OF(parts)); i++) {
        sqlite3_stmt *row =
            DB_QUERY(db, parts[i].sql, INTEGER(":segment_id", segment_id), INTEGER(":first_id", parts[i].first_id));
        /* The tree numbers its items in order, so each row must get the id that it has in the database. */
        while (!tree->arena->failure && db_step(db, row))
            if (parts[i].load(tree, row) != id_at(row, 0) && !tree->arena->failure)
                db_fail_damaged(db, "a call tree has a missing or wrong row");
    }
}

/* Reads a series, and adds its strings to `profile`. Returns false, with a failure in `db`, if it has no row. */
static bool series_row_read(struct database *db, int64_t row_id, struct profile *profile, struct series *series)
{
    sqlite3_stmt *row =
        DB_QUERY(db, "SELECT id, service, instance, labels, event, unit, kind, has_counts FROM _series WHERE id = :id",
                 INTEGER(":id", row_id));
    uint32_t *texts[] = {&series->service, &series->instance, &series->labels, &series->event, &series->unit};

    if (!db_step(db, row)) {
        db_fail_damaged(db, "a window refers to a series that is missing");
        return false;
    }
    *series = (struct series){.has_counts = sqlite3_column_int(row, 7) != 0};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = string_table_add(&profile->tree.strings, db_text(row, (int)i + 1));
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        if (strcmp(db_text(row, 6), kind_names[kind]) == 0)
            series->kind = kind;
    return true;
}

/* Adds the window in `row` to `profile`, unless `series` is NO_ID. Its samples are checked against a tree of the size
 * `stored`. If `stored` is NULL, the window gets one sample of node 0 with its totals instead. */
static void window_rows_load(struct database *db, sqlite3_stmt *row, uint32_t series, const struct tree_size *stored,
                             struct profile *profile)
{
    struct window window = {.series = series,
                            .start_ms = db_time_ms(row, 2),
                            .end_ms = db_time_ms(row, 3),
                            .idle = sqlite3_column_int(row, 6),
                            .period_ns = sqlite3_column_int64(row, 7)};

    window.observed_start_ms = window.start_ms + sqlite3_column_int(row, 4);
    window.observed_end_ms = window.end_ms + sqlite3_column_int(row, 5);
    uint32_t index = profile_add_window(profile, &window);
    if (index == NO_ID)
        return;
    if (!stored)
        array_add(profile->arena, &profile->samples,
                  (struct sample){
                      .window = index, .count = sqlite3_column_int64(row, 8), .value = sqlite3_column_int64(row, 9)});
    else if (!window.idle)
        packed_samples_load(db, sqlite3_column_int64(row, 0), index, stored, profile);
}

struct known_series {
    int64_t row_id;
    uint32_t id; /* This is its id in the profile, or NO_ID if the request leaves it out. */
};

struct plain_read {
    struct database *db;
    const struct segment_request *request;
    struct profile *profile;
    TABLE(struct known_series) series;
};

/* Returns the profile's id for a series, or NO_ID if it is not wanted. Each series is read and filtered only once. */
static uint32_t find_series(struct plain_read *read, int64_t row_id)
{
    size_t known = read->series.count;
    uint32_t index = table_intern(read->profile->arena, &read->series, &row_id);
    uint32_t id = NO_ID;
    struct series series;

    if (index == NO_ID)
        return NO_ID;
    if (index < known)
        return read->series.items[index].id;
    if (series_row_read(read->db, row_id, read->profile, &series) &&
        request_takes_series(read->request, read->profile, &series))
        id = profile_intern_series(read->profile, &series);
    read->series.items[index].id = id;
    return id;
}

static sqlite3_stmt *query_windows(struct plain_read *read, int64_t segment_id)
{
    struct time_range range = read->request->range;

    /* The "+" keeps SQLite from using the index of end times, which spans all segments. */
    return DB_QUERY(
        read->db,
        SELECT_WINDOWS "WHERE segment_id = :segment_id AND +end_time > :from_time AND +end_time <= :to_time "
                       "ORDER BY id",
        INTEGER(":segment_id", segment_id), TIME(":from_time", range.from_ms), TIME(":to_time", range.to_ms));
}

/* Loading the tree is most of the work, so it is skipped if the request selects no window of this segment. */
static bool needs_tree(struct plain_read *read, int64_t id)
{
    if (read->request->depth == READ_FRAMES)
        return true;
    if (read->request->depth == READ_TOTALS)
        return false;
    for (sqlite3_stmt *row = query_windows(read, id); db_step(read->db, row);)
        if (find_series(read, sqlite3_column_int64(row, 1)) != NO_ID)
            return true;
    return false;
}

static bool load_tree(struct plain_read *read, int64_t id, struct error *err)
{
    struct profile *profile = read->profile;

    /* The tree must be the first to add strings, so that its ids are those of the rows. needs_tree() has added those of
     * some series, so the profile starts again. */
    *read = (struct plain_read){read->db, read->request, profile};
    if (!profile_init(profile, profile->arena, NULL, err))
        return false;
    tree_rows_load(read->db, id, &profile->tree, TREE_STRINGS_AND_MAPPINGS);
    packed_tree_load(read->db, id, &profile->tree, read->request->depth != READ_FRAMES);
    return arena_check(profile->arena, err);
}

static bool read_plain(struct plain_read *read, int64_t id, struct error *err)
{
    const struct segment_request *request = read->request;

    if (needs_tree(read, id) && !load_tree(read, id, err))
        return false;
    if (request->depth == READ_FRAMES)
        return arena_check(read->profile->arena, err);

    struct tree_size stored = tree_size_of(&read->profile->tree);
    sqlite3_stmt *row = query_windows(read, id);
    while (!read->profile->arena->failure && db_step(read->db, row))
        window_rows_load(read->db, row, find_series(read, sqlite3_column_int64(row, 1)),
                         request->depth != READ_TOTALS ? &stored : NULL, read->profile);
    return arena_check(read->profile->arena, err);
}

struct sealed_read {
    struct database *db;
    int64_t id;
};

/* The result is valid until `sql` is next started, or until db_check(). It is empty if the row is missing. */
static struct bytes fetch_part(struct database *db, const char *sql, int64_t id)
{
    sqlite3_stmt *row = DB_QUERY(db, sql, INTEGER(":id", id));
    const uint8_t *data = db_step(db, row) ? sqlite3_column_blob(row, 0) : NULL;

    return (struct bytes){data, data ? (size_t)sqlite3_column_bytes(row, 0) : 0};
}

static struct bytes fetch_head(struct database *db, int64_t id)
{
    return fetch_part(db, "SELECT head FROM _block WHERE segment_id = :id", id);
}

/* `context` is a struct sealed_read. */
static struct bytes fetch_body(void *context)
{
    const struct sealed_read *read = context;

    return fetch_part(read->db, "SELECT body FROM _block WHERE segment_id = :id", read->id);
}

/* Returns `ok`. If that is false because of damage, this adds the segment's name to the message. */
static bool name_if_damaged(const struct segment_entry *segment, bool ok, struct error *err)
{
    if (!ok && err->kind == ERROR_DAMAGE)
        error_wrap(err, "segment %lld of service %s, %s, is damaged", (long long)segment->id, segment->service,
                   time_range_label(segment_hour(segment)).text);
    return ok;
}

/* A failure of the database replaces `err`, because a part that could not be fetched also looks damaged. */
static bool conclude(struct database *db, const struct segment_entry *segment, bool ok, struct error *err)
{
    return name_if_damaged(segment, db_check(db, err) && ok, err);
}

bool segment_read(struct database *db, const struct segment_entry *segment, const struct segment_request *request,
                  struct arena *arena, struct profile *profile, struct error *err)
{
    bool ok;

    if (!profile_init(profile, arena, NULL, err))
        return false;
    if (segment->is_sealed)
        ok = block_decode(fetch_head(db, segment->id), fetch_body, &(struct sealed_read){db, segment->id}, request,
                          profile, err);
    else
        ok = read_plain(&(struct plain_read){db, request, profile}, segment->id, err);
    return conclude(db, segment, ok, err);
}

bool segment_check(struct database *db, const struct segment_entry *segment, struct error *err)
{
    struct block block = {.head = fetch_head(db, segment->id)};

    block.body = fetch_body(&(struct sealed_read){db, segment->id});
    return conclude(db, segment, block_check(&block, err), err);
}

bool segment_fetch(struct database *db, const struct segment_entry *segment, struct arena *arena, struct block *block,
                   struct error *err)
{
    assert(segment->is_sealed);
    block->head = fetch_head(db, segment->id);
    block->head.data = (const uint8_t *)arena_copy(arena, block->head);
    block->body = fetch_body(&(struct sealed_read){db, segment->id});
    block->body.data = (const uint8_t *)arena_copy(arena, block->body);
    return conclude(db, segment, arena_check(arena, err), err);
}

static struct bytes body_of(void *block)
{
    return ((struct block *)block)->body;
}

bool segment_decode(const struct segment_entry *segment, struct block *block, const struct segment_request *request,
                    struct arena *arena, struct profile *profile, struct error *err)
{
    return profile_init(profile, arena, NULL, err) &&
           name_if_damaged(segment, block_decode(block->head, body_of, block, request, profile, err), err);
}

enum tree_part { STRINGS, MAPPINGS, FRAMES, NODES, PART_COUNT };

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
static sqlite3_stmt *find_row(struct loader *loader, const char *sql, uint32_t id)
{
    sqlite3_stmt *row = DB_QUERY(loader->db, sql, INTEGER(":segment_id", loader->segment_id), INTEGER(":first_id", id));

    if (db_step(loader->db, row) && sqlite3_column_int64(row, 0) == id)
        return row;
    db_fail_damaged(loader->db, "a call tree has a missing row");
    return NULL;
}

/* Each of the next four returns the profile's id for a stored id, or 0 after a failure. */

static uint32_t translate_string(struct loader *loader, uint32_t stored_id)
{
    uint32_t id = find_translation(loader, STRINGS, stored_id);

    if (id != NO_ID)
        return id;
    sqlite3_stmt *row = find_row(loader, select_strings, stored_id);
    if (!row)
        return 0;
    return add_translation(loader, STRINGS, stored_id, string_table_add(&loader->tree->strings, db_text(row, 1)));
}

static uint32_t translate_mapping(struct loader *loader, uint32_t stored_id)
{
    uint32_t id = find_translation(loader, MAPPINGS, stored_id);

    if (id != NO_ID)
        return id;
    sqlite3_stmt *row = find_row(loader, select_mappings, stored_id);
    if (!row)
        return 0;
    struct mapping mapping = mapping_row_read(row);
    mapping.file = translate_string(loader, mapping.file);
    mapping.build_id = translate_string(loader, mapping.build_id);
    return add_translation(loader, MAPPINGS, stored_id, call_tree_mapping(loader->tree, &mapping));
}

static uint32_t translate_frame(struct loader *loader, uint32_t stored_id)
{
    uint32_t id = find_translation(loader, FRAMES, stored_id);

    if (id != NO_ID)
        return id;
    sqlite3_stmt *row = find_row(loader, select_frames, stored_id);
    if (!row)
        return 0;
    struct frame frame = frame_row_read(row);
    frame.name = translate_string(loader, frame.name);
    frame.file = translate_string(loader, frame.file);
    frame.mapping = translate_mapping(loader, frame.mapping);
    return add_translation(loader, FRAMES, stored_id, call_tree_frame(loader->tree, &frame));
}

/* This walks up to the first ancestor that is known, and adds the nodes on the way back down. A parent's id must be
 * lower than its child's, so that damaged rows cannot make a loop. */
static uint32_t translate_node(struct loader *loader, uint32_t stored_id)
{
    uint32_t id;

    loader->path.count = 0;
    while ((id = find_translation(loader, NODES, stored_id)) == NO_ID) {
        sqlite3_stmt *row = find_row(loader, select_nodes, stored_id);
        if (!row || id_at(row, 1) >= stored_id) {
            db_fail_damaged(loader->db, "a call tree has a wrong row");
            return 0;
        }
        array_add(&loader->scratch, &loader->path, (struct path_node){stored_id, id_at(row, 2)});
        stored_id = id_at(row, 1);
    }
    while (loader->path.count) {
        struct path_node node = loader->path.items[--loader->path.count];
        uint32_t frame = translate_frame(loader, node.stored_frame);
        id = add_translation(loader, NODES, node.stored_id, call_tree_child(loader->tree, id, frame));
    }
    return id;
}

/* Replaces the segment's ids in the samples of `profile` with ids of the profile's own tree. */
static void translate_samples(struct database *db, int64_t segment_id, struct profile *profile)
{
    struct loader loader = {db, segment_id, &profile->tree, .scratch.limit_bytes = profile->arena->limit_bytes};

    for (size_t i = 0; i < profile->samples.count && !db->failed && !loader.scratch.failure; i++) {
        struct sample *sample = &profile->samples.items[i];
        sample->thread = translate_string(&loader, sample->thread);
        sample->node = translate_node(&loader, sample->node);
    }
    if (loader.scratch.failure)
        profile->arena->failure = loader.scratch.failure;
    arena_release(&loader.scratch);
}

bool segment_read_windows(struct database *db, const struct window_run *run, struct profile *profile, struct error *err)
{
    /* Any id passes at first. translate_samples() then finds out whether it has a row. */
    static const struct tree_size any_size = {UINT32_MAX, UINT32_MAX, UINT32_MAX, UINT32_MAX};
    sqlite3_stmt *row = DB_QUERY(
        db, SELECT_WINDOWS "WHERE segment_id = :segment_id ORDER BY id LIMIT :limit OFFSET :first",
        INTEGER(":segment_id", run->segment_id), INTEGER(":first", run->first), INTEGER(":limit", run->max_windows));

    assert(profile->samples.count == 0);
    while (profile->samples.count < run->enough_samples && !profile->arena->failure && db_step(db, row)) {
        struct series series;
        if (!series_row_read(db, sqlite3_column_int64(row, 1), profile, &series))
            break;
        window_rows_load(db, row, profile_intern_series(profile, &series), &any_size, profile);
    }
    translate_samples(db, run->segment_id, profile);
    return db_check(db, err) && arena_check(profile->arena, err);
}
