/* storage/rewriting.c: a plain segment is read and written whole. A block is passed part by part into a builder, while
 * the old parts are subtracted from its summary and the new ones are added. */
#include "storage/rewriting.h"

#include "storage/hour_summary.h"
#include "storage/internal.h"
#include "storage/segment/builder.h"
#include "storage/sql.h"

bool new_block_make(struct new_block *made, const struct block_builder *builder, struct arena *arena, struct error *err)
{
    *made = (struct new_block){.weight = block_builder_weight(builder),
                               .window_count = builder->profile.windows.count,
                               .first_hour_end = INT64_MAX};
    for (size_t i = 0; i < made->window_count; i++)
        made->first_hour_end = MIN(made->first_hour_end, hour_end_of(builder->profile.windows.items[i].end_ms));
    made->ids = id_index_make(&builder->profile.tree.strings, 0, arena);
    return arena_check(arena, err) && block_encode(builder, arena, &made->block, err);
}

bool store_put_block(struct store *store, struct segment_entry *segment, const struct new_block *made,
                     struct hour_summary *summary, struct error *err)
{
    struct database *db = task_db(store);

    if (segment->is_thinned)
        segment->hour_end = made->first_hour_end;
    segment->is_sealed = true;
    segment->id = DB_INTEGER(
        db, sql_put_block_segment, INTEGER(":id", segment->id), TEXT(":service", segment->service),
        INTEGER(":hour_end", segment->hour_end), TEXT(":state", segment->is_thinned ? "thinned" : "sealed"),
        INTEGER(":weight", made->weight), INTEGER(":window_count", segment->is_thinned ? 0 : made->window_count),
        INTEGER(":bytes", made->block.head.size + made->block.body.size + made->ids.hashes.size));
    DB_RUN(db, "INSERT INTO _block (segment_id, head, body) VALUES (:id, :head, :body)", INTEGER(":id", segment->id),
           BLOB(":head", made->block.head), BLOB(":body", made->block.body));
    id_index_save(db, segment->id, 0, made->ids);
    return hour_summary_store(summary, db, segment, err);
}

bool store_add_thinned(struct store *store, const struct profile *profile, const char *service, struct error *err)
{
    struct arena arena = {0};
    struct block_builder builder;
    struct hour_summary summary = {0};
    struct new_block made;
    bool ok =
        block_builder_init(&builder, err) && block_builder_add(&builder, profile, err) &&
        hour_summary_add(&summary, profile, 1, err) && new_block_make(&made, &builder, &arena, err) &&
        store_put_block(store, &(struct segment_entry){.service = service, .is_thinned = true}, &made, &summary, err);

    block_builder_release(&builder);
    hour_summary_release(&summary);
    arena_release(&arena);
    return ok;
}

/* Deletes a segment's contents, and gives it a new id. Then neither another process's cached tree nor a block that is
 * being prepared can be mistaken for the new contents. */
static void empty_and_renumber(struct store *store, struct segment_entry *segment)
{
    struct database *db = task_db(store);
    int64_t new_id =
        db_integer(db, "UPDATE sqlite_sequence SET seq = seq + 1 WHERE name = '_segment' RETURNING seq", NULL);

    segment_cache_remove(&store->segments, segment->id);
    segment_rows_delete(db, segment->id);
    DB_RUN(db, "UPDATE _segment SET id = :new_id WHERE id = :id", INTEGER(":id", segment->id),
           INTEGER(":new_id", new_id));
    DB_RUN(db, "UPDATE _unsent SET segment_id = :new_id WHERE segment_id = :id", INTEGER(":id", segment->id),
           INTEGER(":new_id", new_id));
    segment->id = new_id;
}

struct rewriter {
    struct consumer consumer;
    segment_change *change;
    void *context;
    bool has_cursor;
    struct arena arena;
    struct block_builder builder;
    struct hour_summary summary;
};

static bool change_part(struct rewriter *rewriter, const struct profile *stored, struct profile *changed,
                        struct error *err)
{
    if (!rewriter->change(rewriter->context, stored, &rewriter->arena, changed, err))
        return false;
    assert((!rewriter->has_cursor || changed->windows.count == stored->windows.count) && "cursors count windows");
    return true;
}

static bool rewrite_plain(struct store *store, struct segment_entry *segment, struct rewriter *rewriter,
                          struct error *err)
{
    struct profile stored, changed;

    if (!segment_read(task_db(store), segment, SEGMENT_WHOLE, &rewriter->arena, &stored, err) ||
        !change_part(rewriter, &stored, &changed, err))
        return false;
    empty_and_renumber(store, segment);
    if (changed.windows.count)
        segment_rows_save(task_db(store), segment->id, &changed);
    else
        segment_delete(&store->segments, task_db(store), segment->id);
    return arena_check(&rewriter->arena, err);
}

static bool rewrite_part(struct consumer *consumer, const struct profile *stored, struct error *err)
{
    struct rewriter *rewriter = (struct rewriter *)consumer;
    struct profile changed;
    bool ok = change_part(rewriter, stored, &changed, err) && block_builder_add(&rewriter->builder, &changed, err) &&
              (profile_is_thinned(stored) || hour_summary_add(&rewriter->summary, stored, -1, err)) &&
              hour_summary_add(&rewriter->summary, &changed, 1, err);

    arena_release(&rewriter->arena);
    return ok;
}

static bool rewrite_block(struct store *store, struct segment_entry *segment, struct rewriter *rewriter,
                          struct error *err)
{
    struct database *db = task_db(store);
    struct new_block made;

    if (!block_builder_init(&rewriter->builder, err) || !segment_consume(db, segment, NULL, &rewriter->consumer, err) ||
        !new_block_make(&made, &rewriter->builder, &rewriter->arena, err))
        return false;
    empty_and_renumber(store, segment);
    if (made.window_count)
        return store_put_block(store, segment, &made, &rewriter->summary, err);
    segment_delete(&store->segments, db, segment->id);
    return segment->is_thinned || hour_summary_drop_if_unused(db, segment) ||
           hour_summary_store(&rewriter->summary, db, segment, err);
}

bool store_rewrite_segment(struct store *store, struct segment_entry *segment, segment_change *change, void *context,
                           struct error *err)
{
    struct rewriter rewriter = {{rewrite_part}, change, context, outbox_has_cursor(task_db(store), segment->id)};
    bool ok = (segment->is_sealed ? rewrite_block : rewrite_plain)(store, segment, &rewriter, err);

    block_builder_release(&rewriter.builder);
    hour_summary_release(&rewriter.summary);
    arena_release(&rewriter.arena);
    return ok;
}
