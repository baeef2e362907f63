/* ingest/holes.c: a hole is the time between two chunks of one JVM that no stored chunk covers.
 *
 * Chunks arrive in any order, from any number of files, targets and processes, and an open chunk grows. So each commit
 * looks the chunk's neighbours up in its own transaction, where no other chunk can slip in between.
 *
 * The subject of a hole's gap names the chunks on its two sides, as "LEFT to RIGHT". That keeps it from being merged
 * with another gap, which could join two holes across a short chunk. It also shows whose gap it is, with no comparison
 * of rounded times. A chunk that lands in a gap of its JVM replaces that gap by what is left on either side. */
#include "ingest/holes.h"

#include <inttypes.h>

#include "core/text.h"
#include "core/units.h"
#include "storage/missed_chunks.h"

/* async-profiler's loop stops and starts again, which takes a moment. Chunks this close have no hole between them. */
#define PROFILER_TOLERANCE_MS SECOND_MS
#define JDK_TOLERANCE_MS (JFR_ADJACENT_NS / NS_PER_MS)
/* The chunks of one JVM do not overlap. One that reaches this far out of a gap must be from another JVM. */
#define OVERHANG_MS SECOND_MS
#define SEPARATOR " to "

/* A stored chunk, with its times as gaps have them. */
struct side {
    const char *name; /* It is NULL if there is no such chunk. */
    int64_t start_ms, end_ms;
};

struct neighbourhood {
    struct store *store;
    const struct arrival *arrival;
    struct arena *arena;
    struct side previous, own, next;
    int64_t tolerance_ms;
};

static struct side side_of(const struct neighbourhood *around, const struct chunk_watermark *watermark)
{
    const struct chunk_copy *chunk = around->arrival->chunk;
    struct jfr_header identity = {.start_ns = watermark->start_ns, .start_ticks = watermark->start_ticks};

    if (!watermark->bytes)
        return (struct side){0};
    return (struct side){arena_printf(around->arena, "%s", chunk_subject(&identity).text),
                         chunk_shifted_ms(chunk, watermark->start_ns), chunk_shifted_ms(chunk, watermark->end_ns)};
}

static void find_neighbours(struct neighbourhood *around)
{
    const struct arrival *arrival = around->arrival;
    const struct chunk_watermark *own = arrival->watermark;
    struct chunk_place place = {arrival->origin->service,
                                own->start_ns,
                                own->start_ticks,
                                own->end_ns,
                                arrival->chunk->header.ticks_per_second,
                                arrival->jvm,
                                own->from_jdk ? PRODUCER_JDK : PRODUCER_PROFILER};
    struct chunk_watermark previous = store_find_previous_chunk(around->store, &place, around->arena);

    /* Other profilers count ticks from boot, so all of their processes on a host look alike. Their chunks are known to
     * belong together only if a target has found them in one file. */
    if (own->from_jdk || (own->source && previous.source && strcmp(previous.path, own->path) == 0))
        around->previous = side_of(around, &previous);
    /* A search for the next chunk that finds none has read every later chunk of the service. So it is left out if there
     * is a previous chunk: a hole after that one has its gap already, which names the next. */
    if (own->from_jdk && !previous.bytes) {
        struct chunk_watermark next = store_find_next_chunk(around->store, &place, around->arena);
        around->next = side_of(around, &next);
    }
}

/* The names of the chunks on the two sides of a gap. */
struct side_names {
    const char *left, *right;
};

/* Release 0.1.0 stored such gaps with no subject. Their sides are recognized by their times, or else get a name that
 * no chunk has. */
static struct side_names names_of(const struct neighbourhood *around, const struct missed_chunk_gap *missed)
{
    const struct gap *gap = &missed->gap;
    const char *separator = gap->subject ? strstr(gap->subject, SEPARATOR) : NULL;

    if (separator)
        return (struct side_names){arena_printf(around->arena, "%.*s", (int)(separator - gap->subject), gap->subject),
                                   separator + strlen(SEPARATOR)};
    const char *unknown = arena_printf(around->arena, "gap %" PRId64 "/%" PRId64, missed->id, gap->start_ms);
    bool follows_previous = around->previous.name && gap->start_ms == around->previous.end_ms;
    bool precedes_next = around->next.name && gap->end_ms == around->next.start_ms;
    return (struct side_names){follows_previous ? around->previous.name : unknown,
                               precedes_next ? around->next.name : unknown};
}

static bool is_named(const struct side *side, const char *name)
{
    return side->name && strcmp(side->name, name) == 0;
}

static bool is_near(int64_t a_ms, int64_t b_ms)
{
    return MAX(a_ms, b_ms) - MIN(a_ms, b_ms) <= JDK_TOLERANCE_MS;
}

/* Whether the gap is one of this chunk's JVM, and does not end with this chunk already. */
static bool chunk_fills_gap(const struct neighbourhood *around, const struct gap *gap, struct side_names names)
{
    const struct side *own = &around->own;
    bool has_known_sides =
        !bytes_start_with(bytes_of(names.left), "gap ") && !bytes_start_with(bytes_of(names.right), "gap ");

    if (is_named(own, names.left) || is_named(own, names.right))
        return is_named(own, names.left) && own->end_ms > gap->start_ms;
    if (own->end_ms > gap->end_ms + OVERHANG_MS ||
        (around->arrival->is_new && own->start_ms < gap->start_ms - OVERHANG_MS))
        return false;
    if (is_named(&around->previous, names.left) || is_named(&around->next, names.right))
        return true;
    if (has_known_sides && (around->arrival->watermark->from_jdk || !around->arrival->is_new))
        return false;
    /* For a profiler's chunk in another file, or a gap with no subject, only the times and the instance can decide. */
    return is_near(own->start_ms, gap->start_ms) || is_near(own->end_ms, gap->end_ms) ||
           strcmp(gap->instance, around->arrival->origin->instance) == 0;
}

/* Describes the hole from the end of `left` to the start of `right`. One of them is this chunk. */
static struct gap hole_between(const struct neighbourhood *around, const struct side *left, const struct side *right)
{
    const struct arrival *arrival = around->arrival;

    return (struct gap){
        .start_ms = left->end_ms,
        .end_ms = right->start_ms,
        .service = arrival->origin->service,
        .instance = arrival->origin->instance,
        .reason = GAP_MISSED_CHUNK,
        .count = 1,
        .detail = arena_printf(around->arena,
                               "%s: offset %" PRIu64 ": no chunk covers the %s %s this one: it was removed before it "
                               "was read, or nothing was being recorded",
                               arrival->chunk->path, arrival->chunk->header.offset,
                               duration_label(right->start_ms - left->end_ms).text,
                               right == &around->own ? "before" : "after"),
        .subject = arena_printf(around->arena, "%s" SEPARATOR "%s", left->name, right->name),
    };
}

static bool has_hole_between(const struct neighbourhood *around, const struct side *left, const struct side *right)
{
    return left->name && right->name && right->start_ms - left->end_ms > around->tolerance_ms;
}

/* What is left of a gap is no new loss, so it is neither counted nor logged. */
static void keep_remainder(const struct neighbourhood *around, const struct gap *old, const struct side *left,
                           const struct side *right)
{
    if (!has_hole_between(around, left, right))
        return;
    struct gap rest = hole_between(around, left, right);
    rest.instance = old->instance;
    store_add_uncounted_gap(around->store, &rest);
}

static void fill_gaps(const struct neighbourhood *around)
{
    missed_chunk_gap_array found =
        store_find_missed_chunks(around->store, around->arrival->origin->service,
                                 (struct time_range){around->own.start_ms, around->own.end_ms}, around->arena);

    for (size_t i = 0; i < found.count && !around->arena->failure; i++) {
        const struct gap *gap = &found.items[i].gap;
        struct side_names names = names_of(around, &found.items[i]);
        if (!chunk_fills_gap(around, gap, names))
            continue;
        store_delete_missed_chunk(around->store, &found.items[i]);
        keep_remainder(around, gap, &(struct side){names.left, .end_ms = gap->start_ms}, &around->own);
        keep_remainder(around, gap, &around->own, &(struct side){names.right, .start_ms = gap->end_ms});
    }
}

/* A hole that is the rest of an older gap has its row already, and is not added again. */
static void add_hole(const struct neighbourhood *around, const struct side *left, const struct side *right,
                     gap_array *added)
{
    if (!has_hole_between(around, left, right))
        return;
    struct gap gap = hole_between(around, left, right);
    if (store_add_gap(around->store, &gap))
        array_add(around->arena, added, gap);
}

void holes_update(struct store *store, const struct arrival *arrival, struct arena *arena, gap_array *added)
{
    struct neighbourhood around = {
        store, arrival, arena, .tolerance_ms = arrival->watermark->from_jdk ? JDK_TOLERANCE_MS : PROFILER_TOLERANCE_MS};

    around.own = side_of(&around, arrival->watermark);
    /* A chunk that only grows makes no new hole, and the gap that it grows into has its name. */
    if (arrival->is_new)
        find_neighbours(&around);
    fill_gaps(&around);
    if (!arrival->follows_refused_chunk)
        add_hole(&around, &around.previous, &around.own, added);
    add_hole(&around, &around.own, &around.next, added);
}
