/* storage/policy.h: how long and how much the database keeps. 0 means no limit. */
#pragma once

#include "core/times.h"

struct storage_policy {
    int64_t retention_ms, max_size_bytes, seal_after_ms;
    int64_t memory_limit_bytes; /* Of the daemon, which must be able to hold any one segment. */
};

#define STORAGE_POLICY_DEFAULT ((struct storage_policy){30 * DAY_MS, 2048 * MIB, DAY_MS, 256 * MIB})

/* The part of `max_size_bytes` that is set aside for the write-ahead log. */
static inline int64_t policy_log_bytes(const struct storage_policy *policy)
{
    return policy->max_size_bytes ? MIN(policy->max_size_bytes / 4, (int64_t)(128 * MIB)) : (int64_t)(128 * MIB);
}

/* Past this, no profile is taken. */
static inline int64_t policy_file_bytes(const struct storage_policy *policy)
{
    return policy->max_size_bytes ? policy->max_size_bytes - policy_log_bytes(policy) : INT64_MAX;
}

/* Past this, room is made. */
static inline int64_t policy_full_bytes(const struct storage_policy *policy)
{
    return policy_file_bytes(policy) - policy_log_bytes(policy) / 2;
}
