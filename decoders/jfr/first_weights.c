/* decoders/jfr/first_weights.c: corrects the first jdk.ObjectAllocationSample of each thread that is older than the
 * recording.
 *
 * A sample's weight is what its thread has allocated since its previous sample. The first therefore holds all that the
 * thread has allocated in its life, which can dwarf the rest of the recording, and so it is capped. Each pass notes the
 * earliest sample of each thread. That is left as it is if any of these holds:
 *   - The thread is settled: it has had a sample in an earlier pass or chunk, or it started during the recording.
 *   - The thread is virtual. Its weight is counted by its carrier thread, for which it is rarely the first.
 *   - The start of the recording was not read, and the thread had allocated far more than the weight by then.
 *
 * For a chunk that is read in parts, the survey decides all that. A thread whose sample must be capped is settled only
 * by the part that caps it, so that a reader that resumes from the carry of any part comes to the same result. */
#include "decoders/jfr/state.h"

/* A recording that began at most this long before a chunk is taken to have begun with that chunk. */
#define START_TOLERANCE_MS SECOND_MS

void jfr_note_allocation_sample(struct jfr_pass *pass, const struct jfr_event_type *type, uint32_t tally,
                                int64_t weight)
{
    const uint64_t *values = type->slots.values;
    size_t known = pass->first_weights.count;
    uint32_t id = table_intern(&pass->scratch, &pass->first_weights, &values[SLOT_THREAD]);

    /* A flush writes a thread's current buffer before those that it has filled, so file order says little. */
    if (id != NO_ID && (id == known || (int64_t)values[SLOT_START] < pass->first_weights.items[id].tick))
        pass->first_weights.items[id] =
            (struct first_weight){values[SLOT_THREAD], (int64_t)values[SLOT_START], weight, tally};
}

void jfr_note_allocated_total(struct jfr_chunk *chunk, const struct jfr_event_type *type)
{
    const uint64_t *values = type->slots.values;
    size_t known = chunk->allocated_totals.count;
    uint32_t id = table_intern(&chunk->arena, &chunk->allocated_totals, &values[SLOT_THREAD]);

    if (id != NO_ID && (id == known || (int64_t)values[SLOT_START] < chunk->allocated_totals.items[id].tick))
        chunk->allocated_totals.items[id] =
            (struct allocated_total){values[SLOT_THREAD], (int64_t)values[SLOT_START], (int64_t)values[SLOT_WEIGHT]};
}

/* Whether the thread must have had a sample in a chunk that was not read, as when a dump holds only the last minutes of
 * a recording. A first weight would be at least the thread's total before it. Half of that leaves room for the thread's
 * current TLAB, which the total includes and the weight may not. */
static bool follows_unread_sample(const struct jfr_chunk *chunk, const struct first_weight *first)
{
    int64_t read_from_ms = chunk->settings.read_from_ns / NS_PER_MS;
    uint32_t id = table_find(&chunk->allocated_totals, &first->thread);

    return chunk->recording_start_ms > 0 && chunk->recording_start_ms < read_from_ms - START_TOLERANCE_MS &&
           id != NO_ID && chunk->allocated_totals.items[id].tick < first->tick &&
           first->weight < chunk->allocated_totals.items[id].bytes / 2;
}

/* Keeps the survey's decision for the part that will count the sample. */
static void defer_cap(struct jfr_chunk *chunk, const struct first_weight *first)
{
    uint32_t id = table_intern(&chunk->arena, &chunk->inflated_samples, &first->thread);

    if (id != NO_ID && !chunk->inflated_samples.items[id].is_pending)
        chunk->inflated_samples.items[id] = (struct inflated_sample){first->thread, first->tick, true};
}

/* Whether the survey has deferred the cap of this sample. It says so only once. */
static bool take_deferred_cap(struct jfr_chunk *chunk, const struct first_weight *first)
{
    uint32_t id = table_find(&chunk->inflated_samples, &first->thread);
    struct inflated_sample *inflated = id == NO_ID ? NULL : &chunk->inflated_samples.items[id];

    if (!inflated || !inflated->is_pending || inflated->tick != first->tick)
        return false;
    inflated->is_pending = false;
    return true;
}

/* Whether the thread is neither settled nor virtual. */
static bool is_unsettled(struct jfr_chunk *chunk, const struct jfr_type *thread_type, uint64_t key)
{
    return !thread_set_has(&chunk->settings.settled_threads, key) &&
           !jfr_value_number(
               jfr_value_member(&chunk->pools, jfr_pools_find(&chunk->pools, thread_type, key), "virtual"));
}

void jfr_pass_cap_first_weights(struct jfr_pass *pass)
{
    struct jfr_chunk *chunk = pass->chunk;
    struct thread_set *settled = &chunk->settings.settled_threads;
    const struct jfr_type *thread_type = jfr_type_by_name(&chunk->metadata, "java.lang.Thread");
    const struct jfr_event_type *type = jfr_event_type_of(&chunk->types, ROLE_ALLOCATION_SAMPLE);
    bool is_counted = jfr_event_of(chunk, ROLE_ALLOCATION_SAMPLE, "", 0);

    for (size_t i = 0; i < pass->started_threads.count; i++)
        thread_set_add(settled, pass->started_threads.items[i], &chunk->arena);
    thread_set_sort(settled);
    for (size_t i = 0; i < pass->first_weights.count; i++) {
        const struct first_weight *first = &pass->first_weights.items[i];
        if (pass->kind == PASS_PART ? !take_deferred_cap(chunk, first)
                                    : !is_unsettled(chunk, thread_type, first->thread))
            continue;
        bool is_inflated = is_counted && first->weight > JFR_FIRST_WEIGHT_CAP && !follows_unread_sample(chunk, first);
        if (is_inflated && pass->kind == PASS_SURVEY) {
            defer_cap(chunk, first);
            continue;
        }
        thread_set_add(settled, first->thread, &chunk->arena);
        if (!is_inflated || first->tally == NO_ID)
            continue;
        pass->tallies.items[first->tally].amount -= first->weight - JFR_FIRST_WEIGHT_CAP;
        pass->capped_bytes = add_saturating(pass->capped_bytes, first->weight - JFR_FIRST_WEIGHT_CAP);
        pass->capped_threads++;
    }
    thread_set_sort(settled);
    /* While the sampling is off, every thread builds up a weight that does not belong to its next sample. */
    if (type && !jfr_settings_enabled_at(&chunk->settings, type->plan.type->name, INT64_MAX, true))
        thread_set_clear(settled);
}
