/* tests/faults/stored_work.h: puts numbered work straight into a store, for tests that need no source. */
#pragma once

#include "storage/maintenance.h"
#include "tests/faults/producers.h"

#define PAGE_BYTES 1024

/* A window of the service "api" with one sample, whose leaf function names the work. */
struct stored_work {
    struct work work;
    struct time_range span;
    enum kind kind;
    size_t depth; /* The stack has this many more frames, which no other work shares. */
};

/* This is a store task, whose context is a struct stored_work. */
bool stored_work_add(struct store *store, void *context, struct error *err);
/* Runs maintenance until nothing is due. It fails the test if that fails. */
void maintain_until_done(struct maintenance *maintenance, int64_t now_ms);
/* Returns the first column of the first row, through a read-only connection of its own. */
int64_t query_database(const char *path, const char *sql);
/* Overwrites one page of a database with zeros. Pages count from 1. */
void zero_page(const char *path, int64_t page);
