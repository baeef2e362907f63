/* cli/targets.c: the `targets` command, which prints the state of each target and the latest gaps.
 *
 * It reads the states that the daemon last wrote to the database, and does not contact the daemon. It therefore also
 * works when the daemon is stopped, and then says that the states may be old. */
#include <inttypes.h>

#include "cli/commands.h"
#include "report/columns.h"
#include "storage/lock.h"
#include "storage/reader.h"

#define MAX_GAPS_SHOWN 10

static const char *time_text(struct arena *arena, int64_t time_ms)
{
    return arena_printf(arena, "%s", time_label(time_ms).text);
}

static void write_targets(target_status_array targets, struct arena *arena)
{
    struct columns table = {.arena = arena, .alignments = "llllll"};
    int64_t now_ms = time_now_ms();

    COLUMNS_ADD(&table, "service", "instance", "source", "state", "last success", "last error");
    for (size_t i = 0; i < targets.count; i++) {
        const struct target_status *target = &targets.items[i];
        const char *age = arena_printf(arena, "%s ago", duration_label(MAX(now_ms - target->last_success_ms, 0)).text);
        COLUMNS_ADD(&table, target->service, target->instance, target->source, target->state,
                    target->last_success_ms ? age : "never", target->last_error ? target->last_error : "");
    }
    columns_write(&table, stdout);
}

static void write_gaps(gap_array gaps, struct arena *arena)
{
    struct columns table = {.arena = arena, .alignments = "lrllllrl"};

    printf("\nThe latest gaps (times in %s; the `gaps` view has them all):\n", time_zone_label(time_now_ms()).text);
    COLUMNS_ADD(&table, "from", "for", "service", "instance", "event", "reason", "count", "detail");
    for (size_t i = 0; i < gaps.count; i++) {
        const struct gap *gap = &gaps.items[i];
        COLUMNS_ADD(&table, time_text(arena, gap->start_ms),
                    arena_printf(arena, "%s", duration_label(gap->end_ms - gap->start_ms).text), gap_service_label(gap),
                    gap->instance, gap->event ? gap->event : "all", gap->reason,
                    arena_printf(arena, "%" PRId64, gap->count), gap->detail);
    }
    columns_write(&table, stdout);
}

enum exit_status targets_main(struct arguments *arguments, struct error *err)
{
    struct arena *arena = &arguments->arena;
    target_status_array targets;
    gap_array gaps;

    const char *path = find_database_without_files(arguments, err);
    if (!path)
        return exit_status_of(false, err);

    struct reader *reader = reader_open(path, &(struct reader_limits){0}, err);
    bool ok = reader && reader_targets(reader, arena, &targets, err) &&
              reader_gaps(reader, &(struct gap_request){TIME_RANGE_ALL, MAX_GAPS_SHOWN}, arena, &gaps, err);
    reader_close(reader);
    if (!ok)
        return exit_status_of(false, err);
    if (!targets.count)
        puts("No daemon has collected into this database.");
    else
        write_targets(targets, arena);
    if (targets.count && !lock_is_held(path))
        puts("The daemon is not running; these are the states that it last saw.");
    write_storage_failure(path);
    if (gaps.count)
        write_gaps(gaps, arena);
    return exit_status_of(arena_check(arena, err), err);
}
