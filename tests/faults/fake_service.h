/* A Go service with a CPU profile and a heap. The linker hands it the daemon's requests, so there is one at a time. */
#pragma once

#include "tests/faults/ledger.h"

/* Starts a first process. */
void fake_service_reset(struct ledger *ledger);
void fake_service_restart(void);
void fake_service_allocate(void);
/* While it is, half of the requests fail, each in one of the ways that they can. */
void fake_service_set_ailing(bool is_ailing);
/* False if no request is waiting. `can_store` says whether the daemon has a disk that works. */
bool fake_service_answer(bool can_store);
