/* core/gap.h: a known loss, reset or unreadable input. docs/sql.md explains each reason. */
#pragma once

#include "core/arena.h"

#define GAP_UNREACHABLE "unreachable"
#define GAP_TIMEOUT "timeout"
#define GAP_HTTP_ERROR "http_error"
#define GAP_TOO_LARGE "too_large"
#define GAP_BAD_INPUT "bad_input"
#define GAP_UNREADABLE "unreadable"
#define GAP_RESTART "restart"
#define GAP_NOT_RUNNING "not_running"
#define GAP_OVERLOAD "overload"
#define GAP_STORAGE_ERROR "storage_error"
#define GAP_MISSED_CHUNK "missed_chunk"
#define GAP_UNFINISHED_CHUNK "unfinished_chunk"
#define GAP_CHANGED_CHUNK "changed_chunk"
#define GAP_UNDEFINED_REFERENCE "undefined_reference"
#define GAP_PRODUCER_LOSS "producer_loss"
#define GAP_DAMAGED_SEGMENT "damaged_segment"
#define GAP_SYMBOL_ENDPOINT "symbol_endpoint"
#define GAP_SYMBOL_SERVER "symbol_server"
#define GAP_SYMBOL_FILE "symbol_file"
#define GAP_DISCOVERY "discovery_failed"
#define GAP_NOT_FORWARDED "not_forwarded"
#define GAP_PUSH_REFUSED "push_refused"

#define GAP_REASON_COUNT 22
extern const char *const gap_reasons[GAP_REASON_COUNT];

/* The strings are borrowed. */
struct gap {
    int64_t start_ms, end_ms;
    const char *service, *instance;
    const char *event; /* NULL for all of them. */
    const char *reason;
    int64_t count; /* 0 only lengthens a gap that is there already. */
    const char *detail;
    /* What it is about, such as one chunk. A gap with a subject is recorded once, however often that is met.
     * One with none extends a gap of its kind that ended at most `slack_ms` before it starts. */
    const char *subject;
    int64_t slack_ms;
};

typedef ARRAY(struct gap) gap_array;
