/* cli/confirm_clock.c: the `confirm-clock` command, which tells retention that the system clock is right. It only
 * writes the time to the database, where a running daemon finds it within a second. */
#include "cli/commands.h"
#include "core/log.h"
#include "storage/trusted_clock.h"

enum exit_status confirm_clock_main(struct arguments *arguments, struct error *err)
{
    const char *path = find_database_without_files(arguments, err);
    struct writer writer;
    struct held_back released;

    if (!path || !writer_open(&writer, path, 0, err))
        return exit_status_of(false, err);
    bool ok = writer_run(&writer, trusted_clock_confirm, &released, err);
    writer_close(&writer);
    if (ok && released.hour_count)
        log_info("%s: the time is %s, so retention will delete %s", path, time_label(time_now_ms()).text,
                 time_range_label(released.span).text);
    else if (ok)
        log_info("%s: the time is %s; retention was holding nothing back", path, time_label(time_now_ms()).text);
    return exit_status_of(ok, err);
}
