/* query/causes.c: works on functions, and not on the nodes of the tree. So it finds a function that has grown a little
 * in each of many places, and is not misled by stacks that have lost their roots. The suspects' own values are exact.
 * The tree only says which of them are on the same stacks, and in which order.
 *
 * It starts with the suspect that grew most, which is usually near the root. It then narrows that down, for as long as
 * some part of its stacks has much of the growth and the others have none. What that cause explains is subtracted from
 * all other suspects, and the search starts again.
 *
 * A frame can be new although its work is not, as when a server moves to virtual threads. So before the search, each
 * suspect is expected to have at least the work of its callees that has not grown. */
#include "query/causes.h"

#include <math.h>
#include <stdlib.h>

#include "query/runtime_frames.h"
#include "query/statistics.h"

/* One function is inside another if this share of its stacks have both. */
#define INSIDE_SHARE 0.8
/* A part must have this share of the growth to become the cause, and this much to be named as "most" of it. */
#define PART_SHARE 0.3
#define MOST_SHARE 0.6
/* Code counts as unchanged if it grew less than this fraction as fast as the part beside it, by this many standard
 * deviations. */
#define UNCHANGED_FRACTION 0.34
#define UNCHANGED_DEVIATIONS 2
/* Beside a part that is not the program's, it must also have grown by less than this factor. */
#define UNCHANGED_FACTOR 1.5
/* A suspect is folded once the causes explain this share of its growth. */
#define FOLDED_SHARE 0.5
/* Two functions are apart if no more than this share of the stacks of either have the other. */
#define APART_SHARE 0.2
/* A suspect has old work if less than this share of its growth is new work. */
#define NEW_WORK_SHARE 0.25

struct candidate {
    struct suspect *suspect;
    double expected, observed;         /* These lack what earlier causes have explained. */
    double new_work;                   /* This is its growth before the search. */
    double weight;                     /* This is the value of its stacks in the tree. */
    bool is_of_program, is_of_runtime; /* A library such as an HTTP server is neither. */
    bool is_folded, is_visited;
};

struct finder {
    const struct cause_search *search;
    const struct call_tree *tree;
    struct arena *arena;
    struct candidate *candidates;
    size_t count;
    double *node_weights, *leaf_weights; /* For each node, these are the values of its subtree and of its own stack. */
    /* The item [a * count + b] is the value of the stacks on which candidate a comes before candidate b. */
    double *calls;
    double first_growth; /* This is the growth of the suspect that is being narrowed down. */
};

static double growth_of(const struct candidate *candidate)
{
    return candidate->observed - candidate->expected;
}

static double called_weight(const struct finder *finder, const struct candidate *caller, const struct candidate *callee)
{
    return finder->calls[(size_t)(caller - finder->candidates) * finder->count + (size_t)(callee - finder->candidates)];
}

/* Returns the share of the stacks of `part` that also have `whole`. */
static double share_inside(const struct finder *finder, const struct candidate *part, const struct candidate *whole)
{
    double both = called_weight(finder, part, whole) + called_weight(finder, whole, part);

    return part->weight > 0 ? both / part->weight : 0;
}

static bool is_below(const struct finder *finder, const struct candidate *callee, const struct candidate *caller)
{
    return called_weight(finder, caller, callee) > called_weight(finder, callee, caller);
}

static void weigh_nodes(struct finder *finder)
{
    const struct summary *summary = finder->search->tree;

    for (size_t i = 0; i < summary->rows.count; i++)
        if (summary->rows.items[i].key.group == finder->search->group)
            finder->leaf_weights[summary->rows.items[i].key.node] += fabs((double)summary->rows.items[i].amount.value);
    for (size_t node = finder->tree->nodes.count - 1; node > 0; node--) {
        finder->node_weights[node] += finder->leaf_weights[node];
        finder->node_weights[finder->tree->nodes.items[node].parent] += finder->node_weights[node];
    }
}

/* Fills in `calls` and the candidates' weights. Only the outermost call of a function on each stack counts, and a
 * function's own code comes after all the frames of its stack. */
static bool relate_candidates(struct finder *finder)
{
    const struct node *nodes = finder->tree->nodes.items;
    /* For each frame, these are the indexes plus 1 of its whole and of its own code, or 0. */
    uint32_t(*numbers)[2] = arena_array(finder->arena, finder->tree->frames.count, sizeof *numbers);
    /* For each node, this is the nearest node at or above it that is the outermost call of a candidate, or 0. */
    uint32_t *nearest = arena_array(finder->arena, finder->tree->nodes.count, sizeof *nearest);

    if (!numbers || !nearest)
        return false;
    for (uint32_t i = 0; i < finder->count; i++)
        numbers[finder->candidates[i].suspect->frame][finder->candidates[i].suspect->is_self] = i + 1;
    for (uint32_t node = 1; node < finder->tree->nodes.count; node++) {
        nearest[node] = nearest[nodes[node].parent];
        for (size_t is_self = 0; is_self < 2; is_self++) {
            uint32_t number = numbers[nodes[node].frame][is_self], repeat = is_self ? 0 : nearest[node];
            double weight = is_self ? finder->leaf_weights[node] : finder->node_weights[node];
            if (!number || weight == 0)
                continue;
            while (repeat && nodes[repeat].frame != nodes[node].frame)
                repeat = nearest[nodes[repeat].parent];
            if (repeat)
                continue;
            for (uint32_t above = nearest[node]; above; above = nearest[nodes[above].parent])
                finder->calls[(numbers[nodes[above].frame][0] - 1) * finder->count + number - 1] += weight;
            finder->candidates[number - 1].weight += weight;
            nearest[node] = is_self ? nearest[node] : node;
        }
    }
    return true;
}

/* The callee does some of its work under the caller. As much of that as exceeds the callee's whole growth, allowing for
 * noise, cannot be new: it was done before, under this caller or another. Returns that amount. */
static double old_work_under(const struct finder *finder, const struct candidate *caller,
                             const struct candidate *callee)
{
    const struct suspect *suspect = callee->suspect;
    double under = callee->weight > 0 ? called_weight(finder, caller, callee) / callee->weight * suspect->observed : 0;

    return under - fmax(suspect->observed - suspect->expected + sqrt(suspect->dispersion * suspect->expected), 0);
}

/* Adds up the old work of callees that are apart from each other, from the largest down. */
static void expect_old_work(struct finder *finder, struct candidate *caller)
{
    struct candidate *end = finder->candidates + finder->count, *best;
    double old_work = 0;

    for (struct candidate *callee = finder->candidates; callee < end; callee++)
        callee->is_visited = old_work_under(finder, caller, callee) <= 0;
    do {
        best = NULL;
        for (struct candidate *callee = finder->candidates; callee < end; callee++)
            if (!callee->is_visited &&
                (!best || old_work_under(finder, caller, callee) > old_work_under(finder, caller, best)))
                best = callee;
        for (struct candidate *other = finder->candidates; best && other < end; other++)
            other->is_visited |= other == best || share_inside(finder, other, best) > APART_SHARE ||
                                 share_inside(finder, best, other) > APART_SHARE;
        old_work += best ? old_work_under(finder, caller, best) : 0;
    } while (best);
    caller->expected = fmax(caller->expected, old_work);
    caller->new_work = growth_of(caller);
    caller->suspect->has_old_work = caller->is_folded =
        caller->new_work < NEW_WORK_SHARE * (caller->suspect->observed - caller->suspect->expected);
}

/* Whether the stacks of `whole` that lack `part` are code that did not change. */
static bool parts_from(const struct candidate *part, const struct candidate *whole)
{
    double rest_expected = whole->expected - part->expected, rest_observed = whole->observed - part->observed;

    if (rest_expected <= 0 || rest_observed < 0)
        return false;

    /* The rest has grown this fraction as fast as the part. */
    double pace = (rest_observed - rest_expected) * part->expected / (growth_of(part) * rest_expected);
    /* A caller with little else in it cannot show significantly that this has stayed the same. */
    if (part->is_of_program && growth_of(part) >= MOST_SHARE * growth_of(whole) &&
        rest_expected >= APART_SHARE * whole->expected && pace < MOST_SHARE)
        return true;
    /* If all of a function has grown, the mix of the library's work under it is a detail. */
    if (pace >= UNCHANGED_FRACTION || (!part->is_of_program && rest_observed > UNCHANGED_FACTOR * rest_expected))
        return false;

    double deviance = statistics_share_deviance((struct exposed){part->expected, whole->expected},
                                                (struct exposed){part->observed, whole->observed});
    return deviance > UNCHANGED_DEVIATIONS * UNCHANGED_DEVIATIONS * part->suspect->dispersion;
}

/* Returns whichever grew more, or of two that grew alike, the caller. `best` may be NULL. */
static struct candidate *larger(const struct finder *finder, struct candidate *best, struct candidate *other)
{
    if (!best || fabs(growth_of(other) - growth_of(best)) > 1e-9 * growth_of(best))
        return !best || growth_of(other) > growth_of(best) ? other : best;
    return is_below(finder, best, other) ? other : best;
}

/* The search narrows a suspect down to a part of it. It then goes up to a caller that has the same stacks, and down out
 * of the runtime. If it prefers leaves, it goes to the last function of the program instead, or else of a library. */
enum move { TO_PART, TO_EQUAL_CALLER, TO_PROGRAM, TO_LEAF, TO_LIBRARY_LEAF };

static bool can_move(const struct finder *finder, enum move move, const struct candidate *from,
                     const struct candidate *to)
{
    if (to->is_folded || to->is_visited || share_inside(finder, to, from) < INSIDE_SHARE ||
        growth_of(to) < PART_SHARE * finder->first_growth)
        return false;
    if (move == TO_PART)
        return parts_from(to, from) && (to->is_of_program || !finder->search->prefers_leaves);
    if (move == TO_EQUAL_CALLER)
        return is_below(finder, from, to) && share_inside(finder, from, to) >= INSIDE_SHARE && !parts_from(from, to) &&
               (to->is_of_program || !from->is_of_program);
    if (move == TO_PROGRAM)
        return !from->is_of_program && to->is_of_program && growth_of(to) >= MOST_SHARE * growth_of(from);
    if (move == TO_LEAF)
        return to->is_of_program && !to->suspect->is_self && (!from->is_of_program || is_below(finder, to, from));
    return !from->is_of_program && !to->is_of_runtime && !to->suspect->is_self &&
           (from->is_of_runtime || is_below(finder, to, from));
}

/* Makes one kind of move for as long as it can. No candidate is visited twice, since recursion allows circles. */
static struct candidate *keep_moving(struct finder *finder, enum move move, struct candidate *from)
{
    for (size_t i = 0; i < finder->count; i++)
        finder->candidates[i].is_visited = false;
    for (;;) {
        struct candidate *next = NULL;
        from->is_visited = true;
        for (struct candidate *to = finder->candidates; to < finder->candidates + finder->count; to++)
            if (can_move(finder, move, from, to))
                next = larger(finder, next, to);
        if (!next)
            return from;
        from = next;
    }
}

/* Returns NULL if all marked suspects are folded. */
static struct candidate *choose_cause(struct finder *finder)
{
    struct candidate *cause = NULL;
    double most_expected = 0;

    for (struct candidate *other = finder->candidates; other < finder->candidates + finder->count; other++) {
        most_expected = fmax(most_expected, other->suspect->expected);
        if (other->suspect->is_marked && !other->is_folded)
            cause = larger(finder, cause, other);
    }
    if (!cause)
        return NULL;
    finder->first_growth = growth_of(cause);
    cause = keep_moving(finder, TO_PART, cause);
    /* A suspect that had nearly all of the base has no unchanged code beside it. The first such frame is the root,
     * which says nothing, so the last is named. */
    if (finder->search->prefers_leaves || cause->expected >= INSIDE_SHARE * most_expected)
        return keep_moving(finder, TO_LIBRARY_LEAF, keep_moving(finder, TO_LEAF, cause));
    return keep_moving(finder, TO_PROGRAM, keep_moving(finder, TO_EQUAL_CALLER, cause));
}

static uint32_t find_callee(const struct finder *finder, const struct candidate *cause)
{
    const struct candidate *deepest = cause;

    for (const struct candidate *other = finder->candidates; other < finder->candidates + finder->count; other++)
        if (other->is_of_program && other->suspect->frame != cause->suspect->frame &&
            is_below(finder, other, deepest) && share_inside(finder, cause, other) >= MOST_SHARE &&
            growth_of(other) >= MOST_SHARE * growth_of(cause))
            deepest = other;
    return deepest == cause ? 0 : deepest->suspect->frame;
}

static uint32_t find_caller(const struct finder *finder, const struct candidate *cause)
{
    const struct node *nodes = finder->tree->nodes.items;
    uint32_t frame = cause->suspect->frame;
    double *weights = arena_array(finder->arena, finder->tree->frames.count, sizeof *weights);

    for (uint32_t node = 1; weights && node < finder->tree->nodes.count; node++) {
        if (nodes[node].frame != frame || finder->node_weights[node] == 0)
            continue;
        uint32_t caller = 0, above = nodes[node].parent;
        for (; above && nodes[above].frame != frame; above = nodes[above].parent)
            if (!caller && function_is_of_program(call_tree_frame_name(finder->tree, nodes[above].frame)))
                caller = nodes[above].frame;
        if (!above && caller && (weights[caller] += finder->node_weights[node]) >= MOST_SHARE * cause->weight)
            return caller;
    }
    return 0;
}

/* A JVM inlines the library's functions differently from one run to the next, which moves samples between them. Such a
 * function has not caused anything unless the program's function that calls it has grown too. If that has not, this
 * folds the function and its callees, and returns true. */
static bool dismiss_if_only_moved(struct finder *finder, const struct candidate *chosen, uint32_t caller_frame)
{
    struct candidate *end = finder->candidates + finder->count, *caller = finder->candidates;

    while (caller < end && (caller->suspect->frame != caller_frame || caller->suspect->is_self))
        caller++;
    if (chosen->is_of_program || caller == end || growth_of(caller) >= FOLDED_SHARE * growth_of(chosen))
        return false;
    for (struct candidate *other = finder->candidates; other < end; other++)
        if (other == chosen || (!other->is_of_program && share_inside(finder, other, chosen) >= INSIDE_SHARE))
            other->suspect->has_old_work = other->is_folded = true;
    return true;
}

/* Takes the cause's stacks out of all candidates. Returns how many marked ones that folds. */
static size_t subtract_cause(struct finder *finder, struct candidate *cause)
{
    double growth = growth_of(cause), observed = cause->observed;
    size_t folded_count = 0;

    cause->is_folded = true;
    for (struct candidate *other = finder->candidates; other < finder->candidates + finder->count; other++) {
        if (other->is_folded)
            continue;
        /* A pruned tree may lack a function that is spread over many small stacks. Those are most likely the first
         * cause's, unless the function grew more than that. */
        double both = other->weight > 0            ? share_inside(finder, other, cause) * other->suspect->observed
                      : growth_of(other) <= growth ? other->observed
                                                   : 0;
        both = fmin(both, fmin(observed, other->observed));
        other->observed -= both;
        other->expected = fmax(other->expected - both * (1 - growth / observed), 0);
        other->is_folded = growth_of(other) <= (1 - FOLDED_SHARE) * other->new_work ||
                           share_inside(finder, other, cause) >= INSIDE_SHARE ||
                           share_inside(finder, cause, other) >= INSIDE_SHARE;
        folded_count += other->is_folded && other->suspect->is_marked;
    }
    return folded_count;
}

static int compare_suspects(const void *left, const void *right, void *view)
{
    const struct suspect *a = left, *b = right;
    int order = a->is_marked != b->is_marked ? COMPARE(b->is_marked, a->is_marked) : COMPARE(b->observed, a->observed);

    if (!order && a->frame == b->frame)
        return COMPARE(a->is_self, b->is_self);
    return order ? order : rows_compare(view, (struct row_key){0, a->frame}, (struct row_key){0, b->frame});
}

cause_array causes_find(const struct cause_search *search, suspect_array suspects)
{
    struct arena *arena = summary_arena(search->tree), scratch = {.limit_bytes = arena->limit_bytes};
    struct finder finder = {search, summary_tree(search->tree), &scratch,
                            .count = MIN(suspects.count, CAUSES_MAX_SUSPECTS)};
    cause_array causes = {0};

    if (!suspects.count)
        return causes;
    qsort_r(suspects.items, suspects.count, sizeof *suspects.items, compare_suspects, search->tree->walk.view);
    finder.candidates = arena_array(&scratch, finder.count, sizeof *finder.candidates);
    finder.node_weights = arena_array(&scratch, finder.tree->nodes.count, sizeof *finder.node_weights);
    finder.leaf_weights = arena_array(&scratch, finder.tree->nodes.count, sizeof *finder.leaf_weights);
    finder.calls = arena_array(&scratch, finder.count * finder.count, sizeof *finder.calls);
    if (!finder.candidates || !finder.node_weights || !finder.leaf_weights || !finder.calls)
        goto done;
    for (size_t i = 0; i < finder.count; i++) {
        struct suspect *suspect = &suspects.items[i];
        const char *name = call_tree_frame_name(finder.tree, suspect->frame);
        finder.candidates[i] = (struct candidate){
            suspect,
            suspect->expected,
            suspect->observed,
            .is_of_program = function_is_of_program(name),
            .is_of_runtime = function_runtime_level(name) != RUNTIME_NONE,
            .is_folded = suspect->observed <= suspect->expected,
        };
    }
    weigh_nodes(&finder);
    if (!relate_candidates(&finder))
        goto done;
    for (size_t i = 0; i < finder.count; i++)
        if (!finder.candidates[i].is_folded)
            expect_old_work(&finder, &finder.candidates[i]);
    for (struct candidate *chosen; causes.count < search->max_causes && (chosen = choose_cause(&finder));) {
        struct cause cause = {chosen->suspect, find_caller(&finder, chosen), find_callee(&finder, chosen)};
        if (dismiss_if_only_moved(&finder, chosen, cause.caller))
            continue;
        cause.folded_count = subtract_cause(&finder, chosen);
        array_add(arena, &causes, cause);
    }
done:
    if (scratch.failure)
        arena->failure = scratch.failure;
    arena_release(&scratch);
    return causes;
}
