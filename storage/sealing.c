#include "storage/sealing.h"

#include "storage/internal.h"
#include "storage/summary_rows.h"
#include "storage/window_rows.h"

bool seal_prepare(struct seal *seal, const char *path, struct error *err)
{
    struct database db = {0};

    db_connect_reader(&db, path);
    bool ok = db_check(&db, err) && segment_read(&db, &seal->segment, SEGMENT_WHOLE, &seal->arena, &seal->profile, err);
    db_close(&db);
    return ok && block_encode(&seal->profile, &seal->arena, &seal->block, err);
}

static void put_block(struct database *db, int64_t id, const struct block *block)
{
    DB_RUN(db, sql_put_block, INTEGER(":id", id), BLOB(":head", block->head), BLOB(":body", block->body));
}

bool store_finish_seal(struct store *store, const struct seal *seal, struct error *err)
{
    struct database *db = &store->db;

    if (!DB_RUN(db, sql_seal_segment, INTEGER(":id", seal->segment.id)))
        return true;
    segment_rows_delete(db, seal->segment.id); /* First, so that the rest takes their pages. */
    put_block(db, seal->segment.id, &seal->block);
    return summary_rows_add(db, &seal->segment, &seal->profile, 1, err);
}

bool store_rewrite_segment(struct store *store, struct segment_entry *segment, const struct profile *stored,
                           const struct profile *changed, struct error *err)
{
    struct database *db = &store->db;
    int64_t new_id = db_integer(db, sql_take_segment_id, NULL);

    segments_forget_one(&store->segments, segment->id);
    segment_rows_delete(db, segment->id);
    DB_RUN(db, sql_renumber_segment, INTEGER(":id", segment->id), INTEGER(":new_id", new_id));
    DB_RUN(db, sql_renumber_cursors, INTEGER(":id", segment->id), INTEGER(":new_id", new_id));
    segment->id = new_id;
    if (!segment->is_sealed) {
        segment_rows_save(db, new_id, changed);
        return arena_check(changed->arena, err);
    }
    struct block block;
    if (!block_encode(changed, changed->arena, &block, err))
        return false;
    put_block(db, new_id, &block);
    return summary_rows_add(db, segment, stored, -1, err) && summary_rows_add(db, segment, changed, 1, err);
}
