/* sources/discovery/path_search.c: follows the glob one part at a time. It lists a folder only for a part that has a
 * wildcard, so the other folders on the way need no read permission. */
#include "sources/discovery/path_search.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

struct walk {
    struct path_search *search;
    char path[PATH_MAX]; /* This is where the walk has got to. */
};

static void report(struct walk *walk, int code)
{
    struct error err;

    errno = code;
    error_format_errno(&err, *walk->path ? walk->path : ".");
    walk->search->on_failure(walk->search, walk->path, &err);
}

static void descend(struct walk *walk, const char *glob);

/* Looks at `name` in the walk's folder. `rest` is what the glob has after the part that gave the name. */
static void visit(struct walk *walk, const char *name, const char *rest, bool is_named)
{
    size_t length = strlen(walk->path), room = sizeof walk->path - length;
    bool needs_slash = length && walk->path[length - 1] != '/';
    /* A folder's wildcard may also match files and broken links. Those are simply not what was meant. */
    bool is_meant = is_named || !*rest;
    struct stat status;

    if ((size_t)snprintf(walk->path + length, room, "%s%s", needs_slash ? "/" : "", name) >= room) {
        report(walk, ENAMETOOLONG);
    } else if (stat(walk->path, &status) != 0) {
        int code = errno;
        if (code != ENOENT || (is_meant && lstat(walk->path, &status) == 0))
            report(walk, code);
    } else if (!*rest) {
        walk->search->on_match(walk->search, walk->path, &status, is_named);
    } else if (S_ISDIR(status.st_mode)) {
        descend(walk, rest);
    } else if (is_meant) {
        report(walk, ENOTDIR);
    }
    walk->path[length] = '\0';
}

static void visit_matches(struct walk *walk, const char *part, const char *rest)
{
    DIR *folder = opendir(*walk->path ? walk->path : ".");

    if (!folder) {
        if (errno != ENOENT)
            report(walk, errno);
        return;
    }
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry) {
            if (errno)
                report(walk, errno);
            break;
        }
        if (++walk->search->entry_count > SEARCH_MAX_ENTRIES) {
            struct error err;
            error_format(&err, ERROR_LIMIT, "%s: the folders to search have more than %d entries",
                         *walk->path ? walk->path : ".", SEARCH_MAX_ENTRIES);
            walk->search->on_failure(walk->search, walk->path, &err);
            break;
        }
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
            fnmatch(part, entry->d_name, FNM_PERIOD) == 0)
            visit(walk, entry->d_name, rest, false);
    }
    closedir(folder);
}

/* Matches `glob` in the walk's folder. */
static void descend(struct walk *walk, const char *glob)
{
    const char *start = glob + strspn(glob, "/"), *end = start + strcspn(start, "/"), *rest = end + strspn(end, "/");
    char part[NAME_MAX + 1];

    if ((size_t)snprintf(part, sizeof part, "%.*s", (int)(end - start), start) >= sizeof part)
        report(walk, ENAMETOOLONG);
    else if (strpbrk(part, "*?[\\"))
        visit_matches(walk, part, rest);
    else
        visit(walk, part, rest, true);
}

void path_search_run(struct path_search *search, const char *glob)
{
    struct walk walk = {search, {*glob == '/' ? '/' : '\0'}};

    descend(&walk, glob);
}
