/* tests/faults/ledger.c: checks a database against these promises:
 *
 *   - A piece of work is stored whole and once, or not at all.
 *   - What the daemon has had time to store is stored.
 *   - A gap covers each loss that the daemon could know of.
 *   - No gap reports a missed or changed chunk where nothing was lost.
 *   - No gap for a missed chunk covers stored work of its JVM. */
#include "tests/faults/ledger.h"

#include <inttypes.h>

#include "tests/faults/fake_loop.h"
#include "tests/support/support.h"

struct entry *ledger_add(struct ledger *ledger, const char *service)
{
    assert_true(ledger->count < WORK_MAX_COUNT);
    ledger->entries[ledger->count] = (struct entry){{(int)ledger->count, 1 + (int64_t)fake_roll(5)},
                                                    service,
                                                    {time_now_ms(), time_now_ms()},
                                                    .clock_era = ledger->clock_era};
    return &ledger->entries[ledger->count++];
}

void ledger_expect_stored(struct ledger *ledger)
{
    for (size_t i = 0; i < ledger->count; i++)
        ledger->entries[i].must_be_stored |= ledger->entries[i].is_received;
}

void ledger_allow_loss(struct ledger *ledger, bool includes_committed)
{
    for (size_t i = 0; i < ledger->count; i++) {
        ledger->entries[i].is_received = false;
        ledger->entries[i].must_be_stored &= !includes_committed;
    }
}

void ledger_allow_damage(struct ledger *ledger)
{
    ledger->damaged_count = ledger->count;
    ledger->damaged_ms = MAX(ledger->damaged_ms, time_now_ms());
    for (const struct entry *entry = ledger->entries; entry < ledger->entries + ledger->count; entry++) {
        ledger->damaged_chunk = MAX(ledger->damaged_chunk, entry->chunk);
        if (entry->span.to_ms > time_now_ms() && entry->span.to_ms < time_now_ms() + DAY_MS)
            ledger->damaged_ms = MAX(ledger->damaged_ms, entry->span.to_ms + HOUR_MS); /* Its hour may be sealed. */
    }
}

static bool may_be_damaged(const struct ledger *ledger, size_t index)
{
    const struct entry *entry = &ledger->entries[index];

    return index < ledger->damaged_count ||
           (entry->chunk && (entry->chunk <= ledger->damaged_chunk || entry->span.from_ms <= ledger->damaged_ms));
}

/* The nearest entry of the same producer and kind in that direction that is stored, or NULL. */
static const struct entry *stored_neighbour(const struct ledger *ledger, const struct audit *audit, size_t index,
                                            int direction)
{
    for (size_t i = index + (size_t)direction; i < ledger->count; i += (size_t)direction)
        if (audit->amounts[i] && !ledger->entries[i].is_imported &&
            ledger->entries[i].jvm == ledger->entries[index].jvm &&
            ledger->entries[i].is_allocation == ledger->entries[index].is_allocation)
            return &ledger->entries[i];
    return NULL;
}

/* The daemon cannot know of what came before a producer's first data. A chunk that it never saw shows only as a hole
 * between two others, and only if the clock was not stepped between them. Nor does a gap cover what is dated in the
 * future. */
static bool loss_can_be_known(const struct ledger *ledger, const struct audit *audit, size_t index)
{
    const struct entry *entry = &ledger->entries[index];
    const struct entry *earlier = stored_neighbour(ledger, audit, index, -1),
                       *later = stored_neighbour(ledger, audit, index, 1);

    if (entry->is_imported || entry->span.from_ms > time_now_ms() + DAY_MS)
        return false;
    if (entry->jvm && may_be_damaged(ledger, index)) /* Its chunk's watermark may be lost. */
        return false;
    return earlier && (earlier->chunk == entry->chunk || (later && later->clock_era == earlier->clock_era));
}

/* Whether the gap overlaps the entry's span. A JVM's gaps have the times of its chunks, so they get no slack. */
static bool touches(const struct ledger *ledger, const struct gap *gap, const struct entry *entry)
{
    int64_t slack_ms = entry->jvm ? 0 : ledger->slack_ms + ledger->stepped_ms;
    bool is_of_service = strcmp(gap->service, entry->service) == 0 || strcmp(gap->service, GAP_ALL_SERVICES) == 0;

    return is_of_service && gap->start_ms - slack_ms <= entry->span.to_ms &&
           gap->end_ms + slack_ms >= entry->span.from_ms;
}

/* Prints all entries and gaps, and fails the test with `what` and `index`. */
static void fail_with_ledger(const struct ledger *ledger, const struct audit *audit, size_t index, const char *what)
{
    int64_t zero_ms = ledger->entries->span.from_ms;

    for (const struct entry *entry = ledger->entries; entry < ledger->entries + ledger->count; entry++)
        print_error("work %d: %s %d chunk %d, %" PRId64 " to %" PRId64 " ms: %" PRId64 " of %" PRId64 " is stored\n",
                    entry->work.number, entry->service, entry->jvm, entry->chunk, entry->span.from_ms - zero_ms,
                    entry->span.to_ms - zero_ms, audit->amounts[entry->work.number], entry->work.amount);
    for (const struct gap *gap = audit->gaps.items; gap < audit->gaps.items + audit->gaps.count; gap++)
        print_error("gap of %s, %" PRId64 " to %" PRId64 " ms: %s: %s\n", gap->service, gap->start_ms - zero_ms,
                    gap->end_ms - zero_ms, gap->reason, gap->detail);
    fail_msg("%s %zu", what, index);
}

/* A gap that a later copy has filled must be gone, unless a salvage may have lost the watermarks that show this. */
static void check_gap(const struct ledger *ledger, const struct audit *audit, size_t index)
{
    const struct gap *gap = &audit->gaps.items[index];
    bool is_true = strcmp(gap->service, SERVICE_JVM) != 0 || ledger->damaged_ms;

    for (size_t i = 0; i < ledger->count; i++)
        is_true |= ledger->entries[i].jvm && !audit->amounts[i] && touches(ledger, gap, &ledger->entries[i]);
    if (!is_true && (strcmp(gap->reason, GAP_MISSED_CHUNK) == 0 || strcmp(gap->reason, GAP_CHANGED_CHUNK) == 0))
        fail_with_ledger(ledger, audit, index, "nothing is lost in gap");
}

/* Such a gap ends where a chunk starts, which shows whose gap it is. */
static void check_missed_chunk_gap(const struct ledger *ledger, const struct audit *audit, const struct gap *gap)
{
    const struct entry *end = ledger->entries + ledger->count, *next = ledger->entries;

    while (next < end && !(next->jvm && audit->amounts[next->work.number] && next->span.from_ms == gap->end_ms))
        next++;
    if (next == end)
        fail_with_ledger(ledger, audit, (size_t)(gap - audit->gaps.items), "no stored chunk follows gap");
    for (const struct entry *entry = ledger->entries; entry < end; entry++)
        if (entry->jvm == next->jvm && entry->clock_era == next->clock_era && audit->amounts[entry->work.number] &&
            entry->span.to_ms > gap->start_ms && entry->span.to_ms < gap->end_ms)
            fail_with_ledger(ledger, audit, (size_t)entry->work.number, "a missed chunk's gap covers stored work");
}

size_t ledger_check(const struct ledger *ledger, const struct audit *audit)
{
    size_t lost_count = 0;

    for (size_t i = 0; i < ledger->count; i++) {
        const struct entry *entry = &ledger->entries[i];
        bool is_reported = false;
        if (audit->amounts[i] && (audit->amounts[i] != entry->work.amount || !entry->is_published))
            fail_with_ledger(ledger, audit, i, "the amount is wrong for work");
        if (audit->amounts[i] || !entry->is_published)
            continue;
        if (entry->must_be_stored && !may_be_damaged(ledger, i))
            fail_with_ledger(ledger, audit, i, "there was time to store work");
        for (size_t j = 0; j < audit->gaps.count; j++)
            is_reported |= touches(ledger, &audit->gaps.items[j], entry);
        if (!is_reported && loss_can_be_known(ledger, audit, i))
            fail_with_ledger(ledger, audit, i, "no gap tells of the loss of work");
        lost_count++;
    }
    for (size_t i = 0; i < audit->gaps.count; i++) {
        check_gap(ledger, audit, i);
        if (strcmp(audit->gaps.items[i].reason, GAP_MISSED_CHUNK) == 0 && !ledger->damaged_ms)
            check_missed_chunk_gap(ledger, audit, &audit->gaps.items[i]);
    }
    return lost_count;
}
