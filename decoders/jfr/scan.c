/* decoders/jfr/scan.c: the one loop over a chunk's events, where the decoder spends most of its time.
 *
 * The chunk is read in blocks. Each event of a wanted type is added to a tally, which is found by the event's group
 * (type, window, thread and variant) and its stack key. The loop touches no string, and allocates only for a new group
 * or tally. It is fast for three reasons:
 *   - A block is followed by padding, so varints are read with no check of bounds. The end is checked once afterwards.
 *   - Most events belong to the same group as the previous event of their type. See `struct jfr_run`.
 *   - A small cache in front of the table of tallies finds most of them with no hashing.
 * The rare paths are marked noinline, so that the compiler keeps the variables of the loop in registers. Measure with
 * tests/bench/jfr_decode.c after any change. */
#include <inttypes.h>

#include "decoders/jfr/state.h"

#define BLOCK_BYTES (128 * KIB)
#define EVENT_PREFIX_BYTES (2 * VARINT_MAX_BYTES) /* An event starts with its size and its type id. */
/* The unchecked reads of an event that starts at the very end of a block reach at most this far past it. */
#define PADDING_BYTES (EVENT_PREFIX_BYTES + JFR_PLAN_OVERREAD_BYTES)
#define RECENT_TALLIES 16384
#define RUN_MARGIN_NS 1000 /* A run stops this short of its window's end, in case ticks are rounded upwards. */
#define FARTHEST_FROM_CHUNK_NS (DAY_MS * NS_PER_MS)

/* Notes that the thread has had an allocation sample, and returns whether this is its first. */
static bool is_first_allocation(struct jfr_chunk *chunk, uint64_t thread)
{
    size_t known = chunk->settings.allocating_threads.count;

    return table_intern(&chunk->arena, &chunk->settings.allocating_threads, &thread) == known;
}

/* Returns when the current event of `type` ended. A time far outside the chunk is moved to the chunk's edge. */
static int64_t end_time_ns(const struct jfr_pass *pass, const struct jfr_event_type *type, int64_t duration_ns)
{
    uint64_t ticks = type->slots.values[SLOT_START] - (uint64_t)pass->header->start_ticks;
    int64_t offset_ns = jfr_span_ns(pass, NULL, ticks) + duration_ns;

    if (offset_ns < -FARTHEST_FROM_CHUNK_NS)
        offset_ns = 0;
    else if (offset_ns > pass->header->duration_ns + FARTHEST_FROM_CHUNK_NS)
        offset_ns = pass->header->duration_ns;
    return pass->start_ns + offset_ns;
}

/* A run records only the latest tick of its events. This converts that tick to a time, and extends the group to it. */
static void end_run(struct jfr_pass *pass, struct jfr_run *run)
{
    if (run->tick_count) {
        struct group *group = &pass->groups.items[run->group];
        group->last_ns =
            MAX(group->last_ns,
                pass->start_ns + jfr_span_ns(pass, NULL, run->last_tick - (uint64_t)pass->header->start_ticks));
    }
    run->tick_count = 0;
}

/* Starts a run at the current event. Later events can join it if they have no duration, are no earlier than this one,
 * and are certain to be in its window. */
static void begin_run(struct jfr_pass *pass, struct jfr_event_type *type, uint32_t group, int64_t end_ns)
{
    const uint64_t *values = type->slots.values;
    int64_t chunk_end_ns = pass->start_ns + pass->header->duration_ns;
    int64_t left_ns = MIN(pass->groups.items[group].key.window * WINDOW_NS, chunk_end_ns) - end_ns - RUN_MARGIN_NS;
    /* The event's start tick must stand for `end_ns`. It does not if the event has a duration, or if end_time_ns() has
     * moved it to an edge of the chunk. At the far edge, `left_ns` is negative. */
    bool can_be_joined = end_ns > pass->start_ns && !values[SLOT_DURATION] && left_ns > 0;

    type->run = (struct jfr_run){
        .first_tick = values[SLOT_START],
        .last_tick = values[SLOT_START],
        .tick_count = can_be_joined ? (uint64_t)fmin((double)left_ns / pass->ns_per_tick, 0x1p62) : 0,
        .thread = values[SLOT_THREAD],
        .variant = values[SLOT_VARIANT],
        .group = group,
    };
}

/* The slow path of join_group(): looks the group up, and starts a new run. Returns NO_ID if the event does not count,
 * or if memory runs out. */
static __attribute__((noinline)) uint32_t find_group(struct jfr_pass *pass, struct jfr_event_type *type,
                                                     int64_t duration_ns)
{
    int64_t end_ns = end_time_ns(pass, type, duration_ns);
    struct group_key key = {
        .thread = type->slots.values[SLOT_THREAD] & pass->thread_mask,
        .variant = type->slots.values[SLOT_VARIANT],
        .window = (uint32_t)divide_up(end_ns, WINDOW_NS),
        .type = (uint32_t)(type - pass->chunk->types.table.items),
    };
    size_t known = pass->groups.count;
    uint32_t id = end_ns > pass->after_ns ? table_intern(&pass->scratch, &pass->groups, &key) : NO_ID;

    if (id == NO_ID)
        return NO_ID;
    struct group *group = &pass->groups.items[id];
    group->first_ns = id == known ? end_ns : MIN(group->first_ns, end_ns);
    group->last_ns = MAX(group->last_ns, end_ns);
    end_run(pass, &type->run);
    begin_run(pass, type, id, end_ns);
    return id;
}

/* Returns the group of the current event of `type`, or NO_ID. */
static inline uint32_t join_group(struct jfr_pass *pass, struct jfr_event_type *type, int64_t duration_ns)
{
    const uint64_t *values = type->slots.values;
    struct jfr_run *run = &type->run;
    /* It is 0 if the thread and the variant are both those of the run. One test of it replaces two branches. */
    uint64_t differences =
        ((values[SLOT_THREAD] ^ run->thread) & pass->thread_mask) | (values[SLOT_VARIANT] ^ run->variant);

    /* The subtraction is unsigned, so a tick before the run's first gives a huge number and fails the test too. */
    if (differences || duration_ns || values[SLOT_START] - run->first_tick >= run->tick_count)
        return find_group(pass, type, duration_ns);
    if (values[SLOT_START] - run->first_tick > run->last_tick - run->first_tick)
        run->last_tick = values[SLOT_START];
    return run->group;
}

static __attribute__((noinline)) uint32_t intern_tally(struct jfr_pass *pass, struct tally_key key)
{
    return table_intern(&pass->scratch, &pass->tallies, &key);
}

/* Returns NO_ID if memory runs out. */
static inline uint32_t find_tally(struct jfr_pass *pass, uint64_t stack, uint32_t group)
{
    /* The JDK numbers its stacks in order, so the stacks of one group rarely collide. The multiplier (2^32 divided by
     * the golden ratio) spreads the groups apart. A cached id is only a guess, which the next line checks. */
    uint32_t *recent = &pass->recent_tallies[(stack + (uint64_t)group * 0x9e3779b9U) % RECENT_TALLIES];
    uint32_t id = *recent;

    if (id >= pass->tallies.count || pass->tallies.items[id].key.stack != stack ||
        pass->tallies.items[id].key.group != group)
        id = *recent = intern_tally(pass, (struct tally_key){stack, group});
    return id;
}

static inline void add_to_tally(struct jfr_pass *pass, struct jfr_event_type *type, int64_t duration_ns)
{
    struct jfr_chunk *chunk = pass->chunk;
    const uint64_t *values = type->slots.values;
    bool is_first =
        type->role == ROLE_ALLOCATION_SAMPLE && !chunk->options->raw && is_first_allocation(chunk, values[SLOT_THREAD]);
    int64_t amount = (int64_t)values[SLOT_WEIGHT];

    if (amount == 0)
        amount = type->plan.fields[SLOT_WEIGHT] ? (int64_t)values[SLOT_FALLBACK_WEIGHT] : duration_ns;
    /* A duration can be negative, because clocks differ a little between processors. */
    if (amount < 0 && !chunk->options->raw)
        amount = 0;

    uint32_t group = join_group(pass, type, duration_ns);
    uint32_t id = group != NO_ID ? find_tally(pass, values[SLOT_STACK], group) : NO_ID;
    if (id == NO_ID)
        return;
    struct tally *tally = &pass->tallies.items[id];
    tally->count++;
    tally->amount = add_saturating(tally->amount, amount);
    if (is_first)
        array_add(&pass->scratch, &pass->first_weights, (struct first_weight){values[SLOT_THREAD], id, amount});
}

/* A setting's text may be defined by a later checkpoint, so the event is copied, and decoded after the scan. */
static void keep_setting(struct jfr_pass *pass, const struct jfr_type *type, struct bytes body, int64_t time_ns)
{
    const uint8_t *copy = (const uint8_t *)arena_copy(&pass->scratch, body);

    if (copy)
        array_add(&pass->scratch, &pass->setting_events,
                  (struct setting_event){{type, {copy, copy + body.size, false}}, time_ns});
}

static __attribute__((noinline)) void record_auxiliary_event(struct jfr_pass *pass, const struct jfr_event_type *type,
                                                             struct bytes body, int64_t duration_ns)
{
    int64_t end_ns = end_time_ns(pass, type, duration_ns);
    const uint64_t *values = type->slots.values;
    int64_t amount = end_ns > pass->after_ns ? MAX((int64_t)values[SLOT_WEIGHT], 0) : 0;

    if (type->role == ROLE_SETTING)
        keep_setting(pass, type->plan.type, body, end_ns);
    /* The main thread has a start event too, though it is older than any recording. It has no parent. */
    else if (type->role == ROLE_THREAD_START && values[SLOT_PARENT_THREAD])
        (void)table_intern(&pass->chunk->arena, &pass->chunk->started_threads, &values[SLOT_THREAD]);
    else if (type->role == ROLE_SAMPLES_LOST)
        pass->lost_samples = add_saturating(pass->lost_samples, amount);
    else if (type->role == ROLE_DATA_LOSS)
        pass->lost_bytes = add_saturating(pass->lost_bytes, amount);
}

/* The pools point into their checkpoints, so each is copied out of the block, which will be overwritten. */
static __attribute__((noinline)) bool keep_checkpoint(struct jfr_chunk *chunk, struct bytes body, struct error *err)
{
    const uint8_t *copy = (const uint8_t *)arena_copy(&chunk->arena, body);

    if (!copy)
        return arena_error(&chunk->arena, err);
    return jfr_pools_add(&chunk->pools, (struct cursor){copy, copy + body.size, false}, err);
}

static inline bool scan_event(struct jfr_pass *pass, uint64_t type_id, struct cursor body, struct error *err)
{
    struct jfr_chunk *chunk = pass->chunk;

    /* Metadata events are skipped, because the newest was loaded before the scan. */
    if (type_id <= TYPE_CHECKPOINT)
        return type_id == TYPE_METADATA || keep_checkpoint(chunk, (struct bytes){body.next, cursor_left(&body)}, err);

    uint32_t type_index = jfr_event_types_find(&chunk->types, type_id);
    if (type_index == NO_ID)
        return true;
    struct jfr_event_type *type = &chunk->types.table.items[type_index];
    type->count++;
    if (!type->plan.steps)
        return true;

    if (!jfr_plan_read_padded(&type->plan, body, &type->slots))
        return error_set(err, ERROR_INPUT, "an event of type %s is shorter than its fields", type->plan.type->name);

    const uint64_t *values = type->slots.values;
    int64_t duration_ns =
        values[SLOT_DURATION] ? jfr_span_ns(pass, type->plan.fields[SLOT_DURATION], values[SLOT_DURATION]) : 0;
    if (type->gives_samples)
        add_to_tally(pass, type, duration_ns);
    if (type->role >= ROLE_SETTING)
        record_auxiliary_event(pass, type, (struct bytes){body.next, cursor_left(&body)}, duration_ns);
    return true;
}

/* Scans the events that lie wholly in `block`, which is followed by PADDING_BYTES. `left` is the number of bytes from
 * the start of the block to the end of the pass. Sets `scanned` to the bytes consumed, which on failure is the offset
 * of the bad event. If an event does not fit in the block, `next_size` is set to its size. */
static __attribute__((noinline)) bool scan_block(struct jfr_pass *pass, struct bytes block, uint64_t left,
                                                 size_t *scanned, uint64_t *next_size, struct error *err)
{
    /* Near the end of a block, an event's size or type id may be cut in two. Such an event is left for the next
     * block. */
    size_t at = 0, last_start = block.size == left ? block.size : block.size - EVENT_PREFIX_BYTES;
    bool ok = true;

    *next_size = 0;
    while (at < last_start) {
        const uint8_t *start = block.data + at, *body = start;
        uint64_t size = read_varint_unchecked(&body);
        uint64_t type_id = read_varint_unchecked(&body);
        if (size < (size_t)(body - start) || size > left - at) {
            ok = error_set(err, ERROR_INPUT,
                           "an event claims a size of %" PRIu64 " bytes, with %" PRIu64 " left in the chunk", size,
                           left - at);
            break;
        }
        if (size > block.size - at) {
            *next_size = size;
            break;
        }
        ok = scan_event(pass, type_id, (struct cursor){body, start + size, false}, err);
        if (!ok)
            break;
        at += size;
    }
    *scanned = at;
    return ok;
}

bool jfr_pass_scan(struct jfr_pass *pass, const struct byte_source *source, uint64_t until, struct error *err)
{
    struct jfr_chunk *chunk = pass->chunk;
    uint64_t next_size = 0;
    uint8_t *buffer = NULL;

    pass->recent_tallies = arena_array(&pass->scratch, RECENT_TALLIES, sizeof *pass->recent_tallies);
    while (pass->recent_tallies && chunk->consumed < until) {
        uint64_t left = until - chunk->consumed, offset = pass->header->offset + chunk->consumed;
        /* Each block starts at an event, and is made large enough to hold that event whole. */
        size_t size = MIN(left, MAX(BLOCK_BYTES, next_size)), scanned = 0;
        buffer = arena_resize(&pass->scratch, buffer, size + PADDING_BYTES);
        if (buffer)
            memset(buffer + size, 0, PADDING_BYTES);
        bool ok = buffer ? source->read(source, offset, buffer, size, err) : arena_error(&pass->scratch, err);
        if (!ok || !scan_block(pass, (struct bytes){buffer, size}, left, &scanned, &next_size, err) ||
            !arena_check(&pass->scratch, err) || !arena_check(&chunk->arena, err))
            return error_wrap(err, "offset %" PRIu64, offset + scanned);
        XXH3_64bits_update(chunk->hash, buffer, scanned);
        chunk->consumed += scanned;
    }
    arena_free(&pass->scratch, buffer);
    for (size_t i = 0; i < chunk->types.table.count; i++)
        end_run(pass, &chunk->types.table.items[i].run);

    return arena_check(&pass->scratch, err) && arena_check(&chunk->arena, err);
}

bool jfr_pass_apply_settings(struct jfr_pass *pass, struct error *err)
{
    struct jfr_chunk *chunk = pass->chunk;

    for (size_t i = 0; i < pass->setting_events.count; i++)
        jfr_settings_apply(&chunk->settings, &chunk->pools, pass->setting_events.items[i].value,
                           pass->setting_events.items[i].time_ns, &pass->scratch);
    return arena_check(&pass->scratch, err) && arena_check(&chunk->arena, err);
}
