/* The one pass over a chunk's events. It allocates only for a new kind of sample, and touches no string. */
#include <inttypes.h>

#include "decoders/jfr/state.h"

#define BLOCK_BYTES (128 * KIB)
#define EVENT_PREFIX_BYTES (2 * VARINT_MAX_BYTES) /* The size and the type. */
#define FARTHEST_FROM_CHUNK_NS (DAY_MS * NS_PER_MS)

enum { TYPE_METADATA, TYPE_CHECKPOINT };

/* An event that claims a time far outside its chunk is put at the chunk's edge. */
static inline int64_t end_time_ns(const struct jfr_pass *pass, uint64_t start_ticks, int64_t duration_ns)
{
    int64_t offset_ns = jfr_span_ns(pass, NULL, start_ticks - (uint64_t)pass->header->start_ticks) + duration_ns;

    if (offset_ns < -FARTHEST_FROM_CHUNK_NS)
        offset_ns = 0;
    else if (offset_ns > pass->header->duration_ns + FARTHEST_FROM_CHUNK_NS)
        offset_ns = pass->header->duration_ns;
    return pass->start_ns + offset_ns;
}

/* True the first time that it is asked about a thread. */
static bool is_first_allocation(struct jfr_chunk *chunk, uint64_t thread)
{
    size_t known = chunk->settings.allocating_threads.count;

    return table_intern(&chunk->arena, &chunk->settings.allocating_threads, &thread) == known;
}

static inline void add_to_tally(struct jfr_pass *pass, uint32_t type_index, const uint64_t *values, int64_t duration_ns,
                                int64_t end_ns)
{
    struct jfr_chunk *chunk = pass->chunk;
    bool is_first = chunk->types.table.items[type_index].role == ROLE_ALLOCATION_SAMPLE && !chunk->options->raw &&
                    is_first_allocation(chunk, values[SLOT_THREAD]);
    int64_t weight = (int64_t)(values[SLOT_WEIGHT] ? values[SLOT_WEIGHT] : values[SLOT_SPARE_WEIGHT]);

    if (end_ns <= pass->after_ns)
        return;
    if ((weight < 0 || duration_ns < 0) && !chunk->options->raw) { /* Clocks differ a little between processors. */
        weight = MAX(weight, 0);
        duration_ns = MAX(duration_ns, 0);
    }

    struct tally_key key = {
        .stack = values[SLOT_STACK],
        .thread = chunk->options->split_threads ? values[SLOT_THREAD] : 0,
        .variant = values[SLOT_VARIANT],
        .window = (uint32_t)((uint64_t)(end_ns + WINDOW_NS - 1) / WINDOW_NS),
        .type = type_index,
    };
    uint32_t id = table_intern(&pass->scratch, &pass->tallies, &key);
    if (id == NO_ID)
        return;
    struct tally *tally = &pass->tallies.items[id];
    tally->first_ns = tally->count++ ? MIN(tally->first_ns, end_ns) : end_ns;
    tally->last_ns = MAX(tally->last_ns, end_ns);
    tally->weight = add_saturating(tally->weight, weight);
    tally->duration_ns = add_saturating(tally->duration_ns, duration_ns);
    if (is_first)
        array_add(&pass->scratch, &pass->first_weights, (struct first_weight){values[SLOT_THREAD], id, weight});
}

/* A setting's text may be in a checkpoint that comes later, so it is read when the pass is over. */
static void keep_setting(struct jfr_pass *pass, const struct jfr_type *type, struct cursor body, int64_t time_ns)
{
    const uint8_t *copy = (const uint8_t *)arena_copy(&pass->scratch, (struct bytes){body.next, cursor_left(&body)});

    if (copy)
        array_add(&pass->scratch, &pass->setting_events,
                  (struct setting_event){{type, {copy, copy + cursor_left(&body), false}}, time_ns});
}

static void take_note(struct jfr_pass *pass, const struct jfr_event_type *type, struct cursor body,
                      const uint64_t *values, int64_t end_ns)
{
    int64_t amount = end_ns > pass->after_ns ? MAX((int64_t)values[SLOT_WEIGHT], 0) : 0;

    if (type->role == ROLE_SETTING)
        keep_setting(pass, type->plan.type, body, end_ns);
    /* The main thread is reported too, with no parent, though it is older than any recording. */
    else if (type->role == ROLE_THREAD_START && values[SLOT_PARENT_THREAD])
        (void)table_intern(&pass->chunk->arena, &pass->chunk->started_threads, &values[SLOT_THREAD]);
    else if (type->role == ROLE_SAMPLES_LOST)
        pass->lost_samples = add_saturating(pass->lost_samples, amount);
    else if (type->role == ROLE_DATA_LOSS)
        pass->lost_bytes = add_saturating(pass->lost_bytes, amount);
}

static bool keep_checkpoint(struct jfr_chunk *chunk, struct cursor body, struct error *err)
{
    const uint8_t *copy = (const uint8_t *)arena_copy(&chunk->arena, (struct bytes){body.next, cursor_left(&body)});

    if (!copy)
        return arena_error(&chunk->arena, err);
    return jfr_pools_add(&chunk->pools, (struct cursor){copy, copy + cursor_left(&body), false}, err);
}

static inline bool take_event(struct jfr_pass *pass, uint64_t type_id, struct cursor body, struct error *err)
{
    struct jfr_chunk *chunk = pass->chunk;

    if (type_id <= TYPE_CHECKPOINT)
        return type_id == TYPE_METADATA || keep_checkpoint(chunk, body, err);

    uint32_t type_index = jfr_event_types_find(&chunk->types, type_id);
    if (type_index == NO_ID)
        return true;
    struct jfr_event_type *type = &chunk->types.table.items[type_index];
    type->count++;
    if (!type->plan.steps)
        return true;

    struct jfr_slots slots = {0};
    struct cursor in = body;
    jfr_plan_read(&type->plan, &in, &slots);
    if (in.failed)
        return error_set(err, ERROR_INPUT, "an event of type %s is shorter than its fields", type->plan.type->name);

    int64_t duration_ns = jfr_span_ns(pass, type->plan.fields[SLOT_DURATION], slots.values[SLOT_DURATION]);
    int64_t end_ns = end_time_ns(pass, slots.values[SLOT_START], duration_ns);
    if (type->gives_samples)
        add_to_tally(pass, type_index, slots.values, duration_ns, end_ns);
    if (type->role >= ROLE_SETTING)
        take_note(pass, type, body, slots.values, end_ns);
    return true;
}

/* Takes the events that lie whole in `block`, of the `left` bytes that the pass has to go. Sets `taken` to their bytes,
 * which on failure is where the bad event starts, and `next_size` to the size of the one that did not fit. */
static bool take_block(struct jfr_pass *pass, struct bytes block, uint64_t left, size_t *taken, uint64_t *next_size,
                       struct error *err)
{
    size_t at = 0, last_start = block.size == left ? block.size : block.size - EVENT_PREFIX_BYTES;
    bool ok = true;

    *next_size = 0;
    while (at < last_start) {
        const uint8_t *start = block.data + at;
        struct cursor in = {start, block.data + block.size, false};
        uint64_t size = cursor_varint(&in), type_id = cursor_varint(&in);
        if (in.failed || size < (size_t)(in.next - start) || size > left - at) {
            ok = error_set(err, ERROR_INPUT,
                           "an event claims a size of %" PRIu64 " bytes, with %" PRIu64 " left in the chunk", size,
                           left - at);
            break;
        }
        if (size > block.size - at) {
            *next_size = size;
            break;
        }
        in.end = start + size;
        ok = take_event(pass, type_id, in, err);
        if (!ok)
            break;
        at += size;
    }
    *taken = at;
    return ok;
}

bool jfr_pass_scan(struct jfr_pass *pass, const struct byte_source *source, uint64_t until, struct error *err)
{
    struct jfr_chunk *chunk = pass->chunk;
    uint64_t next_size = 0;
    uint8_t *buffer = NULL;

    while (chunk->consumed < until) {
        uint64_t left = until - chunk->consumed, offset = pass->header->offset + chunk->consumed;
        size_t size = MIN(left, MAX(BLOCK_BYTES, next_size)), taken = 0;
        buffer = arena_resize(&pass->scratch, buffer, size);
        bool ok = buffer ? source->read(source, offset, buffer, size, err) : arena_error(&pass->scratch, err);
        if (!ok || !take_block(pass, (struct bytes){buffer, size}, left, &taken, &next_size, err) ||
            !arena_check(&pass->scratch, err) || !arena_check(&chunk->arena, err))
            return error_wrap(err, "offset %" PRIu64, offset + taken);
        XXH3_64bits_update(chunk->hash, buffer, taken);
        chunk->consumed += taken;
    }
    arena_free(&pass->scratch, buffer);

    for (size_t i = 0; i < pass->setting_events.count; i++)
        jfr_settings_apply(&chunk->settings, &chunk->pools, pass->setting_events.items[i].value,
                           pass->setting_events.items[i].time_ns, &pass->scratch);
    return arena_check(&pass->scratch, err) && arena_check(&chunk->arena, err);
}
