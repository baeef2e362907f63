/* tests/faults/stored_work.c: builds a profile in memory for each piece of work. */
#include "tests/faults/stored_work.h"

#include <fcntl.h>
#include <unistd.h>

#include "core/sqlite.h"
#include "tests/support/support.h"

bool stored_work_add(struct store *store, void *context, struct error *err)
{
    const struct stored_work *stored = context;
    struct arena arena = {0};
    struct profile profile;
    uint32_t node = 0;

    assert_true(profile_init(&profile, &arena, &(struct origin){"api", "a", "{}"}, err));
    struct series series =
        profile_series(&profile, stored->kind == KIND_GAUGE ? EVENT_HEAP : EVENT_CPU, UNIT_NS, stored->kind);
    uint32_t window = profile_add_window(&profile, &(struct window){.series = profile_intern_series(&profile, &series),
                                                                    .start_ms = stored->span.from_ms,
                                                                    .end_ms = stored->span.to_ms,
                                                                    .observed_start_ms = stored->span.from_ms,
                                                                    .observed_end_ms = stored->span.to_ms});
    for (size_t i = 0; i <= stored->depth; i++) {
        const char *name = i < stored->depth ? arena_printf(&arena, "caller%zu.of%d", i, stored->work.number)
                                             : arena_printf(&arena, WORK_PREFIX "%d", stored->work.number);
        node = call_tree_child(&profile.tree, node, call_tree_named_frame(&profile.tree, name));
    }
    array_add(&arena, &profile.samples, (struct sample){window, 0, 0, node, stored->work.amount, stored->work.amount});
    bool ok = store_add_profile(store, &profile, &(struct store_options){.may_overlap = true}, err);
    arena_release(&arena);
    return ok;
}

void maintain_until_done(struct maintenance *maintenance, int64_t now_ms)
{
    struct error err;

    for (bool has_more = true; has_more;)
        assert_succeeds(maintenance_run_once(maintenance, now_ms, &has_more, &err), &err);
}

int64_t query_database(const char *path, const char *sql)
{
    struct database db = {0};
    struct error err;

    db_connect_reader(&db, path);
    int64_t number = db_integer(&db, sql, NULL);
    assert_succeeds(db_check(&db, &err), &err);
    db_close(&db);
    return number;
}

void zero_page(const char *path, int64_t page)
{
    static const uint8_t zeros[PAGE_BYTES];
    int fd = open(path, O_WRONLY | O_CLOEXEC);

    assert_int_equal(pwrite(fd, zeros, sizeof zeros, (page - 1) * PAGE_BYTES), sizeof zeros);
    close(fd);
}
