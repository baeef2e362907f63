/* sources/processes/candidate.h: a process that could be collected: what has been tried on it, what state it is in, and
 * the target that it becomes. The daemon and the commands share this, so they always agree. */
#pragma once

#include "sources/processes/configured.h"
#include "sources/processes/probe.h"
#include "sources/processes/settings.h"

/* What the configuration says of a process. */
struct verdict {
    enum { VERDICT_WANTED, VERDICT_EXCLUDED, VERDICT_CONFIGURED } kind;
    char service[PROCESS_NAME_BYTES]; /* This is the service of the configured target. */
};

struct candidate {
    struct process process;
    struct verdict verdict;
    uint8_t probes[PROCESS_MAX_LISTENERS]; /* This has an enum probe_result for each listener. */
    uint64_t chosen_inode;                 /* This listener is the one that is scraped. It is 0 until one serves. */
    char failure[PROCESS_NAME_BYTES];      /* This says why attaching, or connecting, has failed. */
};

enum candidate_state {
    STATE_RECORDING,
    STATE_SERVES_PPROF,
    STATE_CONFIGURED,
    STATE_EXCLUDED,
    STATE_NEEDS_ATTACH,
    STATE_STARTING, /* It should leave this state by itself. */
    STATE_UNAVAILABLE,
};

/* These are the names of the states in JSON. */
extern const char *const candidate_state_names[];

/* It blocks. */
struct verdict candidate_judge(const struct process *process, const struct discover_settings *settings,
                               const struct configured_targets *configured);
/* Takes newer facts about the same process. What was tried on a socket stays known for as long as the socket lasts. */
void candidate_update(struct candidate *candidate, const struct process *process);
/* Whether listener number `index` is still to be probed. */
bool candidate_wants_probe(const struct candidate *candidate, size_t index);
/* Records what the ended `request` of `probe` has shown. */
void candidate_take_probe(struct candidate *candidate, const struct probe *probe, const struct http_request *request);
/* Chooses the lowest port that serves pprof, unless one is chosen already. */
void candidate_choose_listener(struct candidate *candidate);
/* Returns NULL unless one is chosen. */
const struct listener *candidate_listener(const struct candidate *candidate);

enum candidate_state candidate_state(const struct candidate *candidate);
/* Says in a sentence what state it is in, or what it needs. */
const char *candidate_describe(const struct candidate *candidate, struct arena *arena);
/* Adds its target to `list`. It must be recording, or serve pprof. */
bool candidate_add_target(const struct candidate *candidate, const struct discover_settings *settings,
                          struct target_list *list, struct error *err);
