/* ingest/extra_events.c: for each name that a feed asks for, this keeps the best finding of any chunk.
 *
 * A JVM declares its own types at once, but an application's type only when its class is loaded. So a running JVM gets
 * some time before a missing type is reported, and a type that turns up after the warning is announced. */
#include "ingest/extra_events.h"

#include <stdlib.h>

#include "core/log.h"
#include "core/nearest_name.h"
#include "core/text.h"
#include "core/times.h"

/* A chunk that is still open has to last this long before a custom type counts as missing from it. */
#define REGISTRATION_WAIT_NS (MINUTE_MS * NS_PER_MS)

/* These are ordered from worst to best, and a better finding replaces a worse one. */
enum finding {
    FOUND_NOTHING_YET,
    FOUND_NO_TYPE,
    FOUND_NO_EVENTS, /* The type can have stacks, and only its events can show whether it does. */
    FOUND_NO_STACKS,
    FOUND_STACKS, /* Its events have stacks, or it is not meant to have any. */
};

struct extra_event {
    enum finding found, reported;
    struct nearest_name nearest; /* It is the nearest name that can be collected, and points to `nearest_text`. */
    char nearest_text[256];
};

static void offer_suggestion(struct extra_event *extra, const char *candidate)
{
    if (strcmp(candidate, extra->nearest.wanted) == 0 || !nearest_name_offer(&extra->nearest, candidate))
        return;
    text_printable(extra->nearest_text, sizeof extra->nearest_text, bytes_of(candidate));
    extra->nearest.name = extra->nearest_text;
}

/* A type keeps its stackTrace field when its stacks are turned off, so only its events can tell. */
static enum finding inspect_samples(const struct profile *profile, const char *name)
{
    enum finding found = FOUND_NO_EVENTS;

    for (size_t i = 0; i < profile->samples.count && found != FOUND_STACKS; i++) {
        const struct sample *sample = &profile->samples.items[i];
        if (strcmp(profile_string(profile, profile_window_series(profile, sample->window)->event), name) != 0)
            continue;
        const char *leaf = profile_string(profile, call_tree_leaf(&profile->tree, sample->node)->name);
        found = strcmp(leaf, FRAME_NO_STACK) == 0 ? FOUND_NO_STACKS : FOUND_STACKS;
    }
    return found;
}

static enum finding inspect_chunk(struct extra_event *extra, const struct jfr_chunk *chunk,
                                  const struct profile *profile)
{
    const char *name = extra->nearest.wanted;
    enum finding found = FOUND_NO_TYPE;
    struct jfr_type_summary type;

    for (size_t i = 0; jfr_chunk_type(chunk, i, &type); i++) {
        if (type.event && strcmp(type.event, name) == 0) /* It is what async-profiler was told to count. */
            return FOUND_STACKS;
        if (type.is_event && strcmp(type.name, name) == 0)
            found = type.has_stack && bytes_start_with(bytes_of(name), "jdk.") ? inspect_samples(profile, name)
                                                                               : FOUND_STACKS;
    }
    for (size_t i = 0; found < FOUND_NO_EVENTS && !extra->reported && jfr_chunk_type(chunk, i, &type); i++) {
        if (type.is_event)
            offer_suggestion(extra, type.name);
        /* A class such as "app.Firewall" is no misspelling of "wall", though it contains that. */
        if (type.event && !strchr(type.event, '.') == !strchr(name, '.'))
            offer_suggestion(extra, type.event);
    }
    return found;
}

void extra_events_note_chunk(struct feed *feed, const struct jfr_chunk *chunk, const struct jfr_header *header,
                             const struct profile *profile)
{
    struct string_list names = feed->options.extra_events;
    bool has_had_time =
        feed->kind != FEED_TAIL || header->state == JFR_FINISHED || header->duration_ns >= REGISTRATION_WAIT_NS;

    /* This is only advice, so a failure to allocate is not reported. */
    if (names.count && !feed->extra_events)
        feed->extra_events = calloc(names.count, sizeof *feed->extra_events);
    for (size_t i = 0; feed->extra_events && i < names.count; i++) {
        struct extra_event *extra = &feed->extra_events[i];
        /* On the command line, the same option also names Stackwell's own events. */
        if (extra->found == FOUND_STACKS || event_type_find(names.items[i]))
            continue;
        extra->nearest.wanted = names.items[i];
        enum finding found = inspect_chunk(extra, chunk, profile);
        bool may_come_later = found == FOUND_NO_TYPE && !has_had_time &&
                              !bytes_start_with(bytes_of(names.items[i]), "jdk.") &&
                              !nearest_name_is_likely(&extra->nearest);
        if (!may_come_later)
            extra->found = MAX(extra->found, found);
    }
}

static void report(const struct feed *feed, const struct extra_event *extra, const char *prefix)
{
    const char *name = extra->nearest.wanted;
    char advice[sizeof extra->nearest_text + 64] = "";

    if (extra->nearest.name)
        snprintf(advice, sizeof advice,
                 nearest_name_is_likely(&extra->nearest) ? "; did you mean \"%s\"?" : "; the nearest name is \"%s\"",
                 extra->nearest.name);
    if (extra->found == FOUND_NO_TYPE)
        log_warning("%sthe recording has no event type \"%s\"%s%s", prefix, name,
                    feed->kind == FEED_TAIL ? " so far" : "", advice);
    else if (extra->found == FOUND_NO_STACKS)
        log_warning("%sthe events of type \"%s\" have no stack, so they count under " FRAME_NO_STACK
                    "; record them with the setting %s#stackTrace=true",
                    prefix, name, name);
    else if (extra->reported == FOUND_NO_TYPE)
        log_info("%sthe event type \"%s\" has now been registered, and is collected", prefix, name);
}

void extra_events_warn(struct feed *feed)
{
    char prefix[512] = "";

    for (size_t i = 0; feed->extra_events && i < feed->options.extra_events.count; i++) {
        struct extra_event *extra = &feed->extra_events[i];
        if (extra->found == extra->reported)
            continue;
        if (feed->health.source)
            snprintf(prefix, sizeof prefix, "target %s (%s): extra_events: ", feed->origin.service,
                     feed->health.source);
        report(feed, extra, prefix);
        extra->reported = extra->found;
    }
}
