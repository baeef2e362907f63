/* decoders/jfr/batches.c: spreads a batch of wall-clock samples over the time that it stands for.
 *
 * async-profiler does not interrupt a thread that has been asleep since its last sample. It counts the samples that it
 * skips, up to 1,000, and then writes one profiler.WallClockSample with the time of the first. From version 4.3 the
 * event's `timeSpan` says how much later the last was taken. Before that, the samples are one interval apart.
 *
 * Each sample gets its own time, evenly spaced over the span, and is counted in the window of that time. So no sample
 * is split, and the total stays exact. A batch can reach back into earlier chunks. It is still counted only once, with
 * the chunk that holds its event. */
#include "decoders/jfr/state.h"

/* Sample i of a batch, from 0, was taken at `first_ns` + i * `span_ns` / (`count` - 1). */
struct sample_batch {
    int64_t first_ns, span_ns, count;
};

static int64_t time_of_sample(const struct sample_batch *batch, int64_t index)
{
    return batch->first_ns + (int64_t)((int128_t)index * batch->span_ns / (batch->count - 1));
}

/* Returns how many of the samples were taken up to and including `time_ns`. */
static int64_t count_until(const struct sample_batch *batch, int64_t time_ns)
{
    if (time_ns < batch->first_ns)
        return 0;
    if (time_ns >= batch->first_ns + batch->span_ns)
        return batch->count;
    return (int64_t)(((int128_t)(time_ns - batch->first_ns + 1) * (batch->count - 1) - 1) / batch->span_ns) + 1;
}

static struct sample_batch read_batch(struct jfr_pass *pass, const struct jfr_event_type *type, int64_t stated_span_ns)
{
    struct sample_batch batch = {jfr_end_time_ns(pass, type, 0), stated_span_ns,
                                 (int64_t)type->slots.values[SLOT_WEIGHT]};
    int64_t left_ns = pass->start_ns + pass->header->duration_ns - batch.first_ns;

    if (!type->plan.fields[SLOT_DURATION]) {
        batch.span_ns = clamp_to_int64((int128_t)(batch.count - 1) * pass->wall_period_ns);
        pass->has_used_wall_period = true;
    }
    /* A batch is written after its last sample, so it cannot outlast its chunk. */
    batch.span_ns = MAX(MIN(batch.span_ns, left_ns), 0);
    return batch;
}

void jfr_spread_batch(struct jfr_pass *pass, const struct jfr_event_type *type, int64_t stated_span_ns)
{
    struct sample_batch batch = read_batch(pass, type, stated_span_ns);

    for (int64_t done = count_until(&batch, pass->after_ns), next; done < batch.count; done = next) {
        int64_t first_ns = time_of_sample(&batch, done);
        bool may_split = pass->batch_splits < 2 * JFR_MAX_BATCH_SPLITS;
        int64_t step_ns = pass->batch_splits < JFR_MAX_BATCH_SPLITS ? WINDOW_NS : WINDOW_GROUP_MS * NS_PER_MS;

        next = may_split ? count_until(&batch, divide_up(first_ns, step_ns) * step_ns) : batch.count;
        pass->batch_splits += next < batch.count;
        /* The event itself counts once, where it ends. */
        if (!jfr_add_span(pass, type, first_ns, time_of_sample(&batch, next - 1), next == batch.count, next - done))
            return;
    }
}
