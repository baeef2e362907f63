/* The model of the simulation: all the work that the producers have done, and what the daemon must have made of it. */
#pragma once

#include "core/times.h"
#include "tests/faults/audit.h"

#define SERVICE_JVM "jvm"
#define SERVICE_GO "go"

struct entry {
    struct work work;
    const char *service;
    struct time_range span; /* Of its chunk, for a JVM's. */
    int jvm, chunk;         /* From 1, for a JVM's. */
    int clock_era;          /* How often the clock had stepped when its span began. */
    bool is_allocation;     /* Otherwise CPU time. */
    bool is_published;
    bool is_in_hand; /* The daemon has it in memory. */
    bool is_owed;    /* It must be in the database. */
};

struct ledger {
    struct entry entries[WORK_MAX_COUNT];
    size_t count;
    int clock_era;
    int64_t stepped_ms; /* All steps of the clock together, without their signs. */
    int64_t slack_ms;   /* How far the edge of a scraped target's gap may be from the truth. */
};

/* At the present time, with a random amount. */
struct entry *ledger_add(struct ledger *ledger, const char *service);
/* The daemon has had time to store what it had in hand. */
void ledger_settle(struct ledger *ledger);
/* What it has in hand may be lost. After a power cut, so may the rest. */
void ledger_doubt(struct ledger *ledger, bool doubts_all);
/* Fails the test unless the database has kept the promises. Returns how many entries were lost. */
size_t ledger_check(const struct ledger *ledger, const struct audit *audit);
