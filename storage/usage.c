#include "storage/usage.h"

#include "storage/sql.h"

/* More than this is the schema, gaps and watermarks, which are no service's. */
#define ROW_MAX_BYTES 40

int64_t usage_used_bytes(struct database *db)
{
    return db_integer(db, sql_measure_file, NULL);
}

bool usage_read_policy(struct database *db, struct storage_policy *policy)
{
    sqlite3_stmt *row = db_start(db, sql_read_policy, NULL);

    *policy = STORAGE_POLICY_DEFAULT;
    if (!db_step(db, row))
        return false;
    *policy = (struct storage_policy){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
                                      sqlite3_column_int64(row, 2), sqlite3_column_int64(row, 3)};
    return true;
}

void usage_read(struct database *db, struct arena *arena, struct usage *usage)
{
    int64_t row_count = 0, block_bytes = 0;

    *usage = (struct usage){.used_bytes = usage_used_bytes(db)};
    usage->has_policy = usage_read_policy(db, &usage->policy);
    for (sqlite3_stmt *row = db_start(db, sql_read_usage, NULL); db_step(db, row);) {
        struct service_usage service = {arena_printf(arena, "%s", db_text(row, 0)),
                                        {db_time_ms(row, 1), db_time_ms(row, 2)},
                                        sqlite3_column_int64(row, 3),
                                        sqlite3_column_int64(row, 4),
                                        sqlite3_column_int64(row, 5),
                                        sqlite3_column_int64(row, 6),
                                        sqlite3_column_int64(row, 7)};
        row_count += service.plain_bytes + service.summary_bytes;
        block_bytes += service.block_bytes;
        array_add(arena, &usage->services, service);
    }
    double row_bytes = MIN((double)MAX(usage->used_bytes - block_bytes, 0) / (double)MAX(row_count, 1), ROW_MAX_BYTES);
    for (size_t i = 0; i < usage->services.count; i++) {
        struct service_usage *service = &usage->services.items[i];
        service->plain_bytes = (int64_t)((double)service->plain_bytes * row_bytes);
        service->summary_bytes = (int64_t)((double)service->summary_bytes * row_bytes);
    }
}
