/* tests/faults/fake_service.h: simulates a Go service with a CPU profile and a heap profile. It gets all of the
 * daemon's HTTP requests, so there can be only one such service. All work is entered in the ledger. */
#pragma once

#include "tests/faults/ledger.h"

/* Forgets all requests, and starts the first process. */
void fake_service_reset(struct ledger *ledger);
/* Starts a new process, whose counters begin again. */
void fake_service_restart(void);
void fake_service_allocate(void);
/* While this is set, half of the requests fail: by no connection, a timeout, an error status, or a truncated body. */
void fake_service_set_failing(bool is_failing);
/* Returns how many requests for the heap profile have been answered. */
size_t fake_service_heap_count(void);
/* Returns items for the configuration's `targets`, each after a comma. They are a crowd of targets that never work, and
 * that together want more than the fewest request slots. */
const char *fake_service_crowd_config(struct arena *arena);
/* While this is set, the crowd's requests hang until they time out. Otherwise they are refused. */
void fake_service_set_crowd_hanging(bool hangs);
/* Answers one waiting request, chosen at random, or returns false if there is none. `can_store` says whether the
 * daemon's disk works, and so whether it can be expected to keep the reply. */
bool fake_service_answer(bool can_store);
