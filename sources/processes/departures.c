/* sources/processes/departures.c: a Go service that is restarted comes back as the same target, and the time between is
 * a `restart` gap, as it would be for a configured one. A JVM that has ended while the daemon was not running has taken
 * its last data with it. */
#include "sources/processes/departures.h"

#include <stdlib.h>

#include "core/processes.h"
#include "storage/health.h"

struct departure {
    struct departure *next;
    uint64_t identity;         /* This is the target's. For a JVM it is the hash of its source instead. */
    struct process_id process; /* It is all zeros for a JVM of the daemon's last run. */
    struct gap gap;
    char names[]; /* The gap's service and instance point into this. */
};

static void add_waiting(struct departures *departures, uint64_t identity, struct process_id process, struct gap gap)
{
    struct departure *departure = malloc(sizeof *departure + strlen(gap.service) + strlen(gap.instance) + 2);

    if (!departure)
        return;
    *departure = (struct departure){departures->waiting, identity, process, gap};
    char *instance = stpcpy(departure->names, gap.service) + 1;
    stpcpy(instance, gap.instance);
    departure->gap.service = departure->names;
    departure->gap.instance = instance;
    departures->waiting = departure;
}

/* A JVM's instance has the daemon's host name in it, which in a container can differ from run to run. */
static uint64_t hash_source(const char *source)
{
    return target_identity("", "", source);
}

static bool has_jvm(const struct target_list *list, uint64_t source_hash)
{
    for (size_t i = 0; i < list->all.count; i++)
        if (hash_source(list->all.items[i].source) == source_hash)
            return true;
    return false;
}

void departures_add_former(struct departures *departures, const struct gap *gap, const char *source)
{
    struct gap own = *gap;

    own.detail = "the JVM ended, or stopped recording, while Stackwell was not running";
    add_waiting(departures, hash_source(source), (struct process_id){0}, own);
}

enum fate { FATE_OPEN, FATE_GAP, FATE_NO_GAP };

static enum fate decide(struct departure *departure, const struct target_list *now)
{
    if (!departure->process.pid)
        return has_jvm(now, departure->identity) ? FATE_NO_GAP : FATE_GAP;

    const struct target_config *target = target_list_find(now, departure->identity);
    departure->gap.end_ms = MAX(time_now_ms(), departure->gap.start_ms);
    if (target)
        return process_id_equal(target->process, departure->process) ? FATE_NO_GAP : FATE_GAP;
    return departure->gap.end_ms - departure->gap.start_ms > LONGEST_PAUSE_MS ? FATE_NO_GAP : FATE_OPEN;
}

void departures_compare(struct departures *departures, const struct target_list *before, const struct target_list *now,
                        int64_t seen_ms)
{
    for (size_t i = 0; before && i < before->all.count; i++) {
        const struct target_config *target = &before->all.items[i];
        if (target->pprof.address)
            add_waiting(departures, target->identity, target->process,
                        (struct gap){seen_ms, .service = target->origin.service, .instance = target->origin.instance,
                                     .reason = GAP_RESTART, .count = 1,
                                     .detail = "the process ended, and another took its place"});
    }
    for (struct departure **link = &departures->waiting; *link;) {
        struct departure *departure = *link;
        enum fate fate = decide(departure, now);
        if (fate == FATE_OPEN) {
            link = &departure->next;
            continue;
        }
        *link = departure->next;
        if (fate == FATE_GAP) {
            departure->next = departures->due;
            departures->due = departure;
        } else {
            free(departure);
        }
    }
}

static bool add_gaps(struct store *store, void *first, struct error *err)
{
    for (const struct departure *departure = first; departure; departure = departure->next)
        store_add_gap(store, &departure->gap);
    return true;
}

/* A store that cannot be written logs why, and records that time as a gap itself. */
void departures_store(struct departure *first, struct writer *writer)
{
    struct error ignored;

    if (first)
        writer_run(writer, add_gaps, first, &ignored);
    departures_free(first);
}

void departures_free(struct departure *first)
{
    for (struct departure *next; first; first = next) {
        next = first->next;
        free(first);
    }
}
