/* cli/salvage.c: the `salvage` command, which replaces a damaged database with what can still be read of it, and keeps
 * the old file. The daemon and `compact` do the same by themselves when they meet damage. */
#include "storage/salvage.h"

#include "cli/commands.h"

enum exit_status salvage_main(struct arguments *arguments, struct error *err)
{
    const char *path = find_database_without_files(arguments, err);
    struct writer writer;

    if (!path || !writer_init(&writer, store_open_exclusive(path, 0, &STORAGE_POLICY_DEFAULT, NULL, err)))
        return exit_status_of(false, err);
    bool ok = salvage_database(&writer, true, err);
    writer_close(&writer);
    return exit_status_of(ok, err);
}
