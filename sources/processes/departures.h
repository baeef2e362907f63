/* sources/processes/departures.h: the gaps that a discovered process leaves when it ends, which its target cannot
 * record because it has gone too. It holds no lock: the owner uses it on the loop thread, and lends `due` to a job. */
#pragma once

#include "core/gap.h"
#include "sources/target.h"
#include "storage/writer.h"

/* Start with all zeros. */
struct departures {
    struct departure *waiting; /* It is not yet known whether these leave a gap. */
    struct departure *due;     /* These gaps are to be stored. */
};

/* For a JVM that was a target when the daemon last ran. It gets the gap unless the first list has it again. */
void departures_add_former(struct departures *departures, const struct gap *gap, const char *source);
/* Takes note of a new list of targets. `before` may be NULL. Its targets were last known to be there at `seen_ms`. */
void departures_compare(struct departures *departures, const struct target_list *before, const struct target_list *now,
                        int64_t seen_ms);
/* Stores and frees a list that was `due`. It blocks. */
void departures_store(struct departure *first, struct writer *writer);
void departures_free(struct departure *first);
