/* storage/json_rows.c: writes JSON in one fixed form, with no spaces and no escapes, and reads only that form. A
 * general parser would take most of the time of a report.
 *
 * Samples that have the same thread, attributes and amount share those, so most take only the digits of their node.
 * Each row has a checksum, as SQLite would not notice a wrong digit. */
#include "storage/json_rows.h"

#include <stdlib.h>
#include <xxhash.h>

#define WIDE_DIGITS_MAX 39 /* A number of 128 bits has at most this many digits. */
#define ID_DIGITS_MAX 10
/* SQLite adds about this much to each row, for its header and its place in the page. */
#define ROW_OVERHEAD_BYTES 20

/* Text */

static char *put_id(char *out, uint32_t id)
{
    char digits[ID_DIGITS_MAX], *first = digits + sizeof digits;

    do
        *--first = (char)('0' + id % 10);
    while (id /= 10);
    while (first < digits + sizeof digits)
        *out++ = *first++;
    return out;
}

static char *put_wide(char *out, int128_t number)
{
    const uint32_t billion = 1000000000;

    if (number < 0) {
        *out++ = '-';
        number = -number;
    }
    /* Dividing 128 bits is slow, so it is done once for nine digits. */
    uint32_t groups[WIDE_DIGITS_MAX / 9];
    size_t count = 0;
    for (; number >= billion; number /= billion)
        groups[count++] = (uint32_t)(number % billion);
    out = put_id(out, (uint32_t)number);
    while (count) {
        char digits[ID_DIGITS_MAX];
        put_id(digits, billion + groups[--count]); /* The leading 1 keeps the zeros after it. */
        out = mempcpy(out, digits + 1, sizeof digits - 1);
    }
    return out;
}

/* Once it has failed, it stays where it is. It cannot pass the NUL at the end, as that matches nothing. */
struct text_reader {
    const char *next;
    bool failed;
};

static inline bool take_if(struct text_reader *in, char wanted)
{
    bool matches = !in->failed && *in->next == wanted;

    in->next += matches;
    return matches;
}

static void expect(struct text_reader *in, const char *text)
{
    for (; *text; text++)
        in->failed |= !take_if(in, *text);
}

static inline uint32_t take_id(struct text_reader *in)
{
    const char *first = in->next, *next = first;
    uint64_t id = 0;

    for (unsigned digit; (digit = (unsigned)*next - '0') < 10; next++)
        id = id * 10 + digit;
    in->failed |= next == first || next - first > ID_DIGITS_MAX || id > UINT32_MAX;
    in->next = next;
    return (uint32_t)id;
}

/* A number is refused well before it could overflow, so that many of them can be added up too. */
static int128_t take_wide(struct text_reader *in)
{
    const int128_t limit = (int128_t)1 << 110;
    bool is_negative = take_if(in, '-');
    const char *first = in->next;
    int128_t number = 0;

    for (unsigned digit; number < limit && (digit = (unsigned)*in->next - '0') < 10; in->next++)
        number = number * 10 + digit;
    in->failed |= in->next == first || number >= limit;
    return is_negative ? -number : number;
}

/* SQLite stores a number of this size in three bytes. */
static int64_t checksum_of(const void *text, size_t size, uint64_t seed)
{
    return (int64_t)(XXH3_64bits_withSeed(text, size, seed) >> (64 - 23));
}

/* Returns the text in `column` if the checksum in the column before it is right, and otherwise "". */
static const char *checked_text(sqlite3_stmt *row, int column, uint64_t seed)
{
    const char *text = db_text(row, column);
    size_t size = (size_t)sqlite3_column_bytes(row, column);

    return *text && checksum_of(text, size, seed) == sqlite3_column_int64(row, column - 1) ? text : "";
}

/* Runs */

void run_writer_end(struct run_writer *writer)
{
    struct run *run = &writer->run;
    char text[RUN_MAX_NODES * (ID_DIGITS_MAX + 1) + sizeof "]"], *end = text;

    if (!run->count)
        return;
    for (size_t i = 0; i < run->count; i++) {
        *end++ = i ? ',' : '[';
        end = put_id(end, run->frames[i]);
    }
    end = stpcpy(end, "]");
    /* OR FAIL spares SQLite a journal for each statement. After a failure, the task is undone as a whole. */
    DB_RUN(writer->db,
           "INSERT OR FAIL INTO _tree_run (id, parent, checksum, frames) VALUES (:id, :parent, :checksum, :frames)",
           INTEGER(":id", tree_row_id(writer->segment_id, run->first)), INTEGER(":parent", run->parent),
           INTEGER(":checksum", checksum_of(text, (size_t)(end - text), run->parent)), TEXT(":frames", text));
    writer->bytes += end - text + ROW_OVERHEAD_BYTES;
    run->count = 0;
}

void run_writer_add(struct run_writer *writer, uint32_t id, struct node node)
{
    struct run *run = &writer->run;

    if (id != run->first + run->count || node.parent != id - 1 || run->count == RUN_MAX_NODES)
        run_writer_end(writer);
    if (!run->count) {
        run->first = id;
        run->parent = node.parent;
    }
    run->frames[run->count++] = node.frame;
}

sqlite3_stmt *runs_query(struct database *db, int64_t segment_id, uint32_t first)
{
    return DB_QUERY(
        db, "SELECT id, parent, checksum, frames FROM _tree_run WHERE id BETWEEN :first AND :last ORDER BY id",
        INTEGER(":first", tree_row_id(segment_id, first)), INTEGER(":last", tree_row_id(segment_id, UINT32_MAX)));
}

sqlite3_stmt *runs_query_node(struct database *db, int64_t segment_id, uint32_t node)
{
    return DB_QUERY(
        db, "SELECT id, parent, checksum, frames FROM _tree_run WHERE id BETWEEN :first AND :last ORDER BY id DESC",
        INTEGER(":first", tree_row_id(segment_id, 0)), INTEGER(":last", tree_row_id(segment_id, node)));
}

bool run_parse_frames(const char *text, struct run *run)
{
    struct text_reader in = {text};
    size_t count = 0;

    expect(&in, "[");
    do
        run->frames[count++] = take_id(&in);
    while (count < RUN_MAX_NODES && take_if(&in, ','));
    expect(&in, "]");
    run->count = count;
    return !in.failed && !*in.next;
}

bool runs_next(struct database *db, sqlite3_stmt *query, struct run *run)
{
    if (!db_step(db, query))
        return false;
    run->first = (uint32_t)sqlite3_column_int64(query, 0);
    run->parent = (uint32_t)sqlite3_column_int64(query, 1);
    if (!run_parse_frames(checked_text(query, 3, run->parent), run) || run->parent >= run->first)
        db_fail_damaged(db, "a call tree has a wrong row");
    return !db->failed;
}

/* Samples */

static int compare_samples(const void *left, const void *right)
{
    const struct stored_sample *a = left, *b = right;

    if (a->thread != b->thread)
        return COMPARE(a->thread, b->thread);
    if (a->attributes != b->attributes)
        return COMPARE(a->attributes, b->attributes);
    if (a->value != b->value)
        return COMPARE(a->value, b->value);
    return a->count != b->count ? COMPARE(a->count, b->count) : COMPARE(a->node, b->node);
}

/* Writes a key of two numbers, and then `opening`. */
static char *put_key(char *out, int128_t first, int128_t second, char opening)
{
    *out++ = '"';
    out = put_wide(out, first);
    *out++ = ' ';
    out = stpcpy(put_wide(out, second), "\":");
    *out++ = opening;
    return out;
}

/* `previous` is NULL for the first sample. */
static char *put_sample(char *out, const struct stored_sample *sample, const struct stored_sample *previous)
{
    bool has_same_owner = previous && previous->thread == sample->thread && previous->attributes == sample->attributes;
    bool has_same_amount = has_same_owner && previous->count == sample->count && previous->value == sample->value;

    if (has_same_amount) {
        *out++ = ',';
    } else {
        out = has_same_owner ? stpcpy(out, "],")
                             : put_key(stpcpy(out, previous ? "]}," : "{"), sample->thread, sample->attributes, '{');
        out = put_key(out, sample->count, sample->value, '[');
    }
    return put_id(out, sample->node);
}

int64_t window_samples_save(struct database *db, int64_t window_id, struct stored_sample *samples, size_t count)
{
    const size_t sample_max_bytes = 3 * ID_DIGITS_MAX + 2 * WIDE_DIGITS_MAX + sizeof "]},\" \":{\"- -\":[]}}";
    struct arena arena = {0};
    ARRAY(char) text = {0};

    if (!count)
        return 0;
    qsort(samples, count, sizeof *samples, compare_samples);
    for (size_t i = 0; i < count && array_reserve(&arena, &text, sample_max_bytes); i++)
        text.count =
            (size_t)(put_sample(text.items + text.count, &samples[i], i ? &samples[i - 1] : NULL) - text.items);
    if (db_check_arena(db, &arena) && text.items) {
        text.count = (size_t)(stpcpy(text.items + text.count, "]}}") - text.items);
        DB_RUN(
            db, "INSERT OR FAIL INTO _window_samples (window_id, checksum, samples) VALUES (:id, :checksum, :samples)",
            INTEGER(":id", window_id), INTEGER(":checksum", checksum_of(text.items, text.count, (uint64_t)window_id)),
            TEXT(":samples", text.items));
    }
    arena_release(&arena);
    return (int64_t)text.count + ROW_OVERHEAD_BYTES;
}

/* Reads one amount with its nodes. `sample` has their thread and attributes. */
static void parse_nodes(struct text_reader *in, struct stored_sample sample, stored_sample_array *samples,
                        struct arena *arena)
{
    expect(in, "\"");
    sample.count = take_wide(in);
    expect(in, " ");
    sample.value = take_wide(in);
    expect(in, "\":[");
    do {
        sample.node = take_id(in);
        array_add(arena, samples, sample);
    } while (take_if(in, ','));
    expect(in, "]");
}

bool window_samples_parse(const char *text, stored_sample_array *samples, struct arena *arena)
{
    struct text_reader in = {text};

    expect(&in, "{");
    do {
        expect(&in, "\"");
        struct stored_sample sample = {.thread = take_id(&in)};
        expect(&in, " ");
        sample.attributes = take_id(&in);
        expect(&in, "\":{");
        do
            parse_nodes(&in, sample, samples, arena);
        while (take_if(&in, ','));
        expect(&in, "}");
    } while (take_if(&in, ','));
    expect(&in, "}");
    return !in.failed && !*in.next;
}

void window_samples_load(struct database *db, int64_t window_id, stored_sample_array *samples, struct arena *arena)
{
    sqlite3_stmt *row =
        DB_QUERY(db, "SELECT checksum, samples FROM _window_samples WHERE window_id = :id", INTEGER(":id", window_id));

    samples->count = 0;
    if (db_step(db, row) && !window_samples_parse(checked_text(row, 1, (uint64_t)window_id), samples, arena))
        db_fail_damaged(db, "the samples of a window are wrong");
}
