/* decoders/jfr/scan.c: the one loop over a chunk's events, where the decoder spends most of its time.
 *
 * The chunk is read in blocks. Each event of a wanted type is added to a tally, which is found by the event's group
 * (type, window, thread and variant), the keys of its stack and class, and its details (attributes.h). The loop decodes
 * no string, and allocates only for what is new. It is fast for three reasons:
 *   - A block is followed by padding, so varints are read with no check of bounds. The end is checked once afterwards.
 *   - Most events belong to the same group as the previous event of their type. See `struct jfr_run`.
 *   - A small cache in front of the table of tallies finds most of them with no hashing.
 * The rare paths are marked noinline, so that the compiler keeps the variables of the loop in registers. Measure with
 * tests/bench/jfr_decode.c after any change. */
#include <inttypes.h>

#include "decoders/jfr/state.h"

#define BLOCK_BYTES (128 * KIB)
/* A part is checked for being full after each block. Its blocks are small, as each event can bring a deep stack. */
#define PART_BLOCK_BYTES (2 * KIB)
/* A part is full when its memory exceeds the reader's limit divided by PART_MEMORY_DIVISOR. It is also full when the
 * number of its nodes and tallies exceeds the limit divided by PART_ROWS_DIVISOR, which keeps the transaction that
 * stores it short. */
#define PART_MEMORY_DIVISOR 4
#define PART_ROWS_DIVISOR 256
#define EVENT_PREFIX_BYTES (2 * VARINT_MAX_BYTES) /* An event starts with its size and its type id. */
/* The unchecked reads of an event that starts at the very end of a block reach at most this far past it. */
#define PADDING_BYTES (EVENT_PREFIX_BYTES + JFR_PLAN_OVERREAD_BYTES)
#define RECENT_TALLIES 16384
#define RUN_MARGIN_NS 1000 /* A run stops this short of its window's end, in case ticks are rounded upwards. */
#define FARTHEST_FROM_CHUNK_NS (DAY_MS * NS_PER_MS)

int64_t jfr_end_time_ns(const struct jfr_pass *pass, const struct jfr_event_type *type, int64_t duration_ns)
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
    /* The event's start tick must stand for `end_ns`. It does not if the event has a duration, or if jfr_end_time_ns()
     * has moved it to an edge of the chunk. At the far edge, `left_ns` is negative. In a repeated scan, execution
     * samples have no runs, because their groups also end where the CPU-time sampler is switched on or off. */
    bool can_be_joined = end_ns > pass->start_ns && !values[SLOT_DURATION] && left_ns > 0 &&
                         !(pass->is_repeated && type->role == ROLE_EXECUTION);

    type->run = (struct jfr_run){
        .first_tick = values[SLOT_START],
        .last_tick = values[SLOT_START],
        .tick_count = can_be_joined ? (uint64_t)fmin((double)left_ns / pass->ns_per_tick, 0x1p62) : 0,
        .thread = values[SLOT_THREAD],
        .variant = values[SLOT_VARIANT],
        .group = group,
    };
}

/* Returns the group in which the current event of `type` would be if it ended at `last_ns`, and extends that group back
 * to `first_ns`. Returns NO_ID if memory runs out. */
static ALWAYS_INLINE uint32_t intern_group(struct jfr_pass *pass, const struct jfr_event_type *type, int64_t first_ns,
                                           int64_t last_ns)
{
    struct group_key key = {
        .thread = type->slots.values[SLOT_THREAD] & pass->thread_mask,
        .variant = type->slots.values[SLOT_VARIANT],
        .window = divide_up(last_ns, WINDOW_NS),
        .type = (uint32_t)(type - pass->chunk->types.table.items),
        .is_cpu_timed = pass->is_repeated && jfr_is_cpu_timed(pass->chunk, last_ns),
    };
    size_t known = pass->groups.count;
    uint32_t id = table_intern(&pass->scratch, &pass->groups, &key);

    if (id == NO_ID)
        return NO_ID;
    struct group *group = &pass->groups.items[id];
    group->first_ns = id == known ? first_ns : MIN(group->first_ns, first_ns);
    group->last_ns = MAX(group->last_ns, last_ns);
    return id;
}

/* The slow path of join_group(): looks the group up, and starts a new run. Returns NO_ID if the event does not count,
 * or if memory runs out. */
static __attribute__((noinline)) uint32_t find_group(struct jfr_pass *pass, struct jfr_event_type *type,
                                                     int64_t duration_ns)
{
    int64_t end_ns = jfr_end_time_ns(pass, type, duration_ns);
    uint32_t id = end_ns > pass->after_ns ? intern_group(pass, type, end_ns, end_ns) : NO_ID;

    if (id == NO_ID)
        return NO_ID;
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
static inline uint32_t find_tally(struct jfr_pass *pass, struct tally_key key)
{
    /* The JDK numbers its stacks in order, so the stacks of one group rarely collide. The multiplier (2^32 divided by
     * the golden ratio) spreads the groups and classes apart. A cached id is only a guess, which the next line checks.
     */
    uint32_t *recent =
        &pass->recent_tallies[(key.stack + (key.group + 61 * key.class + 127 * (uint64_t)key.details) * 0x9e3779b9U) %
                              RECENT_TALLIES];
    uint32_t id = *recent;

    if (id >= pass->tallies.count || memcmp(&pass->tallies.items[id].key, &key, sizeof key) != 0)
        id = *recent = intern_tally(pass, key);
    return id;
}

/* Returns the tally of the current event's stack in `group`, or NO_ID if `group` is NO_ID or memory runs out. */
static ALWAYS_INLINE uint32_t add_to_tally(struct jfr_pass *pass, const struct jfr_event_type *type, uint32_t group,
                                           int64_t count, int64_t amount)
{
    const uint64_t *values = type->slots.values;
    uint32_t id =
        group != NO_ID
            ? find_tally(pass, (struct tally_key){values[SLOT_STACK], values[SLOT_CLASS], group, type->details})
            : NO_ID;

    if (id == NO_ID)
        return NO_ID;
    struct tally *tally = &pass->tallies.items[id];
    tally->count += count;
    tally->amount = add_saturating(tally->amount, amount);
    return id;
}

bool jfr_add_span(struct jfr_pass *pass, const struct jfr_event_type *type, int64_t first_ns, int64_t last_ns,
                  int64_t count, int64_t amount)
{
    return add_to_tally(pass, type, intern_group(pass, type, first_ns, last_ns), count, amount) != NO_ID;
}

static ALWAYS_INLINE int64_t amount_of(const struct jfr_pass *pass, const struct jfr_event_type *type,
                                       int64_t duration_ns)
{
    const uint64_t *values = type->slots.values;
    int64_t amount = (int64_t)values[SLOT_WEIGHT];

    if (amount == 0)
        amount = type->plan.fields[SLOT_WEIGHT] ? (int64_t)values[SLOT_FALLBACK_WEIGHT] : duration_ns;
    /* A duration can be negative, because clocks differ a little between processors. */
    return amount < 0 && !pass->chunk->options->raw ? 0 : amount;
}

/* Counts the current event of `type` where it ended. Returns its tally, or NO_ID. */
static ALWAYS_INLINE uint32_t add_event(struct jfr_pass *pass, struct jfr_event_type *type, int64_t duration_ns)
{
    int64_t amount = amount_of(pass, type, duration_ns);

    return add_to_tally(pass, type, join_group(pass, type, duration_ns), 1, amount);
}

/* A setting's text may be defined by a later checkpoint, so the event is copied, and decoded after the scan. */
static void keep_setting(struct jfr_pass *pass, const struct jfr_type *type, struct bytes body, int64_t time_ns)
{
    const uint8_t *copy = (const uint8_t *)arena_copy(&pass->scratch, body);

    if (copy)
        array_add(&pass->scratch, &pass->setting_events,
                  (struct setting_event){{type, {copy, copy + body.size, false}}, time_ns, pass->setting_events.count});
}

static void record_auxiliary_event(struct jfr_pass *pass, const struct jfr_event_type *type, struct bytes body,
                                   int64_t duration_ns)
{
    struct jfr_chunk *chunk = pass->chunk;
    const uint64_t *values = type->slots.values;

    if (type->role == ROLE_SETTING) {
        keep_setting(pass, type->plan.type, body, jfr_end_time_ns(pass, type, duration_ns));
    } else if (type->role == ROLE_THREAD_START && values[SLOT_PARENT_THREAD]) {
        /* The main thread has a start event too, though it is older than any recording. It has no parent. */
        array_add(&pass->scratch, &pass->started_threads, values[SLOT_THREAD]);
    } else if (type->role == ROLE_THREAD_ALLOCATED) {
        jfr_note_allocated_total(chunk, type);
    } else if (type->role == ROLE_RECORDING) {
        chunk->recording_start_ms = MAX(chunk->recording_start_ms, (int64_t)values[SLOT_WEIGHT]);
    } else if (type->role == ROLE_JVM) {
        chunk->jvm_start_ms = (int64_t)values[SLOT_WEIGHT];
        chunk->jvm_pid = (int64_t)values[SLOT_FALLBACK_WEIGHT];
    } else if (type->role == ROLE_PROCESSORS) {
        chunk->processor_count = (int32_t)values[SLOT_WEIGHT];
    }
}

static void add_loss(struct jfr_pass *pass, const struct jfr_event_type *type, int64_t duration_ns)
{
    int64_t *total = type->role == ROLE_SAMPLES_LOST ? &pass->lost_samples : &pass->lost_bytes;

    if (jfr_end_time_ns(pass, type, duration_ns) > pass->after_ns)
        *total = add_saturating(*total, MAX((int64_t)type->slots.values[SLOT_WEIGHT], 0));
}

/* Counts the current event of `type` in the snapshot of its time. async-profiler lists its live objects one after the
 * other as a chunk ends, so they all get the time of that end. */
static void add_to_snapshot(struct jfr_pass *pass, struct jfr_event_type *type, int64_t duration_ns)
{
    uint64_t *values = type->slots.values;
    int64_t time_ns = type->role == ROLE_LIVE_OBJECT ? pass->start_ns + pass->header->duration_ns
                                                     : jfr_end_time_ns(pass, type, duration_ns);
    int64_t count =
        type->plan.fields[SLOT_FALLBACK_WEIGHT] ? (int64_t)MIN(values[SLOT_FALLBACK_WEIGHT], UINT32_MAX) : 1;

    if (type->plan.fields[SLOT_VARIANT])
        time_ns = jfr_census_time_ns(pass, values[SLOT_VARIANT], time_ns);
    values[SLOT_VARIANT] = (uint64_t)divide_up(time_ns, NS_PER_MS);
    time_ns = (int64_t)values[SLOT_VARIANT] * NS_PER_MS;
    jfr_note_reading(pass, reading_type_of_gauge(type->role), time_ns, 0);
    if (time_ns > pass->after_ns)
        jfr_add_span(pass, type, time_ns, time_ns, count, amount_of(pass, type, duration_ns));
}

/* Handles an event whose type is read, but is not plain. */
static __attribute__((noinline)) void add_special_event(struct jfr_pass *pass, struct jfr_event_type *type,
                                                        struct bytes body, int64_t duration_ns)
{
    if (type->attribute_plan.count && pass->kind != PASS_SURVEY)
        type->details = jfr_attributes_copy_details(&pass->attributes, &type->attribute_plan, body);
    if (role_is_gauge(type->role))
        add_to_snapshot(pass, type, duration_ns);
    else if (type->role == ROLE_ALLOCATION_SAMPLE)
        jfr_note_allocation_sample(pass, type, add_event(pass, type, duration_ns), amount_of(pass, type, duration_ns));
    else if (type->role == ROLE_WALL && (int64_t)type->slots.values[SLOT_WEIGHT] > 1)
        jfr_spread_batch(pass, type, duration_ns);
    else if (type->gives_samples)
        add_event(pass, type, duration_ns);
    if (type->role == ROLE_SAMPLES_LOST || type->role == ROLE_DATA_LOSS)
        add_loss(pass, type, duration_ns);
    else if (type->role >= ROLE_CPU_LOAD)
        jfr_note_metric(pass, type, body, duration_ns);
    else if (type->role >= ROLE_SETTING && !pass->is_repeated)
        record_auxiliary_event(pass, type, body, duration_ns);
}

static bool is_large(const struct jfr_pass *pass)
{
    return jfr_is_large(pass->header->size, pass->chunk->arena.limit_bytes);
}

/* The pools point into their checkpoints, so each is copied out of the block, which will be overwritten. A large chunk
 * may have too many for that. */
static __attribute__((noinline)) bool keep_checkpoint(struct jfr_pass *pass, struct bytes body, struct error *err)
{
    struct jfr_chunk *chunk = pass->chunk;

    if (is_large(pass))
        return jfr_pools_add_from_source(&chunk->pools, pass->offset + (uint64_t)(body.data - pass->block), body.size,
                                         err);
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
        return type_id == TYPE_METADATA || pass->is_repeated ||
               keep_checkpoint(pass, (struct bytes){body.next, cursor_left(&body)}, err);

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
    if (type->is_plain)
        add_event(pass, type, duration_ns);
    else
        add_special_event(pass, type, (struct bytes){body.next, cursor_left(&body)}, duration_ns);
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

static bool adds_to_hash(const struct jfr_pass *pass)
{
    return pass->kind == PASS_PART || (pass->kind == PASS_WHOLE && !pass->is_repeated);
}

/* `start` holds the beginning of the event at the pass's offset, which does not fit in a block. Such an event usually
 * gets a larger block. But a checkpoint can be most of its chunk, so in a large chunk this function reads it straight
 * from the source, moves the offset past it, and sets `size` to 0. */
static bool stream_long_checkpoint(struct jfr_pass *pass, const uint8_t *start, uint64_t *size, struct error *err)
{
    const uint8_t *body = start;
    uint64_t end = pass->offset + read_varint_unchecked(&body);

    if (read_varint_unchecked(&body) != TYPE_CHECKPOINT || !is_large(pass))
        return true;
    uint64_t body_offset = pass->offset + (uint64_t)(body - start);
    if ((!pass->is_repeated && !jfr_pools_add_from_source(&pass->chunk->pools, body_offset, end - body_offset, err)) ||
        (adds_to_hash(pass) && !jfr_hash_add(pass->chunk->hash, pass->source, pass->header, pass->offset, end, err)))
        return false;
    pass->offset = end;
    *size = 0;
    return true;
}

void jfr_pass_resolve_stacks(struct jfr_pass *pass, size_t first)
{
    for (size_t i = first; i < pass->tallies.count && !pass->scratch.failure; i++) {
        struct tally_key key = pass->tallies.items[i].key;
        const struct jfr_event_type *type = &pass->chunk->types.table.items[pass->groups.items[key.group].key.type];
        jfr_stacks_node(&pass->stacks, type->plan.fields[SLOT_STACK], key.stack);
    }
}

static bool part_is_full(const struct jfr_pass *pass)
{
    const struct call_tree *tree = pass->stacks.tree;
    size_t limit_bytes = pass->scratch.limit_bytes;

    return limit_bytes && pass->tallies.count &&
           (pass->scratch.used_bytes + tree->arena->used_bytes > limit_bytes / PART_MEMORY_DIVISOR ||
            pass->tallies.count + tree->nodes.count > limit_bytes / PART_ROWS_DIVISOR);
}

static bool scan_blocks(struct jfr_pass *pass, uint64_t until, struct error *err)
{
    struct jfr_chunk *chunk = pass->chunk;
    size_t block_bytes = pass->kind == PASS_PART ? PART_BLOCK_BYTES : BLOCK_BYTES;
    uint64_t next_size = 0;
    uint8_t *buffer = NULL;

    while (pass->offset < until && !(pass->kind == PASS_PART && part_is_full(pass))) {
        uint64_t left = until - pass->offset, offset = pass->header->offset + pass->offset;
        /* Each block starts at an event, and is made large enough to hold that event whole. */
        size_t size = MIN(left, MAX(block_bytes, next_size)), scanned = 0, known_tallies = pass->tallies.count;
        pass->block = buffer = arena_resize(&pass->scratch, buffer, size + PADDING_BYTES);
        if (!buffer) {
            arena_check(&pass->scratch, err);
            return error_wrap(err, "offset %" PRIu64, offset);
        }
        memset(buffer + size, 0, PADDING_BYTES);
        if (!pass->source->read(pass->source, offset, buffer, size, err) ||
            !scan_block(pass, (struct bytes){buffer, size}, left, &scanned, &next_size, err) ||
            !arena_check(&pass->scratch, err) || !arena_check(&chunk->arena, err))
            return error_wrap(err, "offset %" PRIu64, offset + scanned);
        if (adds_to_hash(pass))
            XXH3_64bits_update(chunk->hash, buffer, scanned);
        pass->offset += scanned;
        if (next_size && !stream_long_checkpoint(pass, buffer + scanned, &next_size, err))
            return error_wrap(err, "offset %" PRIu64, offset + scanned);
        if (pass->kind == PASS_PART) /* Only its stacks show how much memory a part takes. */
            jfr_pass_resolve_stacks(pass, known_tallies);
    }
    arena_free(&pass->scratch, buffer);
    return true;
}

bool jfr_pass_scan(struct jfr_pass *pass, uint64_t until, struct error *err)
{
    struct jfr_chunk *chunk = pass->chunk;
    struct jfr_event_type *types = chunk->types.table.items;
    /* The first scan has counted the events of each type, so a repeated one must leave those counts as they are. */
    size_t kept_count = pass->is_repeated ? chunk->types.table.count : 0;
    int64_t *counts = arena_array(&pass->scratch, kept_count, sizeof *counts);

    pass->first_offset = pass->offset;
    pass->wall_period_ns = jfr_settings_profiler_period_ns(&chunk->settings, true);
    pass->recent_tallies = arena_array(&pass->scratch, RECENT_TALLIES, sizeof *pass->recent_tallies);
    if (!counts || !pass->recent_tallies)
        return arena_error(&pass->scratch, err);
    for (size_t i = 0; i < kept_count; i++)
        counts[i] = types[i].count;
    if (!scan_blocks(pass, until, err))
        return false;
    for (size_t i = 0; i < kept_count; i++)
        types[i].count = counts[i];
    for (size_t i = 0; i < chunk->types.table.count; i++)
        end_run(pass, &types[i].run);
    return arena_check(&pass->scratch, err) && arena_check(&chunk->arena, err);
}
