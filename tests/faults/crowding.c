/* tests/faults/crowding.c: lowers the limit on descriptors and sets a memory budget, so that both are cheap to fill. */
#include "tests/faults/crowding.h"

#include <sys/resource.h>

#include "core/memory.h"
#include "sources/jfr/file.h"
#include "tests/support/support.h"

#define DESCRIPTOR_LIMIT 256
#define BUDGET_BYTES (900 * MIB)
#define TAKEN_BYTES ((ptrdiff_t)BUDGET_BYTES / 3 * 2)

static struct jfr_file *files; /* It is NULL while there is no crowding. */
static struct rlimit usual_limit;

void crowding_begin(const char *folder)
{
    struct stat status;

    assert_null(files);
    assert_int_equal(stat(folder, &status), 0);
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &usual_limit), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){DESCRIPTOR_LIMIT, usual_limit.rlim_max}), 0);
    do {
        struct jfr_file *file = jfr_file_new(&(struct listed_file){folder, status.st_dev, status.st_ino}, HOLD_LIVE);
        file->next = files;
        files = file;
    } while (files->fd >= 0);
    memory_set_budget(BUDGET_BYTES);
    memory_count(TAKEN_BYTES);
    assert_true(memory_is_tight());
}

void crowding_end(void)
{
    if (!files)
        return;
    for (struct jfr_file *next; files; files = next) {
        next = files->next;
        jfr_file_free(files);
    }
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &usual_limit), 0);
    memory_count(-TAKEN_BYTES);
    memory_set_budget(0);
}

bool crowding_is_on(void)
{
    return files != NULL;
}
