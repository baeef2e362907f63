/* storage/usage.h: what takes the room in a database. */
#pragma once

#include "storage/policy.h"
#include "core/sqlite.h"

/* Bytes of rows are a share of the file by their number. Those of blocks are exact. */
struct service_usage {
    const char *service;
    struct time_range span;
    int64_t plain_bytes, block_bytes, summary_bytes;
    int64_t plain_hours, sealed_hours;
};

struct usage {
    int64_t used_bytes; /* Of the file, without its free pages. */
    bool has_policy;    /* A daemon has run on it. */
    struct storage_policy policy;
    ARRAY(struct service_usage) services;
};

/* Private to this folder. */
int64_t usage_used_bytes(struct database *db);
/* False, with the default, if no daemon has stored one. */
bool usage_read_policy(struct database *db, struct storage_policy *policy);
void usage_read(struct database *db, struct arena *arena, struct usage *usage);
