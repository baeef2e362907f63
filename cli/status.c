/* cli/status.c: the `status` command, which prints what the database holds and how long its space will last.
 *
 * It reads each service's plain and sealed sizes, and checks the sealed blocks for damage. The forecast divides the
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

/* The sealed size as a fraction of the plain size. It is assumed for a service that has data of only one kind. */
#define ASSUMED_SEALED_SHARE 0.1
/* An hour stores each of its stacks once, so its first minutes take far more space than the rest. A service with less
 * data than this would give a rate that is much too high. */
#define LEAST_COVERED_MS HOUR_MS

static const char *size_text(struct arena *arena, int64_t bytes)
{
    return arena_printf(arena, "%s", size_label(bytes).text);
}

static void add_row(struct columns *table, const struct service_usage *usage)
{
    struct arena *arena = table->arena;

    COLUMNS_ADD(table, usage->service, size_text(arena, usage->plain_bytes),
                arena_printf(arena, "%" PRId64, usage->plain_hours), size_text(arena, usage->block_bytes),
                size_text(arena, usage->summary_bytes), arena_printf(arena, "%" PRId64, usage->sealed_hours),
                arena_printf(arena, "%s", time_label(usage->span.from_ms).text),
                arena_printf(arena, "%s", time_label(usage->span.to_ms).text));
}

struct growth {
    double plain, sealed; /* The bytes that one hour of data takes in each form. */
    bool is_assumed;      /* Some service has no sealed hour, so its part of `sealed` is an estimate. */
    size_t service_count; /* This many services are in the sums. */
    size_t young_count;   /* This many more are being collected, but have too little data yet. */
};

/* Sums the growth of the services that are still being collected, which are those with data in the last day of
 * collection. A service's hours are capped by the time that its data spans, since an hour may be only partly filled. */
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
        if (service->covered_ms < LEAST_COVERED_MS) {
            growth.young_count++;
            continue;
        }
        growth.service_count++;
        double span_hours = (double)MAX(service->span.to_ms - service->span.from_ms, SECOND_MS) / HOUR_MS;
        double sealed = (double)(service->block_bytes + service->summary_bytes) /
                        MIN((double)MAX(service->sealed_hours, 1), span_hours);
        double plain = (double)service->plain_bytes / MIN((double)MAX(service->plain_hours, 1), span_hours);
        growth.plain += service->plain_hours ? plain : sealed / ASSUMED_SEALED_SHARE;
        growth.sealed += service->sealed_hours ? sealed : plain * ASSUMED_SEALED_SHARE;
        growth.is_assumed |= !service->sealed_hours;
    }
    return growth;
}

/* Estimates the size of all stored data once its plain hours are sealed too. */
static double bytes_when_sealed(const struct usage *usage, struct growth growth)
{
    double bytes = 0;

    for (size_t i = 0; i < usage->services.count; i++) {
        const struct service_usage *service = &usage->services.items[i];
        bytes += (double)(service->block_bytes + service->summary_bytes) +
                 (double)service->plain_bytes * growth.sealed / MAX(growth.plain, 1);
    }
    return bytes;
}

/* The forecast uses sealed sizes, because when space is short, maintenance seals everything before it deletes. */
static void write_forecast(const struct usage *usage, const char *path, struct growth growth)
{
    double daily_bytes = MAX(24 * growth.sealed, 1);
    double capacity_bytes = (double)policy_full_bytes(&usage->policy);
    double retention_days = (double)usage->policy.retention_ms / DAY_MS;
    double sealed_bytes = bytes_when_sealed(usage, growth);
    struct statvfs disk;
    bool is_disk_smaller = statvfs(path, &disk) == 0 &&
                           (double)disk.f_bavail * (double)disk.f_frsize + (double)usage->used_bytes < capacity_bytes;

    printf("\nAt this rate a day takes %s plain, and %s sealed%s.\n", size_label((int64_t)(24 * growth.plain)).text,
           size_label((int64_t)daily_bytes).text,
           growth.is_assumed ? " (a guess, until each service has a sealed hour)" : "");
    printf("Days left until max_size: %.1f. It holds %.1f days, %s the retention of %g.\n",
           MAX(capacity_bytes - sealed_bytes, 0) / daily_bytes, capacity_bytes / daily_bytes,
           capacity_bytes / daily_bytes >= retention_days ? "enough for" : "LESS than", retention_days);
    if (growth.young_count)
        printf("That leaves out %zu service%s with less than %s of collected data.\n", growth.young_count,
               growth.young_count == 1 ? "" : "s", duration_label(LEAST_COVERED_MS).text);
    if (is_disk_smaller)
        printf("The disk has only %s free, so it will be full before max_size is reached.\n",
               size_label((int64_t)(disk.f_bavail * disk.f_frsize)).text);
}

static void write_usage(const struct usage *usage, const char *path, struct arena *arena)
{
    struct columns table = {.arena = arena, .alignments = "lrrrrrll"};
    struct time_range span = {TIME_MAX_MS, TIME_MIN_MS};

    text_print(stdout, path, 0);
    printf(": %s with its log, of max_size %s; retention %s, seal_after %s%s\n",
           size_label(database_file_bytes(path)).text, size_label(usage->policy.max_size_bytes).text,
           duration_label(usage->policy.retention_ms).text, duration_label(usage->policy.seal_after_ms).text,
           usage->has_policy ? "" : " (the defaults)");
    puts(lock_is_held(path) ? "The daemon is running." : "The daemon is not running.");
    COLUMNS_ADD(&table, "service", "plain", "hours", "sealed", "summary", "hours", "from", "to");
    for (size_t i = 0; i < usage->services.count; i++) {
        const struct service_usage *service = &usage->services.items[i];
        add_row(&table, service);
        span = (struct time_range){MIN(span.from_ms, service->span.from_ms), MAX(span.to_ms, service->span.to_ms)};
    }
    if (!usage->services.count) {
        puts("There is no profile data.");
        return;
    }
    printf("History: %s (%s)\n\n", time_range_label(span).text, duration_label(span.to_ms - span.from_ms).text);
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

    if (!refuse_files(arguments, err))
        return exit_status_of(false, err);
    const char *path = find_database(arguments, err);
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
