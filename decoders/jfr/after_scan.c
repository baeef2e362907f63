/* decoders/jfr/after_scan.c: applies the settings that a scan has found, and scans again in the rare case that they
 * bear on how its events should have been grouped. */
#include <stdlib.h>

#include "decoders/jfr/state.h"

static int compare_setting_events(const void *left, const void *right)
{
    const struct setting_event *a = left, *b = right;

    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns) : COMPARE(a->position, b->position);
}

bool jfr_pass_apply_settings(struct jfr_pass *pass, struct error *err)
{
    struct jfr_chunk *chunk = pass->chunk;
    const struct jfr_event_type *cpu_time = jfr_event_type_of(&chunk->types, ROLE_CPU_TIME);

    /* Each thread that changes a setting writes to a buffer of its own, so the file can have them in any order. */
    if (pass->setting_events.count)
        qsort(pass->setting_events.items, pass->setting_events.count, sizeof *pass->setting_events.items,
              compare_setting_events);
    for (size_t i = 0; i < pass->setting_events.count; i++)
        jfr_settings_apply(&chunk->settings, &chunk->pools, pass->setting_events.items[i].value,
                           pass->setting_events.items[i].time_ns, &pass->scratch);
    if (chunk->processor_count)
        chunk->settings.processor_count = chunk->processor_count;
    chunk->settings.has_had_cpu_time_samples |= cpu_time && cpu_time->count;
    jfr_settings_advance(&chunk->settings, pass->header->start_ns,
                         add_saturating(pass->header->start_ns, pass->header->duration_ns), chunk->recording_start_ms);
    return arena_check(&pass->scratch, err) && arena_check(&chunk->arena, err);
}

/* Whether the CPU-time sampler was switched on or off among the execution samples of one group. */
static bool has_group_across_switch(const struct jfr_pass *pass)
{
    const struct jfr_event_types *types = &pass->chunk->types;
    const struct jfr_event_type *cpu_time = jfr_event_type_of(types, ROLE_CPU_TIME);

    for (size_t i = 0; cpu_time && !pass->chunk->options->raw && i < pass->groups.count; i++) {
        const struct group *group = &pass->groups.items[i];
        if (group->key.type == types->by_role[ROLE_EXECUTION] &&
            jfr_settings_switches_between(&pass->chunk->settings, cpu_time->plan.type->name, group->first_ns,
                                          group->last_ns))
            return true;
    }
    return false;
}

/* To keep the events until the settings are known would take memory for each of them. To read them twice takes none,
 * and few chunks need it. */
bool jfr_pass_rescan_if_needed(struct jfr_pass *pass, struct error *err)
{
    struct jfr_chunk *chunk = pass->chunk;
    uint64_t until = pass->offset;
    bool has_misplaced_batches =
        pass->has_used_wall_period && pass->wall_period_ns != jfr_settings_profiler_period_ns(&chunk->settings, true);

    if (!has_misplaced_batches && !has_group_across_switch(pass))
        return true;
    arena_free(&pass->scratch, pass->tallies.items);
    arena_free(&pass->scratch, pass->tallies.index.slots);
    memset(&pass->tallies, 0, sizeof pass->tallies);
    memset(&pass->groups, 0, sizeof pass->groups);
    memset(&pass->first_weights, 0, sizeof pass->first_weights);
    pass->metric_events.count = 0;
    pass->batch_splits = pass->lost_samples = pass->lost_bytes = 0;
    pass->is_repeated = true;
    pass->offset = pass->first_offset;
    return jfr_pass_scan(pass, until, err);
}
