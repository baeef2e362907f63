/* storage/usage.c: SQLite cannot tell cheaply how much a segment's rows take, so each segment has an estimate. Those
 * are then scaled to what the blocks leave of the file. */
#include "storage/usage.h"

#include "storage/format_1.h"
#include "storage/internal.h"
#include "storage/sql.h"

/* No estimate is raised by more than this factor. The excess is the schema, gaps and watermarks, which belong to no
 * service. */
#define MOST_SCALE 1.5

static service_usage_array read_services(struct database *db, const char *sql, bool without_imports,
                                         struct arena *arena)
{
    sqlite3_stmt *row = DB_QUERY(db, sql, INTEGER(":without_imports", without_imports));
    service_usage_array services = {0};

    while (db_step(db, row)) {
        if (!services.count || strcmp(services.items[services.count - 1].service, db_text(row, 0)) != 0)
            array_add(arena, &services, (struct service_usage){db_copy_text(row, 0, arena), .span = TIME_RANGE_NONE});
        if (arena->failure || !services.items)
            break;
        struct service_usage *service = &services.items[services.count - 1];
        struct tier_usage tier = {sqlite3_column_int64(row, 2),
                                  sqlite3_column_int64(row, 3),
                                  sqlite3_column_int64(row, 4),
                                  {db_time_ms(row, 5), db_time_ms(row, 6)}};
        service->tiers[sqlite3_column_int(row, 1)] = tier;
        service->covered_ms += db_time_ms(row, 7);
        if (tier.hours)
            service->span = time_range_join(service->span, tier.span);
    }
    return services;
}

static void scale_rows(service_usage_array services, double scale)
{
    for (size_t i = 0; i < services.count; i++)
        for (struct tier_usage *tier = services.items[i].tiers; tier < services.items[i].tiers + TIER_COUNT; tier++)
            tier->row_bytes = (int64_t)((double)tier->row_bytes * scale);
}

struct usage usage_read(struct database *db, struct arena *arena)
{
    struct usage usage = {.used_bytes = storage_used_bytes(db), .is_format_1 = format_1_is_whole_file(db)};
    /* A statement's text must last as long as the connection. */
    const char *sql = arena_printf(&db->arena, "WITH sized AS (SELECT *, %s AS size FROM _segment), %s",
                                   usage.is_format_1 ? "20 * row_count" : "bytes", sql_read_usage);
    int64_t row_bytes = 0, block_bytes = 0;

    db_check_arena(db, &db->arena);
    if (!usage.is_format_1)
        usage.unconverted_count = format_1_unconverted_count(db);
    usage.has_policy = storage_read_policy(db, &usage.policy);
    usage.services = read_services(db, sql, false, arena);
    if (usage.has_policy) /* Otherwise no daemon has ever written here. An export has no watermarks to show that. */
        usage.collected = read_services(db, sql, true, arena);
    for (size_t i = 0; i < usage.services.count; i++) {
        for (enum tier tier = 0; tier < TIER_COUNT; tier++) {
            row_bytes += usage.services.items[i].tiers[tier].row_bytes;
            block_bytes += usage.services.items[i].tiers[tier].block_bytes;
        }
    }
    double scale = MIN((double)MAX(usage.used_bytes - block_bytes, 0) / (double)MAX(row_bytes, 1), MOST_SCALE);
    scale_rows(usage.services, scale);
    scale_rows(usage.collected, scale);
    return usage;
}
