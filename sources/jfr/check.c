/* sources/jfr/check.c: `stackwell check` for JFR recordings on disk. It first checks that this user can reach every
 * file. It then decodes the first chunk of the newest files, and gives advice from what it finds. When it is run as
 * root, it also checks access as the service's user. */
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <unistd.h>

#include "core/text.h"
#include "ingest/content.h"
#include "ingest/pipeline.h"
#include "sources/check.h"
#include "sources/jfr/check_chunk.h"
#include "sources/jfr/listing.h"
#include "sources/target.h"

#define SERVICE_USER "stackwell"

static const char *user_name(void)
{
    const struct passwd *user = getpwuid(geteuid());

    return user ? user->pw_name : "this user";
}

static void advise_read_permission(const char *path)
{
    check_advise("Give it read permission, also on future files: setfacl -R -m u:%s:rX,d:u:%s:rX %s", user_name(),
                 user_name(), path);
}

/* Prints the first part of `path` for which this user lacks permission, and the remedy. Returns false if there is none.
 * `root` is the target's own path. */
static bool explain_denial(const char *path, const char *root)
{
    char start[PATH_MAX];
    struct stat status;

    for (size_t length = 0; path[length];) {
        length += 1 + strcspn(path + length + 1, "/");
        snprintf(start, sizeof start, "%.*s", (int)length, path);
        if (stat(start, &status) != 0)
            return false;
        int needed = R_OK;
        if (S_ISDIR(status.st_mode)) /* A folder above the target is only passed through, and need not be listed. */
            needed = length < strlen(root) - 1 ? X_OK : R_OK | X_OK;
        if (faccessat(AT_FDCWD, start, needed, AT_EACCESS) == 0)
            continue;
        check_say("%s: permission denied to %s (mode %04o, owner %d, group %d)", start, user_name(),
                  status.st_mode & 07777, (int)status.st_uid, (int)status.st_gid);
        if (needed == X_OK)
            check_advise("Give it search permission: setfacl -m u:%s:x %s", user_name(), start);
        else
            advise_read_permission(root);
        return true;
    }
    return false;
}

/* Makes `listing`, which the caller releases. If this user cannot read all of the target, it prints the cause and the
 * remedy, and returns false. */
static bool check_access(const char *pattern, struct jfr_listing *listing)
{
    jfr_listing_make(listing, pattern);
    if (explain_denial(pattern, pattern))
        return false;
    for (size_t i = listing->files.count; i > 0; i--)
        if (explain_denial(listing->files.items[i - 1].path, pattern))
            return false;
    if (listing->has_failed) {
        check_say("FAILED: %s", listing->failure.message);
        if (listing->failure.system_code == EACCES)
            advise_read_permission(pattern);
    }
    return !listing->has_failed;
}

/* Root can read what the service cannot, so this checks again with the service's user and groups. */
static void check_as_service(const char *pattern)
{
    const struct passwd *user = geteuid() == 0 ? getpwnam(SERVICE_USER) : NULL;
    struct jfr_listing listing = {0};

    if (!user || initgroups(SERVICE_USER, user->pw_gid) != 0 || setegid(user->pw_gid) != 0 ||
        seteuid(user->pw_uid) != 0)
        return;
    if (check_access(pattern, &listing))
        check_say("The service's user, " SERVICE_USER ", can read it too.");
    jfr_listing_release(&listing);
    if (seteuid(0) != 0 || setegid(0) != 0)
        _exit(1); /* Any further check would run as the wrong user. */
}

static void try_file(const char *path, struct jfr_finding *finding)
{
    struct input_file input;
    struct content content = {0};
    struct error err;
    bool ok = input_file_open(&input, path, &err);

    finding->is_pending = ok && input.source->size == 0;
    if (!ok || !content_open(&content, input.source, INTERACTIVE_JOB_BYTES, &err) ||
        !jfr_check_first_chunk(path, content.source, finding, &err))
        check_say("%s: %s", path, err.message);
    content_close(&content);
    input_file_close(&input);
}

/* Says how to make a JVM write recordings to the target. */
static void advise_flags(const char *pattern)
{
    bool is_folder = !strpbrk(pattern, GLOB_CHARACTERS) && !strstr(text_base_name(pattern), ".jfr");
    const char *folder = is_folder ? pattern : "FOLDER";

    check_advise("Start the JVM with: -XX:StartFlightRecording=settings=profile,maxsize=256m "
                 "-XX:FlightRecorderOptions=repository=%s",
                 folder);
    check_advise("Or with async-profiler: -agentpath:libasyncProfiler.so=start,event=cpu,loop=1m,file=%s/app-%%t.jfr",
                 folder);
}

/* Whether the file seems to be async-profiler's, with no time in its name. Six digits in a row are taken for a time. */
static bool may_be_overwritten(const struct listed_file *file, const struct jfr_finding *finding)
{
    bool may_be_from_profiler = finding->is_readable ? !finding->is_from_jdk : finding->is_pending;

    return !file->is_in_repository && may_be_from_profiler &&
           fnmatch("*[0-9][0-9][0-9][0-9][0-9][0-9]*", text_base_name(file->path), 0) != 0;
}

bool jfr_check_files(const struct target_config *target)
{
    struct jfr_listing listing;
    struct jfr_finding finding = {0};
    bool has_access = check_access(target->jfr.address, &listing);
    size_t count = has_access ? listing.files.count : 0;

    if (has_access)
        check_say("It has %zu recording%s.", count, count == 1 ? "" : "s");
    for (size_t i = 0; i < MIN(count, JFR_FILES_TO_TRY) && !finding.has_time; i++)
        try_file(listing.files.items[count - 1 - i].path, &finding);
    const struct listed_file *newest = count ? &listing.files.items[count - 1] : NULL;

    if (has_access && !count)
        advise_flags(target->jfr.address);
    else if (finding.is_readable && !finding.has_time)
        check_advise("It has no CPU samples. Unless the JVM is idle, record with settings=profile, or with "
                     "async-profiler's event=cpu");
    else if (finding.is_pending && !finding.is_readable)
        check_advise("JDK 8 and 11 and async-profiler publish a chunk only when it ends. Wait for that; in "
                     "async-profiler, set loop=1m");
    if (newest && may_be_overwritten(newest, &finding))
        check_advise("With one file name, async-profiler's loop overwrites each chunk as it ends. Put %%t in it, as in "
                     "file=app-%%t.jfr, and name the folder as the target");
    if (has_access)
        check_as_service(target->jfr.address);
    jfr_listing_release(&listing);
    return finding.is_readable;
}
