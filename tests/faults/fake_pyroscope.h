/* tests/faults/fake_pyroscope.h: the destination of a forwarder, in simulated time. Like the real server, it judges
 * each profile of a request alone, keeps those that pass whatever it answers, and counts a repeat twice. */
#pragma once

#include "tests/faults/producers.h"

struct fake_pyroscope {
    /* A test sets these. Each is off if it is 0. */
    int64_t max_age_ms;
    int64_t bytes_per_second; /* This is its rate limit, and also the most that it takes at once. */
    size_t fault_odds;        /* One profile in this many is throttled, refused, left unanswered, or meets an outage. */
    size_t requests_before_hang; /* After this many, it keeps profiles and answers nothing. */
    bool says_it_ignores_repeats;

    /* These are by the number of a profile's work. */
    int64_t kept[WORK_MAX_COUNT];        /* This is the sum of the samples. */
    bool is_unconfirmed[WORK_MAX_COUNT]; /* It was refused for good, or its request timed out. */

    size_t request_count, throttled_count, too_old_count;
    size_t largest_round; /* This many requests came at once. */
    int64_t free_ms;      /* What has been accepted uses up the rate limit until this time. */
};

extern struct fake_pyroscope fake_pyroscope;
