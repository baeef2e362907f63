/* storage/packed_rows.c: each blob is a sequence of varints, followed by the low 32 bits of their XXH3 hash.
 *
 * A tree has one blob for each time that it grew. The blob starts with the first and the end id of its frames, and the
 * same of its nodes. Seven numbers follow for each frame. A node is twice its frame if its parent is the node before
 * it. Otherwise it is that plus 1, followed by its parent.
 *
 * A window's blob has the number of samples and a factor. Each sample is then its thread and its node, both as the
 * difference from the previous sample, and its count. Its value is the count times the factor, or follows the count if
 * the factor is 0. */
#include "storage/packed_rows.h"

#include <endian.h>
#include <xxhash.h>

#include "storage/segment/columns.h"
#include "storage/sql.h"

/* Appends the checksum, inserts the blob, and releases `arena`. */
static void save(struct database *db, const char *sql, int64_t id, byte_array *blob, struct arena *arena)
{
    uint32_t checksum = htole32((uint32_t)XXH3_64bits(blob->items, blob->count));

    byte_array_append(arena, blob, &checksum, sizeof checksum);
    db_check_arena(db, arena);
    DB_RUN(db, sql, INTEGER(":id", id), BLOB(":data", byte_array_view(blob)));
    arena_release(arena);
}

/* Returns a reader that has failed already if the blob's checksum is wrong. */
static struct column_reader open_blob(sqlite3_stmt *row)
{
    const uint8_t *data = sqlite3_column_blob(row, 0);
    size_t size = (size_t)sqlite3_column_bytes(row, 0);
    uint32_t checksum;

    if (!data || size < sizeof checksum)
        return (struct column_reader){.failed = true};
    size -= sizeof checksum;
    memcpy(&checksum, data + size, sizeof checksum);
    if (le32toh(checksum) != (uint32_t)XXH3_64bits(data, size))
        return (struct column_reader){.failed = true};
    return (struct column_reader){data, data + size};
}

void packed_tree_save(struct database *db, int64_t segment_id, const struct call_tree *tree, struct tree_size stored)
{
    struct tree_size size = tree_size_of(tree);
    struct arena arena = {0};
    byte_array blob = {0};
    const size_t bounds[] = {stored.frames, size.frames, stored.nodes, size.nodes};

    if (size.frames == stored.frames && size.nodes == stored.nodes)
        return;
    for (size_t i = 0; i < COUNT_OF(bounds); i++)
        column_put(&arena, &blob, bounds[i]);
    for (const struct frame *frame = tree->frames.items + stored.frames; frame < tree->frames.items + size.frames;
         frame++) {
        const uint64_t numbers[] = {frame->address, frame->name,           frame->file,
                                    frame->mapping, (uint32_t)frame->line, (uint32_t)frame->start_line,
                                    frame->flags};
        for (size_t i = 0; i < COUNT_OF(numbers); i++)
            column_put(&arena, &blob, numbers[i]);
    }
    /* Most nodes are the child of the one before. */
    for (size_t id = stored.nodes; id < size.nodes; id++) {
        struct node node = tree->nodes.items[id];
        bool jumps = node.parent != id - 1;
        column_put(&arena, &blob, 2 * (uint64_t)node.frame + jumps);
        if (jumps)
            column_put(&arena, &blob, node.parent);
    }
    save(db, sql_add_packed_tree, segment_id, &blob, &arena);
}

static void load_frames(struct column_reader *in, size_t count, struct call_tree *tree)
{
    if (!array_reserve(tree->arena, &tree->frames, count))
        return;
    for (; count; count--) {
        struct frame frame = {column_take(in)};
        frame.name = (uint32_t)column_take(in);
        frame.file = (uint32_t)column_take(in);
        frame.mapping = (uint32_t)column_take(in);
        frame.line = (int32_t)column_take(in);
        frame.start_line = (int32_t)column_take(in);
        frame.flags = (uint32_t)column_take(in);
        in->failed |=
            MAX(frame.name, frame.file) >= tree->strings.strings.count || frame.mapping >= tree->mappings.count;
        tree->frames.items[tree->frames.count++] = frame;
    }
}

static void load_nodes(struct column_reader *blob, size_t count, struct call_tree *tree)
{
    struct column_reader in = *blob; /* A local copy can stay in registers. */
    size_t first = tree->nodes.count, frame_count = tree->frames.count;

    if (!array_reserve(tree->arena, &tree->nodes, count))
        return;
    for (size_t id = first; id < first + count; id++) {
        uint64_t code = column_take(&in), parent = code % 2 ? column_take(&in) : id - 1;
        in.failed |= parent >= id || code / 2 >= frame_count;
        tree->nodes.items[id] = (struct node){(uint32_t)parent, (uint32_t)(code / 2)};
    }
    tree->nodes.count += count;
    *blob = in;
}

void packed_tree_load(struct database *db, int64_t segment_id, struct call_tree *tree, bool wants_nodes)
{
    tree->is_read_only = true;
    for (sqlite3_stmt *row = DB_QUERY(db, "SELECT data FROM _packed_tree WHERE segment_id = :id ORDER BY id",
                                      INTEGER(":id", segment_id));
         !tree->arena->failure && db_step(db, row);) {
        struct column_reader in = open_blob(row);
        uint64_t first_frame = column_take(&in), frame_count = column_take(&in) - first_frame;
        uint64_t first_node = column_take(&in), node_count = column_take(&in) - first_node;
        /* Each blob must continue the one before. An item takes at least a byte, which bounds the counts. */
        in.failed |= first_frame != tree->frames.count || (wants_nodes && first_node != tree->nodes.count) ||
                     MAX(frame_count, node_count) > (uint64_t)(in.end - in.next);
        if (!in.failed)
            load_frames(&in, frame_count, tree);
        if (!in.failed && wants_nodes)
            load_nodes(&in, node_count, tree);
        if (in.failed)
            db_fail_damaged(db, "a call tree has a missing or wrong part");
    }
}

void packed_samples_save(struct database *db, int64_t window_id, const struct sample *samples, size_t count)
{
    int64_t factor = samples_common_factor(samples, count);
    struct sample last = {0};
    struct arena arena = {0};
    byte_array blob = {0};

    column_put(&arena, &blob, count);
    column_put(&arena, &blob, (uint64_t)factor);
    for (size_t i = 0; i < count; last = samples[i++]) {
        column_put(&arena, &blob, (uint32_t)(samples[i].thread - last.thread));
        column_put(&arena, &blob, (uint32_t)(samples[i].node - last.node));
        column_put(&arena, &blob, (uint64_t)samples[i].count);
        if (!factor)
            column_put(&arena, &blob, (uint64_t)samples[i].value);
    }
    save(db, sql_add_packed_samples, window_id, &blob, &arena);
}

void packed_samples_load(struct database *db, int64_t window_id, uint32_t window, const struct tree_size *stored,
                         struct profile *profile)
{
    sqlite3_stmt *row =
        DB_QUERY(db, "SELECT data FROM _packed_samples WHERE window_id = :id", INTEGER(":id", window_id));
    struct column_reader in = db_step(db, row) ? open_blob(row) : (struct column_reader){.failed = true};
    uint64_t count = column_take(&in), factor = column_take(&in);
    struct sample sample = {window};

    in.failed |= count > (uint64_t)(in.end - in.next);
    if (!in.failed && !array_reserve(profile->arena, &profile->samples, count))
        return;
    for (; count && !in.failed; count--) {
        sample.thread += (uint32_t)column_take(&in);
        sample.node += (uint32_t)column_take(&in);
        sample.count = (int64_t)column_take(&in);
        sample.value = (int64_t)(factor ? (uint64_t)sample.count * factor : column_take(&in));
        in.failed |= sample.thread >= stored->strings || !sample.node || sample.node >= stored->nodes;
        profile->samples.items[profile->samples.count++] = sample;
    }
    if (in.failed)
        db_fail_damaged(db, "the samples of a window are missing or wrong");
}
