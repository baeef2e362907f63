/* core/gap.h: a gap records that data is known to be missing or incomplete for some time, and why: a failed scrape, a
 * restart or an unreadable input, for example. docs/sql.md explains each reason. */
#pragma once

#include "core/arena.h"

/* Databases store these strings. A new reason must also be added to gap_reasons[] and counted in GAP_REASON_COUNT. */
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
#define GAP_DIFFERENCED_GAUGE "differenced_gauge"
#define GAP_CLOCK_JUMP "clock_jump"
#define GAP_DATABASE_REPLACED "database_replaced"
#define GAP_DATABASE_DAMAGED "database_damaged"
#define GAP_DELETED "deleted"

/* A gap that concerns the whole database has this as its service. */
#define GAP_ALL_SERVICES ""

#define GAP_REASON_COUNT 27
extern const char *const gap_reasons[GAP_REASON_COUNT];

/* The strings are borrowed. */
struct gap {
    int64_t start_ms, end_ms;
    const char *service, *instance;
    const char *event;  /* NULL means that every event is affected. */
    const char *reason; /* One of the GAP_ strings. */
    int64_t count;      /* How many occurrences this adds. With 0, it only lengthens a gap that is already recorded. */
    const char *detail; /* An explanation for people. */
    /* What the gap is about, such as one chunk, or NULL. A gap with a subject is recorded once, however often the
     * subject is met. A gap without one extends a similar gap that ended at most `slack_ms` before it starts. */
    const char *subject;
    int64_t slack_ms;
};

typedef ARRAY(struct gap) gap_array;

/* Whether the reason means that a target was asked and did not give a profile. */
bool gap_is_failed_scrape(const char *reason);

/* Returns the gap's service in words for people. */
static inline const char *gap_service_label(const struct gap *gap)
{
    return *gap->service ? gap->service : "all services";
}
