/* ingest/health_buffer.c: gaps are merged as they come, much as the store merges them, so the buffer stays small
 * however long the database fails. A target's gap is logged only once a commit has made a new row of it. So a failure
 * that repeats at every scrape is logged once. */
#include "ingest/health_buffer.h"

#include <assert.h>
#include <stdio.h>

#include "core/log.h"

void health_buffer_init(struct health_buffer *health, const struct origin *origin, const char *source)
{
    *health = (struct health_buffer){.origin = origin, .source = source, .state = TARGET_STARTING};
}

void health_buffer_release(struct health_buffer *health)
{
    arena_release(&health->arena);
    memset(&health->entries, 0, sizeof health->entries);
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static const char *copy_text(struct arena *arena, const char *text)
{
    return text ? arena_printf(arena, "%s", text) : NULL;
}

/* Returns the newest gap that `gap` continues, or NULL. In a full buffer, any gap with the same reason will do. */
static struct gap *find_mergeable(struct health_buffer *health, const struct gap *gap)
{
    bool is_full = health->entries.count >= HEALTH_BUFFER_MAX_GAPS;

    for (size_t i = health->entries.count; i > 0; i--) {
        struct gap *held = &health->entries.items[i - 1].gap;
        bool repeats = same_text(held->event, gap->event) && same_text(held->subject, gap->subject) &&
                       held->end_ms + gap->slack_ms >= gap->start_ms;
        if (same_text(held->reason, gap->reason) && (repeats || is_full))
            return held;
    }
    return NULL;
}

/* The detail has a block of its own, so that a failure whose message keeps changing does not grow the arena. */
static void set_detail(struct arena *arena, struct gap *held, const char *detail)
{
    size_t size = strlen(detail) + 1;
    char *copy = arena_resize(arena, (char *)held->detail, size);

    if (copy)
        held->detail = memcpy(copy, detail, size);
}

static void note_reason(struct health_buffer *health, const char *reason)
{
    static_assert(GAP_REASON_COUNT <= 64, "known_reasons has a bit for each");
    for (size_t i = 0; i < GAP_REASON_COUNT; i++) {
        if (!(health->known_reasons >> i & 1) && strcmp(reason, gap_reasons[i]) == 0) {
            health->known_reasons |= UINT64_C(1) << i;
            health->has_news = true;
        }
    }
}

void health_buffer_add_gap(struct health_buffer *health, struct gap gap)
{
    struct gap *held = find_mergeable(health, &gap);
    const char *detail = gap.detail;

    if (!health->source && strcmp(gap.reason, GAP_BAD_INPUT) != 0) /* Bad input is reported as the caller's error. */
        log_warning("%s", gap.detail);
    note_reason(health, gap.reason);
    if (held) {
        held->start_ms = MIN(held->start_ms, gap.start_ms);
        held->end_ms = MAX(held->end_ms, gap.end_ms);
        /* A gap with a subject counts once, however often that subject is met. */
        if (!gap.subject || !same_text(held->subject, gap.subject))
            held->count = add_saturating(held->count, gap.count);
        if (gap.count && !gap.subject && !held->subject && same_text(held->event, gap.event))
            set_detail(&health->arena, held, detail); /* The store too keeps the latest. */
        return;
    }
    gap.service = health->origin->service;
    gap.instance = health->origin->instance;
    gap.subject = copy_text(&health->arena, gap.subject);
    gap.detail = NULL;
    set_detail(&health->arena, &gap, detail);
    /* An array would start with room for 16, but most buffers only ever hold one or two. */
    if (!health->entries.items) {
        health->entries.items = arena_resize(&health->arena, NULL, 2 * sizeof *health->entries.items);
        health->entries.capacity = health->entries.items ? 2 : 0;
    }
    if (gap.detail && health->entries.items)
        array_add(&health->arena, &health->entries, (struct health_buffer_entry){.gap = gap});
}

void health_buffer_set_state(struct health_buffer *health, const char *state, const char *last_error)
{
    bool is_failing = target_state_is_failing(state);

    if (!same_text(state, health->state)) {
        health->has_news = true;
        log_message(is_failing ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO, "target %s (%s) is %s%s%s",
                    health->origin->service, health->source, state, last_error ? ": " : "",
                    last_error ? last_error : "");
    } else if (same_text(last_error ? last_error : "", health->last_error)) {
        return;
    }
    health->state = state;
    snprintf(health->last_error, sizeof health->last_error, "%s", last_error ? last_error : "");
    health->status_is_unwritten = true;
}

void health_buffer_set_success(struct health_buffer *health, int64_t time_ms)
{
    health->status_is_unwritten |= health->last_success_ms != time_ms;
    health->last_success_ms = time_ms;
    health->known_reasons = 0;
}

void health_buffer_copy_gaps(const struct health_buffer *health, struct arena *arena, gap_array *gaps)
{
    for (size_t i = 0; i < health->entries.count; i++) {
        struct gap gap = health->entries.items[i].gap;
        gap.service = copy_text(arena, gap.service);
        gap.instance = copy_text(arena, gap.instance);
        gap.detail = copy_text(arena, gap.detail);
        gap.subject = copy_text(arena, gap.subject);
        array_add(arena, gaps, gap);
    }
}

bool health_buffer_is_empty(const struct health_buffer *health)
{
    return !health->entries.count && !health->status_is_unwritten;
}

void health_buffer_write(struct health_buffer *health, struct store *store)
{
    for (size_t i = 0; i < health->entries.count; i++)
        health->entries.items[i].made_row = store_add_gap(store, &health->entries.items[i].gap);
    if (health->status_is_unwritten)
        store_put_target(store, &(struct target_status){health->origin->service, health->origin->instance,
                                                        health->source, health->state, health->last_success_ms,
                                                        *health->last_error ? health->last_error : NULL});
}

void health_buffer_end_commit(struct health_buffer *health, const struct error *failure)
{
    health->storage_is_failing = failure && !error_is_about_input(failure);
    if (failure)
        return;
    for (size_t i = 0; health->source && i < health->entries.count; i++) {
        const struct health_buffer_entry *entry = &health->entries.items[i];
        /* A gap that says the same as the last error was logged with the change of state. */
        if (entry->made_row && !same_text(entry->gap.detail, health->last_error))
            log_warning("target %s (%s): %s", health->origin->service, health->source, entry->gap.detail);
    }
    health->status_is_unwritten = false;
    health_buffer_release(health);
}
