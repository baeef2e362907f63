/* tests/faults/fake_lists.c: a set of targets is a number, with one bit for each. The check holds the daemon to these
 * promises:
 *
 *   - The targets of a list that works are the ones that run.
 *   - A list that is broken or out of reach keeps the targets of a valid version.
 *   - A gap covers the outage, and grows for as long as the outage lasts.
 *   - No gap appears or grows while a list works. */
#include "tests/faults/fake_lists.h"

#include <sys/stat.h>
#include <unistd.h>

#include "core/gap.h"
#include "core/sqlite.h"
#include "core/times.h"
#include "tests/faults/audit.h"
#include "tests/faults/fake_loop.h"
#include "tests/support/support.h"

#define TARGET_COUNT 2
#define LIST_URL "http://registry.test/"
#define LISTED_HOST ".listed.test"
#define FROM_GAPS "FROM gaps WHERE reason = '" GAP_DISCOVERY "' AND service = :service"
/* A refresh and the simulation's tick together take at most this long. */
#define NOTICE_MS SECOND_MS
/* An outage at a check has been noticed for at least this long. */
#define NOTICED_FOR_MS (2 * SECOND_MS)

struct list {
    const char *service;
    const char *text; /* It is NULL if the file is deleted. */
    bool is_broken, is_out_of_reach;
    unsigned targets;    /* These are the targets of the latest valid version. */
    unsigned possible;   /* This has one bit for each set of targets that the daemon may have now. */
    int64_t worked_ms;   /* The daemon's current outage cannot have begun before this, by the monotonic clock. */
    bool may_have_grown; /* The list has had a fault since the last check. */
    int64_t gap_size;    /* This is a measure of all its gaps at the last check. */
};

static struct lists {
    struct arena *arena;
    const char *link, *folder, *file; /* The daemon reaches the folder through the symbolic link. */
    struct list on_disk, at_url;
    int64_t clock_offset_ms, stepped_ms; /* A check last found the wall clock stepped at this monotonic time. */
} lists;

/* Root can read a folder of any mode, so a link to itself stands for a folder that cannot be read. */
static void write_to_disk(void)
{
    unlink(lists.link);
    assert_int_equal(symlink(lists.on_disk.is_out_of_reach ? lists.link : lists.folder, lists.link), 0);
    if (lists.on_disk.text)
        scratch_file_write(lists.file, bytes_of(lists.on_disk.text));
    else
        unlink(lists.file);
}

void fake_lists_reset(const char *folder, struct arena *arena)
{
    lists = (struct lists){arena,
                           arena_printf(arena, "%s/link", folder),
                           arena_printf(arena, "%s/lists", folder),
                           arena_printf(arena, "%s/lists/targets.json", folder),
                           {"on_disk", "[]"},
                           {"at_url", "[]"},
                           time_now_ms() - time_monotonic_ms()};
    assert_int_equal(mkdir(lists.folder, 0700), 0);
    write_to_disk();
}

const char *fake_lists_config(void)
{
    return arena_printf(
        lists.arena,
        "{service: %s, profiles: heap, interval: 1h, file_sd_configs: [{files: '%s/*.json', refresh_interval: 400ms}]},"
        "{service: %s, profiles: heap, interval: 1h, http_sd_configs: [{url: '" LIST_URL
        "', refresh_interval: 400ms}]}",
        lists.on_disk.service, lists.link, lists.at_url.service);
}

static const char *text_for(const struct list *list, unsigned targets)
{
    /* Only a file can be empty or deleted, so those two forms come last. */
    static const char *const empty_forms[] = {"[]", "null", "[{\"targets\": null}]", "", NULL};
    const char *addresses = "";

    if (!targets)
        return empty_forms[fake_roll(COUNT_OF(empty_forms) - (list == &lists.on_disk ? 0 : 2))];
    for (int i = 0; i < TARGET_COUNT; i++)
        if (targets >> i & 1)
            addresses = arena_printf(lists.arena, "%s%s\"%d" LISTED_HOST "\"", addresses, *addresses ? "," : "", i);
    if (fake_roll(3) == 0)
        return arena_printf(lists.arena, "- targets: [%s]\n", addresses);
    return arena_printf(lists.arena, "[{\"targets\": [%s], \"labels\": {\"__meta_a\": \"\\ud83d\\ude80\"}}]",
                        addresses);
}

void fake_lists_change(void)
{
    struct list *list = fake_roll(2) ? &lists.on_disk : &lists.at_url;

    list->targets = (unsigned)fake_roll(1U << TARGET_COUNT);
    list->possible |= 1U << list->targets;
    list->text = text_for(list, list->targets);
    list->is_broken = list->is_out_of_reach = false;
    if (list == &lists.on_disk)
        write_to_disk();
}

void fake_lists_break(void)
{
    static const char *const malformed[] = {"[{\"targets\": [\"9" LISTED_HOST "\"]}", "<html>", "{}", "[1]"};
    struct list *list = fake_roll(2) ? &lists.on_disk : &lists.at_url;

    list->is_broken = list->may_have_grown = true;
    list->is_out_of_reach = fake_roll(2);
    list->text = malformed[fake_roll(COUNT_OF(malformed))];
    if (list == &lists.on_disk)
        write_to_disk();
}

bool fake_lists_answer(struct http_request *request)
{
    bool is_for_list = strcmp(request->url, LIST_URL) == 0;

    if (!is_for_list && !strstr(request->url, LISTED_HOST))
        return false;
    request->outcome = is_for_list && !lists.at_url.is_out_of_reach ? HTTP_OK : HTTP_UNREACHABLE;
    error_format(&request->error, ERROR_SYSTEM, "a simulated failure");
    if (request->outcome == HTTP_OK)
        assert_true(request->body->write(request->body, bytes_of(lists.at_url.text), &request->error));
    request->on_done(request);
    return true;
}

static void note_start(struct list *list)
{
    list->possible = 1U | (list->is_broken ? 0 : 1U << list->targets);
    list->worked_ms = time_monotonic_ms();
}

void fake_lists_note_start(void)
{
    note_start(&lists.on_disk);
    note_start(&lists.at_url);
}

void fake_lists_note_pause(void)
{
    lists.stepped_ms = time_monotonic_ms();
}

void fake_lists_note_lost_gaps(void)
{
    lists.stepped_ms = time_monotonic_ms(); /* As after a step, the next write of an outage mends its gap. */
    lists.on_disk.may_have_grown = lists.at_url.may_have_grown = true;
}

static void check_targets(struct list *list, struct database *db)
{
    unsigned running =
        (unsigned)DB_INTEGER(db, "SELECT total(1 << CAST(instance AS INTEGER)) FROM targets WHERE service = :service",
                             TEXT(":service", list->service));

    if (running >> TARGET_COUNT || !(list->is_broken ? list->possible >> running & 1 : running == list->targets))
        fail_msg("%s runs the targets %#x, and last listed %#x", list->service, running, list->targets);
    list->possible = 1U << running;
}

/* The end of a gap may trail the present by a quarter of the outage's age, or by a second if that is more. */
static void check_outage(const struct list *list, struct database *db)
{
    int64_t lag_ms = MAX((time_monotonic_ms() - list->worked_ms) / 4, SECOND_MS) + NOTICE_MS;
    bool is_covered = DB_INTEGER(db, "SELECT count(*) " FROM_GAPS " AND start_time <= :from AND end_time >= :to",
                                 TEXT(":service", list->service), TIME(":from", time_now_ms() - NOTICED_FOR_MS),
                                 TIME(":to", time_now_ms() - lag_ms));

    /* Until it is next written, the gap has the times of the clock as it was before the step. */
    if (time_monotonic_ms() - lists.stepped_ms >= lag_ms && !is_covered)
        fail_msg("no gap covers the outage of %s", list->service);
}

static void check_list(struct list *list, struct database *db)
{
    int64_t gap_size = DB_INTEGER(db, "SELECT total(count + round(1000 * (end_time - start_time))) " FROM_GAPS,
                                  TEXT(":service", list->service));

    check_targets(list, db);
    if (list->is_broken)
        check_outage(list, db);
    else
        list->worked_ms = time_monotonic_ms();
    if (!list->may_have_grown && gap_size > list->gap_size)
        fail_msg("the gaps of %s grew while it worked", list->service);
    list->gap_size = gap_size;
    list->may_have_grown = list->is_broken;
}

void fake_lists_check(const char *database)
{
    struct database db = {0};

    if (time_now_ms() - time_monotonic_ms() != lists.clock_offset_ms) {
        lists.clock_offset_ms = time_now_ms() - time_monotonic_ms();
        lists.stepped_ms = time_monotonic_ms();
    }
    db_connect_reader(&db, database);
    check_list(&lists.on_disk, &db);
    check_list(&lists.at_url, &db);
    assert_false(db.failed);
    db_close(&db);
}
