/* tests/faults/audit.c: reads the database twice, through the reader that commands use and through the SQL views, and
 * compares the two. The leaf function of each sample says which piece of work it belongs to. */
#include "tests/faults/audit.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "core/files.h"
#include "core/sqlite.h"
#include "core/times.h"
#include "storage/reader.h"
#include "tests/support/support.h"

struct auditor {
    struct consumer consumer;
    struct audit *audit;
};

static size_t work_number(const char *function)
{
    assert_true(bytes_start_with(bytes_of(function), WORK_PREFIX));
    size_t number = strtoul(function + strlen(WORK_PREFIX), NULL, 10);
    assert_in_range(number, 0, WORK_MAX_COUNT - 1);
    return number;
}

static uint64_t hash_sample(const struct profile *part, const struct sample *sample)
{
    const struct series *series = profile_window_series(part, sample->window);
    const uint32_t texts[] = {series->service, series->instance, series->labels,
                              series->event,   series->unit,     sample->thread};
    uint64_t hash = (uint64_t)part->windows.items[sample->window].end_ms + series->kind;

    for (size_t i = 0; i < COUNT_OF(texts); i++)
        hash = XXH3_64bits_withSeed(profile_string(part, texts[i]), strlen(profile_string(part, texts[i])), hash);
    for (uint32_t node = sample->node; node; node = part->tree.nodes.items[node].parent) {
        const char *name = profile_string(part, call_tree_leaf(&part->tree, node)->name);
        hash = XXH3_64bits_withSeed(name, strlen(name), hash);
    }
    return hash;
}

static bool add_samples(struct consumer *consumer, const struct profile *part, struct error *err)
{
    struct audit *audit = ((struct auditor *)consumer)->audit;

    for (size_t i = 0; i < part->samples.count; i++) {
        const struct sample *sample = &part->samples.items[i];
        assert_true(sample->value > 0 && sample->count == sample->value);
        audit->amounts[work_number(profile_string(part, call_tree_leaf(&part->tree, sample->node)->name))] +=
            sample->value;
        /* A sum weighted by value is the same however the samples are ordered, split or merged. */
        audit->content_hash += hash_sample(part, sample) * (uint64_t)sample->value;
    }
    return true;
}

/* `audit` has the amounts that the reader found. */
static void audit_by_sql(const char *path, struct audit *audit)
{
    static const char *const zero_counts[] = {
        "SELECT count(*) FROM pragma_integrity_check WHERE integrity_check != 'ok'",
        "SELECT count(*) FROM _window_samples WHERE window_id NOT IN (SELECT id FROM _window)",
        "SELECT count(*) FROM _window WHERE segment_id NOT IN (SELECT id FROM _segment)",
        "SELECT count(*) FROM _tree_run WHERE id >> 32 NOT IN (SELECT id FROM _segment)",
        "SELECT (SELECT total(value) FROM profiles) != (SELECT total(value) FROM samples)",
        "SELECT count(*) FROM gaps WHERE detail = '' OR start_time > end_time",
    };
    int64_t amounts[WORK_MAX_COUNT] = {0};
    struct database db = {0};
    struct error err;

    db_connect_reader(&db, path);
    for (size_t i = 0; i < COUNT_OF(zero_counts); i++)
        if (db_integer(&db, zero_counts[i], NULL))
            fail_msg("not 0: %s", zero_counts[i]);
    for (sqlite3_stmt *row = db_start(&db, "SELECT frame, value FROM samples", NULL); db_step(&db, row);)
        amounts[work_number(db_text(row, 0))] += sqlite3_column_int64(row, 1);
    audit->sealed_count = db_integer(&db, "SELECT count(*) FROM _block", NULL);
    audit->thinned_count = db_integer(&db, "SELECT count(*) FROM _segment WHERE state = 'thinned'", NULL);
    audit->is_upgraded = !db_integer(&db, "SELECT count(*) FROM sqlite_schema WHERE name = '_node'", NULL);
    assert_succeeds(db_check(&db, &err), &err);
    db_close(&db);
    assert_memory_equal(amounts, audit->amounts, sizeof amounts);
}

void audit_database(const char *path, struct arena *arena, struct audit *audit)
{
    struct auditor auditor = {{add_samples}, audit};
    struct error err;
    struct reader *reader = reader_open(path, &(struct reader_limits){0}, &err);

    *audit = (struct audit){0};
    assert_succeeds(
        reader && reader_read(reader, SEGMENT_WHOLE, &auditor.consumer, &err) &&
            reader_gaps(reader, &(struct gap_request){TIME_RANGE_ALL, WORK_MAX_COUNT}, arena, &audit->gaps, &err),
        &err);
    assert_int_equal(reader_damaged_count(reader), 0);
    reader_close(reader);
    audit_by_sql(path, audit);
}

const char *scratch_folder_make(struct arena *arena)
{
    const char *parent = access("/dev/shm", W_OK) == 0 ? "/dev/shm" : P_tmpdir;
    const char *path = mkdtemp((char *)arena_printf(arena, "%s/stackwell-test-XXXXXX", parent));

    assert_non_null(path);
    return path;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *position)
{
    return remove(path);
}

void scratch_folder_remove(const char *path)
{
    assert_int_equal(nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS), 0);
}

void scratch_file_write(const char *path, struct bytes content)
{
    FILE *file = fopen(path, "w");

    assert_non_null(file);
    assert_int_equal(fwrite(content.data, 1, content.size, file), content.size);
    assert_int_equal(fclose(file), 0);
}

void scratch_file_set_time(const char *path, int64_t time_ms)
{
    struct timespec times[2] = {{time_ms / SECOND_MS}, {time_ms / SECOND_MS}};

    assert_int_equal(utimensat(AT_FDCWD, path, times, 0), 0);
}

struct bytes scratch_file_read(const char *path, struct arena *arena)
{
    struct bytes content = {0};
    struct error err;

    assert_succeeds(file_read_all(path, 8 * MIB, arena, &content, &err), &err);
    return content;
}
