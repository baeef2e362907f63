#include "ingest/health_buffer.h"

#include <stdio.h>

#include "core/log.h"

void journal_init(struct journal *journal, const struct origin *origin, const char *source)
{
    *journal = (struct journal){.origin = origin, .source = source, .state = TARGET_STARTING};
}

void journal_release(struct journal *journal)
{
    arena_release(&journal->arena);
    memset(&journal->entries, 0, sizeof journal->entries);
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static const char *copy_text(struct arena *arena, const char *text)
{
    return text ? arena_printf(arena, "%s", text) : NULL;
}

static struct gap *find_mergeable(struct journal *journal, const struct gap *gap)
{
    bool is_full = journal->entries.count >= JOURNAL_MAX_GAPS;

    for (size_t i = journal->entries.count; i > 0; i--) {
        struct gap *held = &journal->entries.items[i - 1].gap;
        bool repeats = same_text(held->event, gap->event) && same_text(held->subject, gap->subject) &&
                       held->end_ms + gap->slack_ms >= gap->start_ms;
        if (same_text(held->reason, gap->reason) && (repeats || is_full))
            return held;
    }
    return NULL;
}

void journal_add_gap(struct journal *journal, struct gap gap)
{
    struct gap *held = find_mergeable(journal, &gap);

    if (!journal->source && strcmp(gap.reason, GAP_BAD_INPUT) != 0) /* That one is the import's error. */
        log_warning("%s", gap.detail);
    if (held) {
        held->start_ms = MIN(held->start_ms, gap.start_ms);
        held->end_ms = MAX(held->end_ms, gap.end_ms);
        if (!gap.subject || !same_text(held->subject, gap.subject))
            held->count = add_saturating(held->count, gap.count);
        return;
    }
    gap.service = journal->origin->service;
    gap.instance = journal->origin->instance;
    gap.detail = copy_text(&journal->arena, gap.detail);
    gap.subject = copy_text(&journal->arena, gap.subject);
    array_add(&journal->arena, &journal->entries, (struct journal_entry){.gap = gap});
}

void journal_set_state(struct journal *journal, const char *state, const char *last_error)
{
    bool is_failing = target_state_is_failing(state);

    if (!same_text(state, journal->state))
        log_message(is_failing ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO, "target %s (%s) is %s%s%s",
                    journal->origin->service, journal->source, state, last_error ? ": " : "",
                    last_error ? last_error : "");
    else if (same_text(last_error ? last_error : "", journal->last_error))
        return;
    journal->state = state;
    snprintf(journal->last_error, sizeof journal->last_error, "%s", last_error ? last_error : "");
    journal->status_is_unwritten = true;
}

void journal_set_success(struct journal *journal, int64_t time_ms)
{
    journal->status_is_unwritten |= journal->last_success_ms != time_ms;
    journal->last_success_ms = time_ms;
}

void journal_copy_gaps(const struct journal *journal, struct arena *arena, gap_array *gaps)
{
    for (size_t i = 0; i < journal->entries.count; i++) {
        struct gap gap = journal->entries.items[i].gap;
        gap.service = copy_text(arena, gap.service);
        gap.instance = copy_text(arena, gap.instance);
        gap.detail = copy_text(arena, gap.detail);
        gap.subject = copy_text(arena, gap.subject);
        array_add(arena, gaps, gap);
    }
}

bool journal_is_empty(const struct journal *journal)
{
    return !journal->entries.count && !journal->status_is_unwritten;
}

void journal_write(struct journal *journal, struct store *store)
{
    for (size_t i = 0; i < journal->entries.count; i++)
        journal->entries.items[i].made_row = store_add_gap(store, &journal->entries.items[i].gap);
    if (journal->status_is_unwritten)
        store_put_target(store, &(struct target_status){journal->origin->service, journal->origin->instance,
                                                        journal->source, journal->state, journal->last_success_ms,
                                                        *journal->last_error ? journal->last_error : NULL});
}

void journal_settle(struct journal *journal, const struct error *failure)
{
    journal->storage_is_failing = failure && failure->kind != ERROR_INPUT;
    if (failure)
        return;
    for (size_t i = 0; journal->source && i < journal->entries.count; i++) {
        const struct journal_entry *entry = &journal->entries.items[i];
        /* A change of state has been logged already. */
        if (entry->made_row && !same_text(entry->gap.detail, journal->last_error))
            log_warning("target %s (%s): %s", journal->origin->service, journal->source, entry->gap.detail);
    }
    journal->status_is_unwritten = false;
    journal_release(journal);
}
