/* storage/trusted_clock.c: each reading compares how far the system clock and the monotonic clock have moved. The row
 * of _clock is written every few minutes. It is read each second, because `stackwell confirm-clock` writes it too. */
#include "storage/trusted_clock.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/log.h"
#include "storage/format_1.h"
#include "storage/internal.h"

#define STORE_EVERY_MS (5 * MINUTE_MS)
/* A lag of up to this is trusted at once. It covers the age of the stored time, and an ordinary restart. */
#define TOLERANCE_MS (15 * MINUTE_MS)
#define SMALLEST_JUMP_MS MINUTE_MS
#define CATCH_UP_SPEED 2
/* A trusted time that stays ahead of the system clock for this long was itself wrong. */
#define LONGEST_BEHIND_MS DAY_MS
/* With a correct clock, no gap ends later than the current hour. */
#define FARTHEST_GAP_END_MS (2 * HOUR_MS)

static int64_t read_stored_ms(struct database *db)
{
    return db_integer(db, "SELECT trusted_ms FROM _clock", NULL);
}

static void write_stored_ms(struct database *db, int64_t trusted_ms)
{
    DB_RUN(db, "REPLACE INTO _clock (rowid, trusted_ms) VALUES (1, :trusted_ms)", INTEGER(":trusted_ms", trusted_ms));
}

static struct held_back find_held_back(struct database *db, int64_t retention_ms, int64_t trusted_ms, int64_t now_ms)
{
    struct held_back held_back = {trusted_ms};

    if (!retention_ms || !trusted_ms || now_ms - trusted_ms <= TOLERANCE_MS)
        return held_back;
    sqlite3_stmt *row = DB_QUERY(db,
                                 "SELECT count(DISTINCT hour_end), min(hour_end) - 3600, max(hour_end) FROM _segment "
                                 "WHERE hour_end > :from AND hour_end <= :to",
                                 TIME(":from", trusted_ms - retention_ms), TIME(":to", now_ms - retention_ms));
    if (db_step(db, row))
        held_back =
            (struct held_back){trusted_ms, sqlite3_column_int64(row, 0), {db_time_ms(row, 1), db_time_ms(row, 2)}};
    return held_back;
}

struct held_back trusted_clock_find_held_back(struct database *db, int64_t retention_ms, int64_t now_ms)
{
    bool has_table = !format_1_is_whole_file(db); /* A reader does not migrate the file. */

    return find_held_back(db, retention_ms, has_table ? read_stored_ms(db) : 0, now_ms);
}

const char *held_back_describe(const struct held_back *held_back, const char *path, struct arena *arena)
{
    return arena_printf(arena,
                        "the clock is %s ahead of the last time that can be trusted, so retention holds back %lld "
                        "hour%s of history, %s. If the clock is right, run `stackwell confirm-clock --db %s`",
                        duration_label(time_now_ms() - held_back->trusted_ms).text, (long long)held_back->hour_count,
                        held_back->hour_count == 1 ? "" : "s", time_range_label(held_back->span).text, path);
}

struct held_back store_find_held_back(struct store *store)
{
    return trusted_clock_find_held_back(task_db(store), store->policy.retention_ms, time_now_ms());
}

bool trusted_clock_confirm(struct store *store, void *held_back, struct error *err)
{
    *(struct held_back *)held_back = store_find_held_back(store);
    write_stored_ms(task_db(store), time_now_ms());
    return true;
}

void trusted_clock_note_import(struct database *db)
{
    DB_RUN(db, "REPLACE INTO _clock (rowid, trusted_ms) SELECT 1, :now_ms WHERE NOT EXISTS (SELECT 1 FROM _policy)",
           INTEGER(":now_ms", time_now_ms()));
}

/* A jump gets a gap where it happens. One that undoes it gets a gap over all the time that was wrongly dated. */
static void note_jump(struct trusted_clock *clock, int64_t jump_ms, int64_t now_ms)
{
    int64_t before_ms = now_ms - jump_ms;
    const char *direction = jump_ms > 0 ? "ahead" : "back";

    if (clock->offset_ms && llabs(clock->offset_ms + jump_ms) < SMALLEST_JUMP_MS) {
        snprintf(clock->detail, sizeof clock->detail,
                 "the clock was wrong by %s, so the data of this time is dated too %s",
                 duration_label(llabs(jump_ms)).text, jump_ms > 0 ? "early" : "late");
        clock->unrecorded = (struct time_range){clock->jumped_at_ms, now_ms};
        clock->offset_ms = 0;
    } else {
        snprintf(clock->detail, sizeof clock->detail, "the clock jumped %s %s%s", duration_label(llabs(jump_ms)).text,
                 direction, jump_ms > 0 ? ", or the host was suspended" : "");
        clock->unrecorded = (struct time_range){before_ms, before_ms};
        clock->jumped_at_ms = before_ms;
        clock->offset_ms = jump_ms;
    }
    clock->has_unrecorded = true;
    clock->sync_due_ms = 0;
    log_warning("the system clock has jumped %s %s", duration_label(llabs(jump_ms)).text, direction);
}

/* Moves the trusted time on, by what `elapsed_ms` of real time allows. */
static void advance(struct trusted_clock *clock, int64_t elapsed_ms)
{
    int64_t reachable_ms = clock->trusted_ms + CATCH_UP_SPEED * elapsed_ms;

    /* While the system clock is behind, the trusted time waits, so that the way back is no jump. */
    clock->behind_ms = clock->wall_ms < clock->trusted_ms ? clock->behind_ms + elapsed_ms : 0;
    if (clock->wall_ms < clock->trusted_ms && clock->behind_ms < LONGEST_BEHIND_MS)
        return;
    /* A host with no clock of its own starts in 1970, and such a time must not hold retention back. */
    if (clock->wall_ms - reachable_ms <= TOLERANCE_MS || !time_is_plausible(clock->trusted_ms, TIME_MAX_MS))
        clock->trusted_ms = clock->wall_ms;
    else
        clock->trusted_ms = reachable_ms;
}

/* One exchange with the database. It works on a copy of the clock's time, which counts only if the task is committed.
 */
struct sync {
    const struct trusted_clock *clock;
    int64_t trusted_ms, stored_ms;
    struct held_back held_back;
};

/* A gap that was open while the clock was ahead would otherwise cover all the data that is yet to come. */
static void end_gaps_that_reach_ahead(struct database *db, int64_t now_ms)
{
    DB_RUN(db, "UPDATE _gap SET end_time = :now WHERE end_time > :far AND start_time <= :now", TIME(":now", now_ms),
           TIME(":far", now_ms + FARTHEST_GAP_END_MS));
}

static bool sync_with_database(struct store *store, void *context, struct error *err)
{
    struct sync *sync = context;
    const struct trusted_clock *clock = sync->clock;
    struct database *db = task_db(store);

    sync->stored_ms = read_stored_ms(db);
    sync->trusted_ms = clock->trusted_ms;
    /* If this clock did not write the stored time, the previous run or `confirm-clock` did. */
    if (sync->stored_ms != clock->stored_ms)
        sync->trusted_ms = MAX(sync->trusted_ms, sync->stored_ms);
    if (!sync->trusted_ms)
        sync->trusted_ms = clock->wall_ms;
    /* A write can fail where a read does not, and maintenance must get its time on a full disk too. */
    if ((clock->trusted_ms || !sync->stored_ms) && llabs(sync->trusted_ms - sync->stored_ms) >= STORE_EVERY_MS) {
        write_stored_ms(db, sync->trusted_ms);
        sync->stored_ms = sync->trusted_ms;
    }
    if ((!clock->trusted_ms || clock->has_unrecorded) && clock->wall_ms >= sync->trusted_ms - TOLERANCE_MS)
        end_gaps_that_reach_ahead(db, clock->wall_ms);
    if (clock->has_unrecorded)
        store_add_gap(store, &(struct gap){.start_ms = clock->unrecorded.from_ms,
                                           .end_ms = clock->unrecorded.to_ms,
                                           .service = GAP_ALL_SERVICES,
                                           .instance = "",
                                           .reason = GAP_CLOCK_JUMP,
                                           .count = 1,
                                           .detail = clock->detail,
                                           .slack_ms = SECOND_MS});
    sync->held_back = find_held_back(db, store->policy.retention_ms, sync->trusted_ms, clock->wall_ms);
    return true;
}

static void sync_clock(struct trusted_clock *clock, struct writer *writer)
{
    struct sync sync = {clock};
    struct arena arena = {0};
    struct error ignored; /* The store itself logs why it cannot be written. */

    clock->sync_due_ms = clock->monotonic_ms + SECOND_MS;
    if (!writer_run(writer, sync_with_database, &sync, &ignored))
        return;
    clock->trusted_ms = sync.trusted_ms;
    clock->stored_ms = sync.stored_ms;
    clock->has_unrecorded = false;
    advance(clock, 0);
    if (sync.held_back.hour_count && !clock->has_warned)
        log_warning("database %s: %s", writer->store->name,
                    held_back_describe(&sync.held_back, writer->store->name, &arena));
    if (clock->has_warned && clock->trusted_ms >= clock->wall_ms)
        log_info("database %s: retention trusts the clock again", writer->store->name);
    clock->has_warned = clock->trusted_ms < clock->wall_ms && (clock->has_warned || sync.held_back.hour_count);
    arena_release(&arena);
}

int64_t trusted_clock_read(struct trusted_clock *clock, struct writer *writer)
{
    int64_t wall_ms = time_now_ms(), monotonic_ms = time_monotonic_ms();
    int64_t elapsed_ms = monotonic_ms - clock->monotonic_ms, jump_ms = wall_ms - clock->wall_ms - elapsed_ms;

    if (clock->wall_ms && llabs(jump_ms) >= SMALLEST_JUMP_MS)
        note_jump(clock, jump_ms, wall_ms);
    clock->wall_ms = wall_ms;
    clock->monotonic_ms = monotonic_ms;
    /* A virtual machine that is restored may see both clocks jump, so the elapsed time is capped. */
    if (clock->trusted_ms)
        advance(clock, MIN(elapsed_ms, TOLERANCE_MS));
    if (monotonic_ms >= clock->sync_due_ms)
        sync_clock(clock, writer);
    clock->lag_ms = clock->trusted_ms ? MAX(wall_ms - clock->trusted_ms, 0) : 0;
    return MIN(wall_ms, clock->trusted_ms);
}
