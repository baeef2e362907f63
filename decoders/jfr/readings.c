/* decoders/jfr/readings.c: finds the previous reading of the same type. A CPU load stands for the time since the
 * previous load, a counter means something only beside its previous value, and a gauge's snapshot stands for the time
 * since the previous snapshot.
 *
 * A reader notes every reading of its chunk, even those that it does not count, and the carry brings the last readings
 * of earlier chunks. So the answer does not depend on how the recording was cut into passes. */
#include <stdlib.h>

#include "decoders/jfr/state.h"

/* Converts a time of the pass to the chunk's own clock. It is the inverse of jfr_pass_time_ns(). */
static int64_t chunk_time_ns(const struct jfr_pass *pass, int64_t time_ns)
{
    return clamp_to_int64((int128_t)time_ns - pass->start_ns + pass->header->start_ns);
}

void jfr_note_reading(struct jfr_pass *pass, enum reading_type type, int64_t time_ns, int64_t value)
{
    struct jfr_chunk *chunk = pass->chunk;
    struct jfr_reading reading = {chunk_time_ns(pass, time_ns), value};
    size_t count = chunk->readings[type].count;

    /* All the events of a snapshot have one time. */
    if (!pass->is_repeated && (!count || chunk->readings[type].items[count - 1].time_ns != reading.time_ns))
        array_add(&chunk->arena, &chunk->readings[type], reading);
}

int64_t jfr_census_time_ns(struct jfr_pass *pass, uint64_t gc_id, int64_t time_ns)
{
    struct jfr_chunk *chunk = pass->chunk;
    size_t known = chunk->censuses.count;
    uint32_t id = table_intern(&chunk->arena, &chunk->censuses, &gc_id);

    if (id == NO_ID)
        return time_ns;
    if (id != known)
        return jfr_pass_time_ns(pass, &(struct jfr_reading){chunk->censuses.items[id].time_ns});
    chunk->censuses.items[id].time_ns = chunk_time_ns(pass, time_ns);
    return time_ns;
}

static int compare_times(const void *left, const void *right)
{
    return COMPARE(((const struct jfr_reading *)left)->time_ns, ((const struct jfr_reading *)right)->time_ns);
}

void jfr_chunk_sort_readings(struct jfr_chunk *chunk)
{
    for (size_t type = 0; type < READING_TYPE_COUNT; type++)
        if (chunk->readings[type].count)
            qsort(chunk->readings[type].items, chunk->readings[type].count, sizeof(struct jfr_reading), compare_times);
}

/* `time_ns` is by the chunk's own clock. */
static const struct jfr_reading *find_before(const struct jfr_chunk *chunk, enum reading_type type, int64_t time_ns)
{
    const struct carried_readings *inherited = &chunk->settings.inherited_readings[type];
    const struct jfr_reading *readings = chunk->readings[type].items;
    size_t low = 0, high = chunk->readings[type].count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (readings[middle].time_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    if (low)
        return &readings[low - 1];

    const struct jfr_reading *found =
        inherited->latest.time_ns < time_ns ? &inherited->latest : &inherited->before_chunk;
    return found->time_ns > 0 && found->time_ns < time_ns ? found : NULL;
}

const struct jfr_reading *jfr_reading_before(const struct jfr_pass *pass, enum reading_type type, int64_t time_ns)
{
    return find_before(pass->chunk, type, chunk_time_ns(pass, time_ns));
}

void jfr_chunk_readings_to_carry(const struct jfr_chunk *chunk, struct carried_readings carried[READING_TYPE_COUNT])
{
    for (size_t type = 0; type < READING_TYPE_COUNT; type++) {
        int64_t first_ns = chunk->readings[type].count ? chunk->readings[type].items[0].time_ns : INT64_MAX;
        const struct jfr_reading *before = find_before(chunk, type, first_ns);
        const struct jfr_reading *latest = find_before(chunk, type, INT64_MAX);
        carried[type] = (struct carried_readings){before ? *before : (struct jfr_reading){0},
                                                  latest ? *latest : (struct jfr_reading){0}};
    }
}
