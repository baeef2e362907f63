/* tests/faults/ledger.h: the simulation's model. It lists all the work that the producers have done, and says which of
 * it must be in the database. */
#pragma once

#include "core/times.h"
#include "tests/faults/audit.h"

#define SERVICE_JVM "jvm"
#define SERVICE_GO "go"

/* One piece of work. */
struct entry {
    struct work work;
    const char *service;
    struct time_range span; /* For a JVM, this runs from the start of the chunk to the flush. */
    int jvm, chunk;         /* They count from 1, and are 0 for the Go service. */
    int clock_era;          /* The wall clock had been stepped this often when the span began. */
    bool is_allocation;     /* Otherwise it is CPU time. */
    bool is_imported;       /* It came through `import`, which a power cut can undo with no gap. */
    bool is_published;      /* The producer has made it readable. */
    bool is_received;       /* The daemon has received it, and may not have stored it yet. */
    bool must_be_stored;    /* It must be in the database. */
};

struct ledger {
    struct entry entries[WORK_MAX_COUNT];
    size_t count;
    int clock_era;
    size_t damaged_count; /* The first so many entries were made before the latest salvage. */
    int damaged_chunk;    /* This was the newest chunk with an entry then. */
    int64_t damaged_ms;   /* A chunk that is dated up to this time is skipped if all watermarks were lost. */
    int64_t stepped_ms;   /* This is the sum of all steps of the clock, without their signs. */
    int64_t slack_ms;     /* The edge of a scraped target's gap may be this far from the truth. */
};

/* Adds a piece of work at the present time, with a random amount. */
struct entry *ledger_add(struct ledger *ledger, const char *service);
/* Call this when the daemon has had time to store what it has received. That work must then be in the database. */
void ledger_expect_stored(struct ledger *ledger);
/* Call this when the daemon may have lost what it had received. Set `includes_committed` after a power cut, which can
 * also lose what was committed. */
void ledger_allow_loss(struct ledger *ledger, bool includes_committed);
/* Call this after a salvage. The daemon does not read again what the salvage has lost, nor the rest of a chunk whose
 * watermark is lost. */
void ledger_allow_damage(struct ledger *ledger);
/* Fails the test unless the database keeps the promises that ledger.c lists. Returns how many entries were lost. */
size_t ledger_check(const struct ledger *ledger, const struct audit *audit);
