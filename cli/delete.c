/* cli/delete.c: the `delete` command, which removes a service's data, or that of a range of time. It writes as an
 * import does, so a daemon may be running. */
#include "cli/commands.h"
#include "core/log.h"
#include "storage/deletion.h"

static bool read_deletion(const struct arguments *arguments, struct deletion *deletion, struct error *err)
{
    bool uses_local_zone;

    *deletion = (struct deletion){arguments->service, TIME_RANGE_ALL};
    if (!arguments->service)
        return error_set(err, ERROR_USAGE, "name the service to delete with --service NAME");
    if (time_parse_range(arguments->from, arguments->to, time_now_ms(), &deletion->range, &uses_local_zone, err))
        return true;
    err->kind = ERROR_USAGE;
    return false;
}

enum exit_status delete_main(struct arguments *arguments, struct error *err)
{
    struct deletion deletion;
    struct writer writer;
    const char *path =
        refuse_files(arguments, err) && read_deletion(arguments, &deletion, err) ? find_database(arguments, err) : NULL;

    if (!path || !open_writer(&writer, path, 0, err))
        return exit_status_of(false, err);
    bool ok = deletion_run(&deletion, &writer, err);
    writer_close(&writer);
    if (deletion.segment_count)
        log_info("%s: deleted the data of service %s for %s", path, deletion.service,
                 time_range_label(deletion.extent).text);
    else if (ok && !deletion.damaged_count)
        log_warning("%s: there is no data of service %s to delete%s; `stackwell status` lists the services", path,
                    deletion.service, arguments->from || arguments->to ? " in that range" : "");
    if (ok && deletion.damaged_count)
        ok = error_set(err, ERROR_INPUT,
                       "some data stays, because it is damaged; a range that includes all of its time deletes it");
    return exit_status_of(ok, err);
}
