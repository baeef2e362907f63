/* storage/reader.c: a reader is a read-only connection with one transaction, which lasts until it is closed.
 *
 * reader_read() lists the segments of a range, and reads each into an arena of its own, which is released as soon as
 * the consumer has seen it. So memory follows the size of a segment, and not the length of the range. With threads, the
 * next few blocks are decoded while the consumer works, but it still gets them in order. */
#include "storage/reader.h"

#include <stdlib.h>

#include "core/log.h"
#include "core/parallel_task.h"
#include "core/threads.h"
#include "storage/id_index.h"
#include "storage/internal.h"
#include "storage/migrations.h"
#include "storage/outbox.h"
#include "storage/segment_reader.h"

/* SQLite checks the deadline after this many instructions of its virtual machine. */
#define STEPS_BETWEEN_CLOCK_READS 10000

struct reader {
    struct database db;
    struct reader_limits limits;
    TABLE(int64_t) damaged; /* These are the ids of the damaged segments that were skipped. */
    char path[];
};

static bool check(struct reader *reader, struct error *err)
{
    return db_check(&reader->db, err) || error_wrap(err, "database %s", reader->path);
}

/* This is SQLite's progress handler. A true result interrupts the statement. */
static int is_overdue(void *context)
{
    struct error ignored;

    return !deadline_check(((struct reader *)context)->limits.deadline, &ignored);
}

static bool connect_reader(struct reader *reader, struct error *err)
{
    struct database *db = &reader->db;
    int version;

    db_connect_reader(db, reader->path);
    if (db->connection && reader->limits.deadline)
        sqlite3_progress_handler(db->connection, STEPS_BETWEEN_CLOCK_READS, is_overdue, reader);
    if (!migrations_version(db, &store_migrations, &version, err))
        return false;
    /* A file of format 1 is read as it is (storage/format_1.h). */
    return version > 0 ||
           error_set(err, ERROR_INPUT, "it is empty; fill it with `stackwell run` or `stackwell import`");
}

bool reader_check_file(const char *path, struct error *err)
{
    return migrations_check_file(path, &store_migrations, err) || error_wrap(err, "database %s", path);
}

struct reader *reader_open(const char *path, const struct reader_limits *limits, struct error *err)
{
    struct reader *reader = calloc(1, sizeof *reader + strlen(path) + 1);

    ASSERT_MAY_BLOCK();
    if (!reader) {
        error_set(err, ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    memcpy(reader->path, path, strlen(path) + 1);
    reader->limits = *limits;
    if (connect_reader(reader, err))
        return reader;
    error_wrap(err, "database %s", path);
    reader_close(reader);
    return NULL;
}

void reader_close(struct reader *reader)
{
    if (!reader)
        return;
    db_close(&reader->db);
    free(reader);
}

/* Handles the failure `err` of one segment. Returns true if it is damage, which is no reason to refuse the others. */
static bool skip_if_damaged(struct reader *reader, const struct segment_entry *segment, struct error *err)
{
    if (err->kind == ERROR_SYSTEM)
        return error_wrap(err, "database %s", reader->path);
    if (err->kind != ERROR_DAMAGE)
        return false;

    size_t known = reader->damaged.count;
    if (table_intern(&reader->db.arena, &reader->damaged, &segment->id) == known && reader->limits.logs_damage)
        log_warning("database %s: %s; it is left out", reader->path, err->message);
    return true;
}

size_t reader_damaged_count(const struct reader *reader)
{
    return reader->damaged.count;
}

/* One segment on its way to the consumer. While `work` runs, only its thread touches the other members. */
struct segment_part {
    struct parallel_task work;
    struct segment_scan scan;
    struct segment_request totals; /* The scan has this request if the segment lacks the ids that are wanted. */
    struct arena arena;
    struct block block;
    struct profile profile;
    bool ok;
    struct error error;
};

static void decode_part(struct parallel_task *work)
{
    struct segment_part *part = (struct segment_part *)work;

    part->ok = segment_scan_decode(&part->scan, &part->block, &part->arena, &part->error);
}

/* Reads a segment, or fetches its block and starts a thread to decode that. Only the calling thread uses the
 * connection, as everything must be read in its one transaction. */
static void begin_part(struct reader *reader, struct segment_part *part, bool in_background)
{
    const struct segment_request *request = part->scan.request;

    part->arena.limit_bytes = reader->limits.memory_bytes;
    if (request->ids && request->depth != READ_TOTALS &&
        !id_index_may_have(&reader->db, part->scan.segment->id, request->ids)) {
        part->totals = *request;
        part->totals.depth = READ_TOTALS;
        part->scan.request = &part->totals;
        in_background = false;
    }
    if (!in_background)
        part->ok = segment_scan_start(&part->scan, &part->arena, &part->error);
    else if (segment_fetch(&reader->db, part->scan.segment, &part->arena, &part->block, &part->error))
        parallel_task_start(&part->work, decode_part);
}

/* A consumer that has asked for samples gets samples, so it need not know that a segment was passed over. */
static bool pass_totals_as_samples(struct profile *profile, struct error *err)
{
    uint32_t node = call_tree_stack(&profile->tree, NULL, 0, 0, false);

    profile->depth = READ_SAMPLES;
    for (size_t i = 0; i < profile->samples.count; i++)
        profile->samples.items[i].node = node;
    return arena_check(profile->arena, err);
}

static bool deliver_part(struct reader *reader, struct segment_part *part, struct consumer *consumer, struct error *err)
{
    parallel_task_finish(&part->work);
    while (part->ok) {
        if (part->scan.request == &part->totals && !pass_totals_as_samples(&part->profile, err))
            return false;
        if (part->profile.windows.count && !consumer->consume(consumer, &part->profile, err))
            return false;
        if (!part->scan.has_more)
            return true;
        part->ok = segment_scan_next(&part->scan, &part->error);
    }
    *err = part->error;
    return skip_if_damaged(reader, part->scan.segment, err);
}

static void release_part(struct segment_part *part)
{
    parallel_task_finish(&part->work);
    segment_scan_end(&part->scan);
    arena_release(&part->arena);
}

static int compare_newest_first(const void *left, const void *right)
{
    const struct segment_entry *a = left, *b = right;
    int order = COMPARE(segment_span(b).to_ms, segment_span(a).to_ms);

    return order ? order : COMPARE(a->id, b->id);
}

bool reader_read(struct reader *reader, const struct segment_request *request, struct consumer *consumer,
                 struct error *err)
{
    struct arena arena = {0};
    struct segment_part parts[PARALLEL_TASKS_MAX] = {0};
    size_t thread_count = reader->limits.uses_threads && request->depth == READ_SAMPLES ? parallel_task_limit() : 0;
    size_t width = MAX(thread_count, 1);
    segment_entry_array segments =
        segments_list(&reader->db, request->range, request->filter ? request->filter->service : NULL, &arena);
    bool ok = check(reader, err) && arena_check(&arena, err);

    ASSERT_MAY_BLOCK();
    if (segments.count)
        qsort(segments.items, segments.count, sizeof *segments.items, compare_newest_first);
    for (size_t i = 0, begun = 0; ok && i < segments.count; i++) {
        ok = deadline_check(reader->limits.deadline, err);
        if (!ok)
            break;
        /* `parts` is a ring. Begin segment i if need be, and then the sealed segments that directly follow it. */
        for (; begun < MIN(i + width, segments.count) && (begun == i || segments.items[begun].is_sealed); begun++) {
            struct segment_part *part = &parts[begun % width];
            *part = (struct segment_part){.scan = {&reader->db, &segments.items[begun], request, &part->profile}};
            begin_part(reader, part, begun > i);
        }
        consumer->horizon_ms = segment_span(&segments.items[i]).to_ms + OBSERVED_PAST_END_MS;
        ok = deliver_part(reader, &parts[i % width], consumer, err);
        release_part(&parts[i % width]);
    }
    /* After a failure, some threads may still be decoding. */
    for (size_t i = 0; i < width; i++)
        release_part(&parts[i]);
    arena_release(&arena);
    return ok;
}

bool reader_has_ids(struct reader *reader, struct time_range range, const char *service, const char *key, bool *has_ids,
                    struct error *err)
{
    struct arena arena = {0};
    segment_entry_array segments = segments_list(&reader->db, range, service, &arena);

    *has_ids = false;
    for (size_t i = 0; i < segments.count && !*has_ids; i++)
        *has_ids = id_index_has_key(&reader->db, segments.items[i].id, key);

    bool ok = check(reader, err) && arena_check(&arena, err);
    arena_release(&arena);
    return ok;
}

bool reader_has_metrics(struct reader *reader, const char *service, bool *has_metrics, struct error *err)
{
    *has_metrics = DB_INTEGER(
        &reader->db, "SELECT 1 FROM _series WHERE kind = 'metric' AND (:service IS NULL OR service = :service)",
        TEXT(":service", service));
    return check(reader, err);
}

bool reader_unsent(struct reader *reader, const char *destination, struct arena *arena, struct outbox_batch *batch,
                   struct error *err)
{
    return outbox_read(&reader->db, destination, arena, batch, err) || error_wrap(err, "database %s", reader->path);
}

bool reader_held_back(struct reader *reader, int64_t retention_ms, struct held_back *held_back, struct error *err)
{
    *held_back = trusted_clock_find_held_back(&reader->db, retention_ms, time_now_ms());
    return check(reader, err);
}

bool reader_policy(struct reader *reader, struct storage_policy *policy, bool *is_stored, struct error *err)
{
    *is_stored = storage_read_policy(&reader->db, policy);
    return check(reader, err);
}

bool reader_usage(struct reader *reader, struct arena *arena, struct usage *usage, struct error *err)
{
    *usage = usage_read(&reader->db, arena);
    return check(reader, err) && arena_check(arena, err);
}

bool reader_check_blocks(struct reader *reader, struct error *err)
{
    struct arena arena = {0};
    segment_entry_array segments = segments_list(&reader->db, TIME_RANGE_ALL, NULL, &arena);
    bool ok = check(reader, err) && arena_check(&arena, err);

    for (size_t i = 0; ok && i < segments.count; i++) {
        const struct segment_entry *segment = &segments.items[i];
        if (segment->is_sealed && !segment_check(&reader->db, segment, err))
            ok = skip_if_damaged(reader, segment, err);
    }
    arena_release(&arena);
    return ok;
}

bool reader_targets(struct reader *reader, struct arena *arena, target_status_array *targets, struct error *err)
{
    *targets = health_read_targets(&reader->db, arena);
    return check(reader, err) && arena_check(arena, err);
}

bool reader_gaps(struct reader *reader, const struct gap_request *request, struct arena *arena, gap_array *gaps,
                 struct error *err)
{
    sqlite3_stmt *row =
        DB_QUERY(&reader->db,
                 "SELECT start_time, end_time, service, instance, event, reason, count, detail FROM _gap "
                 "WHERE end_time > :from_time AND start_time <= :to_time ORDER BY end_time DESC",
                 TIME(":from_time", request->range.from_ms), TIME(":to_time", request->range.to_ms));

    *gaps = (gap_array){0};
    while (gaps->count < request->limit && !arena->failure && db_step(&reader->db, row)) {
        struct gap gap = {db_time_ms(row, 0),
                          db_time_ms(row, 1),
                          db_text(row, 2),
                          db_text(row, 3),
                          (const char *)sqlite3_column_text(row, 4),
                          db_text(row, 5),
                          sqlite3_column_int64(row, 6)};
        if (request->includes && !request->includes(&gap, request->context))
            continue;
        gap.service = db_copy_text(row, 2, arena);
        gap.instance = db_copy_text(row, 3, arena);
        gap.event = db_copy_text(row, 4, arena);
        gap.reason = db_copy_text(row, 5, arena);
        gap.detail = db_copy_text(row, 7, arena);
        array_add(arena, gaps, gap);
    }
    return check(reader, err) && arena_check(arena, err);
}
