/* query/common_factor.c: the weighted median of the functions' own factors is a first guess, which no single function
 * can move. The result is then the factor of the sum of all functions that are near that guess. */
#include "query/common_factor.h"

#include <math.h>
#include <stdlib.h>

#include "core/events.h"
#include "query/statistics.h"

/* A function votes if it has this many samples, and this share of the totals. Smaller ones are mostly noise. */
#define LEAST_SAMPLES 10
#define LEAST_SHARE 0.002
/* A vote weighs the square root of its function's share, up to this share, so that many small ones outvote a giant. */
#define MOST_SHARE 0.25
/* "Nothing has changed" has a vote of this weight, which decides between two functions that disagree. */
#define WEIGHT_OF_NO_CHANGE 0.2
/* A function is near a factor if it is within this fraction of it, or within this many standard deviations. */
#define NEAR_FRACTION 0.2
#define NEAR_DEVIATIONS 3
#define LEAST_AGREEING_WAITS 3
/* The load cannot have changed if functions with this share of the base have kept their rates, to within this fraction.
 * Several such functions need only the smaller share. */
#define STEADY_SHARE 0.1
#define STEADY_FRACTION 0.1
#define STEADY_SAMPLES 200 /* With fewer, some functions keep their rates by chance. */
#define SEVERAL_STEADY 3
#define SEVERAL_STEADY_SHARE 0.03
/* Functions have traded samples if this share of the total has risen against the median, and as much has fallen. */
#define TRADED_SHARE 0.1
#define TRADED_IMBALANCE 4      /* The two amounts differ by no more than this factor. */
#define SMALL_TRADE_IMBALANCE 2 /* Smaller amounts must agree more closely. */

bool event_is_work(const char *event, bool is_delta)
{
    const struct event_type *type = event_list_first_type(event);

    return is_delta && (!type || type->is_sampled_time || !type->shows_waiting);
}

static double share_of(const struct factor_poll *poll, struct factor_vote vote)
{
    return (vote.base / poll->base_total + vote.now / poll->now_total) / 2;
}

void factor_poll_add(struct factor_poll *poll, double base, double now)
{
    struct factor_vote vote = {base, now};

    if (base >= 0 && now >= 0 && poll->base_total > 0 && poll->now_total > 0 &&
        base + now >= LEAST_SAMPLES * poll->sample_size && share_of(poll, vote) >= LEAST_SHARE)
        array_add(poll->arena, &poll->votes, vote);
}

static int compare_votes(const void *left, const void *right)
{
    const struct factor_vote *a = left, *b = right;

    return COMPARE(a->now * b->base, b->now * a->base);
}

/* A function that only one side has says nothing about the others. */
static double weight_of(const struct factor_poll *poll, struct factor_vote vote)
{
    return vote.base > 0 && vote.now > 0 ? sqrt(fmin(share_of(poll, vote), MOST_SHARE)) : 0;
}

static double factor_of(const struct factor_poll *poll, struct factor_vote vote)
{
    return vote.now / poll->now_t / (vote.base / poll->base_t);
}

/* The votes must be sorted. */
static double find_median(const struct factor_poll *poll)
{
    double half = WEIGHT_OF_NO_CHANGE / 2, below = 0;

    for (size_t i = 0; i < poll->votes.count; i++)
        half += weight_of(poll, poll->votes.items[i]) / 2;
    for (size_t i = 0; i < poll->votes.count; i++) {
        double weight = weight_of(poll, poll->votes.items[i]);
        if (weight == 0)
            continue;
        double factor = factor_of(poll, poll->votes.items[i]);
        double before = below + (factor > 1 ? WEIGHT_OF_NO_CHANGE : 0);
        if (before + weight >= half)
            return before >= half ? 1 : factor;
        below += weight;
    }
    return 1;
}

static bool is_near(const struct factor_poll *poll, struct factor_vote vote, double factor)
{
    struct exposed base = {vote.base, poll->base_t}, now = {vote.now, factor * poll->now_t};

    return (weight_of(poll, vote) > 0 && fabs(log(factor_of(poll, vote) / factor)) <= NEAR_FRACTION) ||
           statistics_deviance(base, now) < NEAR_DEVIATIONS * NEAR_DEVIATIONS * poll->sample_size;
}

/* Whether `count` functions that agree, whose sum is `near`, are enough to stand for everything. A single function is
 * if it has most of the work. It is not if it has all, because then nothing shows that the load has changed. */
static bool speak_for_all(const struct factor_poll *poll, struct factor_vote near, size_t count)
{
    if (!poll->is_work)
        return count >= LEAST_AGREEING_WAITS;
    if (count == 1)
        return 2 * near.base > poll->base_total && 2 * near.now > poll->now_total && share_of(poll, near) < 1;
    return count || !poll->votes.count;
}

/* Returns how much more a function has than it would have if it had changed by this factor. */
static double excess_of(const struct factor_poll *poll, struct factor_vote vote, double factor)
{
    return vote.now - factor * vote.base * poll->now_t / poll->base_t;
}

/* These are the amounts by which the functions that are not near a factor lie above it and below it. */
struct moves {
    double risen, fallen;
};

static struct moves sum_moves(const struct factor_poll *poll, double factor)
{
    struct moves moves = {0};

    for (size_t i = 0; i < poll->votes.count; i++) {
        struct factor_vote vote = poll->votes.items[i];
        double excess = is_near(poll, vote, factor) ? 0 : excess_of(poll, vote, factor);
        moves.risen += fmax(excess, 0);
        moves.fallen += fmax(-excess, 0);
    }
    return moves;
}

/* Two runs of a JVM can charge the same work to different functions, as they inline differently. Much has then both
 * risen and fallen against any factor, and the functions are no guide. */
static bool have_traded_samples(const struct factor_poll *poll, struct moves moves)
{
    return fmin(moves.risen, moves.fallen) >=
           fmax(TRADED_SHARE * poll->now_total, fmax(moves.risen, moves.fallen) / TRADED_IMBALANCE);
}

/* Under a higher load, a function can keep its rate only because a JVM now charges part of its work to another one. So
 * the functions in `steady` prove nothing if others lie about as far on the opposite side of the median. */
static bool is_side_of_a_trade(const struct factor_poll *poll, struct factor_vote steady, double median,
                               struct moves moves)
{
    double excess = excess_of(poll, steady, median), opposite = excess < 0 ? moves.risen : moves.fallen;

    return poll->is_work && fmax(fabs(excess), opposite) < SMALL_TRADE_IMBALANCE * fmin(fabs(excess), opposite);
}

/* Most of the work can double, and be a regression nonetheless. What tells is the code that has not followed it. */
static bool has_steady_functions(const struct factor_poll *poll, double median, struct moves moves)
{
    struct factor_vote steady = {0};
    size_t count = 0;

    for (size_t i = 0; i < poll->votes.count; i++) {
        struct factor_vote vote = poll->votes.items[i];
        if (is_near(poll, vote, 1) && !is_near(poll, vote, median)) {
            steady = (struct factor_vote){steady.base + vote.base, steady.now + vote.now};
            count++;
        }
    }
    return weight_of(poll, steady) > 0 && steady.base >= STEADY_SAMPLES * poll->sample_size &&
           fabs(factor_of(poll, steady) - 1) <= STEADY_FRACTION &&
           steady.base >= (count >= SEVERAL_STEADY ? SEVERAL_STEADY_SHARE : STEADY_SHARE) * poll->base_total &&
           !is_side_of_a_trade(poll, steady, median, moves);
}

double factor_poll_result(struct factor_poll *poll)
{
    struct factor_vote near = {0}, total = {poll->base_total, poll->now_total};
    size_t near_count = 0;

    if (weight_of(poll, total) == 0 || poll->base_t <= 0 || poll->now_t <= 0)
        return 1;
    if (poll->votes.count)
        qsort(poll->votes.items, poll->votes.count, sizeof *poll->votes.items, compare_votes);

    double median = find_median(poll);
    struct moves moves = sum_moves(poll, median);
    if (poll->is_work && have_traded_samples(poll, moves))
        return factor_of(poll, total);
    if (has_steady_functions(poll, median, moves))
        return 1;
    for (size_t i = 0; i < poll->votes.count; i++) {
        struct factor_vote vote = poll->votes.items[i];
        if (is_near(poll, vote, median)) {
            near = (struct factor_vote){near.base + vote.base, near.now + vote.now};
            near_count++;
        }
    }
    if (!speak_for_all(poll, near, near_count))
        return 1;
    /* If no function stands apart, the total is the best measure, because it has the small functions too. */
    if (near_count == poll->votes.count)
        return factor_of(poll, total);
    return weight_of(poll, near) > 0 ? factor_of(poll, near) : 1;
}
