/* cli/status.c: the `status` command, which prints what the database holds and how long its space will last.
 *
 * It reads each service's size in each tier, and checks the blocks for damage. The forecast divides the
 * sizes of what a daemon has collected by the hours that they cover, and compares the resulting daily growth with
 * max_size, with the retention and with the free space on the disk. Imported files say nothing about a rate. */
#include <inttypes.h>
#include <sys/statvfs.h>

#include "cli/commands.h"
#include "core/sqlite.h"
#include "core/text.h"
#include "report/columns.h"
#include "storage/lock.h"
#include "storage/reader.h"

/* These are the typical relative sizes of an hour in each tier. They give an estimate for a tier in which a service has
 * no data yet. */
static const double assumed_sizes[TIER_COUNT] = {250, 25, 1};
static const char *const tier_titles[TIER_COUNT] = {"Plain:  ", "Sealed: ", "Thinned:"};

/* An hour stores each of its stacks once, so its first minutes take far more space than the rest. A service with less
 * data than this would give a rate that is much too high. */
#define LEAST_COVERED_MS HOUR_MS

static const char *size_text(struct arena *arena, int64_t bytes)
{
    return arena_printf(arena, "%s", size_label(bytes).text);
}

static const char *time_text(struct arena *arena, bool is_known, int64_t time_ms)
{
    return is_known ? arena_printf(arena, "%s", time_label(time_ms).text) : "-";
}

static int64_t bytes_of_tier(const struct service_usage *service, enum tier tier)
{
    return service->tiers[tier].block_bytes + service->tiers[tier].row_bytes;
}

static void add_row(struct columns *table, const struct service_usage *usage)
{
    struct arena *arena = table->arena;
    const struct tier_usage *plain = &usage->tiers[TIER_PLAIN], *sealed = &usage->tiers[TIER_SEALED],
                            *thinned = &usage->tiers[TIER_THINNED];
    bool has_hours = !time_range_is_inverted(usage->span);

    COLUMNS_ADD(table, usage->service, size_text(arena, plain->row_bytes),
                arena_printf(arena, "%" PRId64, plain->hours), size_text(arena, sealed->block_bytes),
                size_text(arena, sealed->row_bytes), arena_printf(arena, "%" PRId64, sealed->hours),
                size_text(arena, bytes_of_tier(usage, TIER_THINNED)), arena_printf(arena, "%" PRId64, thinned->hours),
                time_text(arena, has_hours, usage->span.from_ms), time_text(arena, thinned->hours, thinned->span.to_ms),
                time_text(arena, has_hours, usage->span.to_ms));
}

struct growth {
    double hourly[TIER_COUNT];   /* One hour of data takes this many bytes in each tier. */
    bool is_assumed[TIER_COUNT]; /* Some service has no hour in the tier, so its part is an estimate. */
    size_t service_count;        /* This many services are in the sums. */
    size_t young_count;          /* This many more are being collected, but have too little data yet. */
};

/* Returns the size of one of a service's hours in a tier that has some. Their number is capped by the time that the
 * service's data spans, since an hour may be only partly filled. */
static double hourly_bytes(const struct service_usage *service, enum tier tier)
{
    double span_hours = (double)MAX(service->span.to_ms - service->span.from_ms, SECOND_MS) / HOUR_MS;

    return (double)bytes_of_tier(service, tier) / MIN((double)service->tiers[tier].hours, span_hours);
}

static void add_growth(struct growth *growth, const struct service_usage *service)
{
    const struct tier_usage *tiers = service->tiers;
    enum tier known = tiers[TIER_SEALED].hours ? TIER_SEALED : tiers[TIER_PLAIN].hours ? TIER_PLAIN : TIER_THINNED;

    growth->service_count++;
    for (enum tier tier = 0; tier < TIER_COUNT; tier++) {
        /* The hours of a thinned day share their names and stacks, so the first few say little. */
        bool is_measured = tier == known || tiers[tier].hours >= (tier == TIER_THINNED ? DAY_MS / HOUR_MS : 1);
        growth->hourly[tier] += is_measured ? hourly_bytes(service, tier)
                                            : hourly_bytes(service, known) * assumed_sizes[tier] / assumed_sizes[known];
        growth->is_assumed[tier] |= !is_measured;
    }
}

/* Sums the growth of the services that are still being collected, which are those with data in the last day of
 * collection. */
static struct growth growth_of(service_usage_array collected)
{
    struct growth growth = {0};
    int64_t last_ms = TIME_MIN_MS;

    for (size_t i = 0; i < collected.count; i++)
        last_ms = MAX(last_ms, collected.items[i].span.to_ms);
    for (size_t i = 0; i < collected.count; i++) {
        const struct service_usage *service = &collected.items[i];
        if (service->span.to_ms < last_ms - DAY_MS)
            continue;
        if (service->covered_ms < LEAST_COVERED_MS)
            growth.young_count++;
        else
            add_growth(&growth, service);
    }
    return growth;
}

/* Estimates the size of all stored data once its plain hours are sealed too. */
static double bytes_when_sealed(const struct usage *usage, struct growth growth)
{
    double bytes = 0;

    for (size_t i = 0; i < usage->services.count; i++) {
        const struct service_usage *service = &usage->services.items[i];
        bytes +=
            (double)(bytes_of_tier(service, TIER_SEALED) + bytes_of_tier(service, TIER_THINNED)) +
            (double)bytes_of_tier(service, TIER_PLAIN) * growth.hourly[TIER_SEALED] / MAX(growth.hourly[TIER_PLAIN], 1);
    }
    return bytes;
}

/* Says how a space that is too small for the retention in full detail will be shared between the two tiers. */
static void write_thinned_forecast(struct growth growth, double capacity_bytes, double retention_days)
{
    double sealed_bytes = 24 * growth.hourly[TIER_SEALED], thinned_bytes = MAX(24 * growth.hourly[TIER_THINNED], 1);
    double spare_bytes = capacity_bytes - retention_days * thinned_bytes;

    printf("A thinned day takes %s%s. ", size_label((int64_t)thinned_bytes).text,
           growth.is_assumed[TIER_THINNED] ? " (a guess, until each service has one)" : "");
    if (spare_bytes >= 0 && sealed_bytes > thinned_bytes)
        printf("So all %g days will be kept: the newest %.1f in full detail, and the others thinned.\n", retention_days,
               spare_bytes / (sealed_bytes - thinned_bytes));
    else
        printf("So only %.1f days will be kept, and all but the current hour will be thinned. Raise max_size.\n",
               capacity_bytes / thinned_bytes);
}

/* The forecast uses sealed sizes, because when space is short, maintenance seals all but the current hour first. */
static void write_forecast(const struct usage *usage, const char *path, struct growth growth)
{
    double daily_bytes = MAX(24 * growth.hourly[TIER_SEALED], 1);
    double full_bytes = (double)policy_full_bytes(&usage->policy);
    double capacity_bytes = MAX(full_bytes - growth.hourly[TIER_PLAIN], 0);
    double retention_days = (double)usage->policy.retention_ms / DAY_MS;
    bool is_enough = capacity_bytes / daily_bytes >= retention_days;
    struct statvfs disk;
    bool is_disk_smaller = statvfs(path, &disk) == 0 &&
                           (double)disk.f_bavail * (double)disk.f_frsize + (double)usage->used_bytes < full_bytes;

    printf("\nAt this rate a day takes %s plain, and %s sealed%s.\n",
           size_label((int64_t)(24 * growth.hourly[TIER_PLAIN])).text, size_label((int64_t)daily_bytes).text,
           growth.is_assumed[TIER_SEALED] ? " (a guess, until each service has a sealed hour)" : "");
    printf("Days left until max_size: %.1f. It holds %.1f days in full detail, %s the retention of %g.\n",
           MAX(capacity_bytes - bytes_when_sealed(usage, growth), 0) / daily_bytes, capacity_bytes / daily_bytes,
           is_enough ? "enough for" : "LESS than", retention_days);
    if (!is_enough && usage->policy.thins)
        write_thinned_forecast(growth, capacity_bytes, retention_days);
    if (growth.young_count)
        printf("That leaves out %zu service%s with less than %s of collected data.\n", growth.young_count,
               growth.young_count == 1 ? "" : "s", duration_label(LEAST_COVERED_MS).text);
    if (is_disk_smaller)
        printf("The disk has only %s free, so it will be full before max_size is reached.\n",
               size_label((int64_t)(disk.f_bavail * disk.f_frsize)).text);
}

/* Writes the time that all services together have in a tier, or in any if that is TIER_COUNT. */
static void write_span(const char *title, service_usage_array services, enum tier tier)
{
    struct time_range all = TIME_RANGE_NONE;

    for (size_t i = 0; i < services.count; i++) {
        const struct service_usage *service = &services.items[i];
        if (tier < TIER_COUNT && !service->tiers[tier].hours)
            continue;
        struct time_range span = tier < TIER_COUNT ? service->tiers[tier].span : service->span;
        all = time_range_join(all, span);
    }
    if (!time_range_is_inverted(all))
        printf("%s %s (%s)\n", title, time_range_label(all).text, duration_label(all.to_ms - all.from_ms).text);
}

static void write_usage(const struct usage *usage, const char *path, struct arena *arena)
{
    struct columns table = {.arena = arena, .alignments = "lrrrrrrrlll"};

    text_print(stdout, path, 0);
    printf(": %s with its log, of max_size %s; retention %s, seal_after %s%s\n",
           size_label(database_file_bytes(path)).text, size_label(usage->policy.max_size_bytes).text,
           duration_label(usage->policy.retention_ms).text, duration_label(usage->policy.seal_after_ms).text,
           usage->has_policy ? "" : " (the defaults)");
    puts(lock_is_held(path) ? "The daemon is running." : "The daemon is not running.");
    if (usage->is_format_1)
        puts("It has storage format 1. The next command that writes to it will upgrade it.");
    if (usage->unconverted_count)
        printf("It is being upgraded from storage format 1. Segments left: %" PRId64 ".\n", usage->unconverted_count);
    if (!usage->services.count) {
        puts("There is no profile data.");
        return;
    }
    write_span("History:", usage->services, TIER_COUNT);
    for (enum tier tier = 0; tier < TIER_COUNT; tier++)
        write_span(tier_titles[tier], usage->services, tier);
    putchar('\n');
    COLUMNS_ADD(&table, "service", "plain", "hours", "sealed", "summary", "hours", "thinned", "hours", "from",
                "thinned to", "to");
    for (size_t i = 0; i < usage->services.count; i++)
        add_row(&table, &usage->services.items[i]);
    columns_write(&table, stdout);

    struct growth growth = growth_of(usage->collected);
    if (growth.service_count)
        write_forecast(usage, path, growth);
    else
        printf("\nStackwell cannot tell yet how fast the database grows. That takes %s of data that the daemon has "
               "collected from one service; imports do not count.\n",
               duration_label(LEAST_COVERED_MS).text);
}

enum exit_status status_main(struct arguments *arguments, struct error *err)
{
    struct usage usage;
    struct held_back held_back;

    const char *path = find_database_without_files(arguments, err);
    if (!path)
        return exit_status_of(false, err);

    struct reader *reader = reader_open(path, &(struct reader_limits){.logs_damage = true}, err);
    /* A failure of the daemon's writes is printed first, because its cause may keep us from reading too. */
    write_storage_failure(path);
    bool ok = reader && reader_usage(reader, &arguments->arena, &usage, err) && reader_check_blocks(reader, err) &&
              reader_held_back(reader, usage.policy.retention_ms, &held_back, err);
    size_t damaged_count = ok ? reader_damaged_count(reader) : 0;

    reader_close(reader);
    if (!ok)
        return exit_status_of(false, err);
    write_usage(&usage, path, &arguments->arena);
    if (held_back.hour_count) {
        fputs("Note: ", stdout);
        text_print(stdout, held_back_describe(&held_back, path, &arguments->arena), 0);
        puts(".");
    }
    if (damaged_count)
        printf("Damaged segments: %zu. Reports leave them out; SQL still has their summaries.\n", damaged_count);
    return exit_status_of(arena_check(&arguments->arena, err), err);
}
