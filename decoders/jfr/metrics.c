/* decoders/jfr/metrics.c: turns what a JVM has measured about itself into metrics.
 *
 * jdk.CPULoad says what share of all the host's processors the JVM has used since the previous such event. Multiplied
 * by that time and by the number of processors, which jdk.CPUInformation gives, it is the process's CPU time. */
#include <stdlib.h>

#include "decoders/jfr/state.h"

/* The JDK's settings files and async-profiler all report the load this often. */
#define USUAL_LOAD_PERIOD_NS (SECOND_MS * NS_PER_MS)

/* Returns 0 unless the field is a float from 0 to 1. A float is big-endian, as all numbers of fixed size are. */
static double read_share(struct jfr_value event, const char *name)
{
    const struct jfr_field *field = jfr_field_by_name(event.type, name);
    uint32_t bits = 0;
    float share;

    if (!field || field->is_array || field->is_reference || field->type->layout != JFR_FLOAT)
        return 0;
    struct cursor in = jfr_value_seek(event, field);
    for (size_t i = 0; i < sizeof bits; i++)
        bits = bits << 8 | cursor_u8(&in);
    memcpy(&share, &bits, sizeof share);
    return share > 0 ? MIN(share, 1) : 0;
}

void jfr_note_cpu_load(struct jfr_pass *pass, const struct jfr_event_type *type, struct bytes body)
{
    struct jfr_chunk *chunk = pass->chunk;
    struct jfr_value event = {type->plan.type, {body.data, body.data + body.size, false}};
    int64_t end_ns = jfr_end_time_ns(pass, type, 0);

    if (!pass->is_repeated)
        array_add(&chunk->arena, &chunk->cpu_load_offsets_ns, end_ns - pass->start_ns);
    if (end_ns > pass->after_ns)
        array_add(&pass->scratch, &pass->cpu_loads,
                  (struct cpu_load){end_ns, read_share(event, "jvmUser") + read_share(event, "jvmSystem")});
}

static int compare_offsets(const void *left, const void *right)
{
    return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

/* Returns when the time that a load stands for began, or its end if it stands for none. The chunk's offsets must be
 * sorted. */
static int64_t start_of_load_ns(const struct jfr_pass *pass, const struct cpu_load *load)
{
    const struct jfr_chunk *chunk = pass->chunk;
    const int64_t *offsets = chunk->cpu_load_offsets_ns.items;
    int64_t offset_ns = load->end_ns - pass->start_ns;
    const int64_t *own =
        bsearch(&offset_ns, offsets, chunk->cpu_load_offsets_ns.count, sizeof *offsets, compare_offsets);

    if (own && own > offsets)
        return pass->start_ns + own[-1];
    if (load->share == 0) /* The first load of a recording is 0, and means nothing. */
        return load->end_ns;

    int64_t period_ns = jfr_settings_period_ns(&chunk->settings, "jdk.CPULoad", load->end_ns);
    return load->end_ns - (period_ns ? MIN(period_ns, HOUR_MS * NS_PER_MS) : USUAL_LOAD_PERIOD_NS);
}

void jfr_pass_emit_metrics(struct jfr_pass *pass, struct profile *profile)
{
    struct jfr_chunk *chunk = pass->chunk;
    int64_t processors = chunk->settings.processor_count;

    if (!pass->cpu_loads.count || !chunk->cpu_load_offsets_ns.count || processors <= 0)
        return;
    qsort(chunk->cpu_load_offsets_ns.items, chunk->cpu_load_offsets_ns.count, sizeof(int64_t), compare_offsets);

    struct series series = profile_series(profile, METRIC_PROCESS_CPU, UNIT_NS, KIND_METRIC);
    series.has_counts = false;
    for (const struct cpu_load *load = pass->cpu_loads.items;
         load && load < pass->cpu_loads.items + pass->cpu_loads.count; load++) {
        int64_t start_ns = start_of_load_ns(pass, load);
        int64_t start_ms = divide_up(start_ns, NS_PER_MS), end_ms = divide_up(load->end_ns, NS_PER_MS);
        double cpu_ns = load->share * (double)processors * (double)(load->end_ns - start_ns);
        if (start_ns < load->end_ns)
            profile_add_metric(
                profile,
                &(struct window){profile_intern_series(profile, &series), false, start_ms, end_ms, start_ms, end_ms},
                llround(fmin(cpu_ns, 0x1p62)));
    }
}
