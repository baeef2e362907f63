/* storage/policy.h: the limits on how long and how much the database keeps, and how `max_size_bytes` is divided. */
#pragma once

#include "core/times.h"

/* A limit of 0 means no limit. A `seal_after_ms` of 0 means that segments are sealed at once. */
struct storage_policy {
    int64_t retention_ms, max_size_bytes, seal_after_ms;
    int64_t memory_limit_bytes; /* This is the daemon's limit. It must be able to hold any one segment. */
    bool thins;                 /* When the file is full, old hours are thinned before any is deleted. */
};

#define STORAGE_POLICY_DEFAULT ((struct storage_policy){30 * DAY_MS, 2048 * MIB, DAY_MS, 256 * MIB, true})

static inline bool policy_equals(const struct storage_policy *a, const struct storage_policy *b)
{
    return a->retention_ms == b->retention_ms && a->max_size_bytes == b->max_size_bytes &&
           a->seal_after_ms == b->seal_after_ms && a->memory_limit_bytes == b->memory_limit_bytes &&
           a->thins == b->thins;
}

/* The part of `max_size_bytes` that is set aside for the write-ahead log. */
static inline int64_t policy_log_bytes(const struct storage_policy *policy)
{
    return policy->max_size_bytes ? MIN(policy->max_size_bytes / 4, (int64_t)(128 * MIB)) : (int64_t)(128 * MIB);
}

/* The hard limit of the main file. A profile that would make it larger is refused. */
static inline int64_t policy_file_bytes(const struct storage_policy *policy)
{
    return policy->max_size_bytes ? policy->max_size_bytes - policy_log_bytes(policy) : INT64_MAX;
}

/* The soft limit of the main file. Above it, maintenance seals, thins and deletes early to free space. */
static inline int64_t policy_full_bytes(const struct storage_policy *policy)
{
    return policy_file_bytes(policy) - policy_log_bytes(policy) / 2;
}
