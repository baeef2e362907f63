/* sources/jfr/settings.c: the keys and the defaults that the two JFR source types share. */
#include "sources/jfr/settings.h"

#include "sources/target.h"

#define AT(member) offsetof(struct target_config, jfr.member)
const struct key jfr_keys[] = {
    {"jfr", KEY_TEXT, AT(address)},
    {"threads", KEY_BOOLEAN, AT(threads)},
    {"extra_events", KEY_LIST, AT(extra_events), 0, EXTRA_EVENTS_MAX_COUNT},
    {0},
};

/* A recording is far larger than a pprof profile, so its download gets more time and more space. */
void jfr_set_defaults(struct target_config *target)
{
    if (!target->timeout_ms)
        target->timeout_ms = MIN(MAX(4 * target->interval_ms, 5 * SECOND_MS), MINUTE_MS);
    if (!target->max_response_bytes)
        target->max_response_bytes = 512 * MIB;
}

struct decode_options jfr_decode_options(const struct jfr_settings *settings)
{
    return (struct decode_options){.split_threads = settings->threads, .extra_events = settings->extra_events};
}
