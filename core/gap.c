/* core/gap.c: the list of all reasons for a gap, for code that has to enumerate them or tell them apart. */
#include "core/gap.h"

const char *const gap_reasons[GAP_REASON_COUNT] = {
    GAP_UNREACHABLE,       GAP_TIMEOUT,
    GAP_HTTP_ERROR,        GAP_TOO_LARGE,
    GAP_BAD_INPUT,         GAP_UNREADABLE,
    GAP_RESTART,           GAP_NOT_RUNNING,
    GAP_OVERLOAD,          GAP_STORAGE_ERROR,
    GAP_MISSED_CHUNK,      GAP_UNFINISHED_CHUNK,
    GAP_CHANGED_CHUNK,     GAP_UNDEFINED_REFERENCE,
    GAP_PRODUCER_LOSS,     GAP_DAMAGED_SEGMENT,
    GAP_SYMBOL_ENDPOINT,   GAP_SYMBOL_SERVER,
    GAP_SYMBOL_FILE,       GAP_DISCOVERY,
    GAP_NOT_FORWARDED,     GAP_PUSH_REFUSED,
    GAP_DIFFERENCED_GAUGE, GAP_CLOCK_JUMP,
    GAP_DATABASE_REPLACED, GAP_DATABASE_DAMAGED,
    GAP_DELETED,
};

bool gap_is_failed_scrape(const char *reason)
{
    return strcmp(reason, GAP_UNREACHABLE) == 0 || strcmp(reason, GAP_TIMEOUT) == 0 ||
           strcmp(reason, GAP_HTTP_ERROR) == 0;
}
