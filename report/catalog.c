/* report/catalog.c: shows a catalog, which is a profile whose windows say when each series has data. Its series are
 * merged into one line for each service and event. */
#include "report/catalog.h"

#include <stdlib.h>

#include "core/text.h"
#include "core/times.h"

#define MAX_LINES 40

struct catalog_key {
    uint32_t service, event;
};

struct catalog_entry {
    struct catalog_key key;
    const char *service, *event;
    int64_t first_ms, last_ms;
};

typedef ARRAY(struct catalog_entry) catalog_entry_array;

static int compare_names(const void *left, const void *right)
{
    const struct catalog_entry *a = left, *b = right;
    int order = strcmp(a->service, b->service);

    return order ? order : strcmp(a->event, b->event);
}

/* Returns one entry for each service and event that has data in the series that `filter` includes, in order of name.
 * They borrow from `catalog`. */
static catalog_entry_array list_entries(const struct profile *catalog, const struct series_filter *filter,
                                        struct arena *arena)
{
    TABLE(struct catalog_entry) entries = {0};

    for (size_t i = 0; i < catalog->windows.count; i++) {
        const struct window *window = &catalog->windows.items[i];
        const struct series *series = &catalog->series.items[window->series];
        struct catalog_key key = {series->service, series->event};
        uint32_t id = window->idle || series->kind == KIND_METRIC || !filter->includes(filter, catalog, series)
                          ? NO_ID
                          : table_intern(arena, &entries, &key);
        if (id == NO_ID)
            continue;
        struct catalog_entry *entry = &entries.items[id];
        if (!entry->event) { /* The entry is new. */
            entry->service = profile_string(catalog, key.service);
            entry->event = profile_string(catalog, key.event);
            entry->first_ms = window->start_ms;
        }
        entry->first_ms = MIN(entry->first_ms, window->start_ms);
        entry->last_ms = MAX(entry->last_ms, window->end_ms);
    }
    if (entries.count)
        qsort(entries.items, entries.count, sizeof *entries.items, compare_names);
    return (catalog_entry_array){entries.items, entries.count, entries.capacity};
}

/* Lists the events of the series that the selection names. If there are none, it drops the selection's labels, and then
 * its service, so that a user who has misspelt one sees what there is. */
static catalog_entry_array list_nearest_entries(const struct profile *catalog, const struct selection *selection,
                                                struct arena *arena)
{
    const struct selection widening[] = {
        {.service = selection->service, .selector = selection->selector}, {.service = selection->service}, {{0}}};
    catalog_entry_array entries = {0};

    for (size_t i = 0; i < COUNT_OF(widening) && !entries.count; i++) {
        struct scope scope = scope_of_everything(&widening[i]);
        entries = list_entries(catalog, &scope.filter, arena);
    }
    return entries;
}

void catalog_explain_empty(const struct profile *catalog, const struct selection *selection, FILE *out)
{
    struct arena arena = {0};
    catalog_entry_array entries = list_nearest_entries(catalog, selection, &arena);
    size_t shown = MIN(entries.count, MAX_LINES), service_width = 0, event_width = 0;

    for (size_t i = 0; i < shown; i++) {
        service_width = MAX(service_width, text_width(entries.items[i].service));
        event_width = MAX(event_width, text_width(entries.items[i].event));
    }
    fputs(shown ? "There is data for:\n" : "There is no profile data at all.\n", out);
    for (size_t i = 0; i < shown; i++) {
        const struct catalog_entry *entry = &entries.items[i];
        if (service_width) {
            fputs("  --service ", out);
            text_print(out, entry->service, service_width);
        }
        fputs("  --event ", out);
        text_print(out, entry->event, event_width);
        fprintf(out, "  %s\n", time_range_label((struct time_range){entry->first_ms, entry->last_ms}).text);
    }
    if (shown < entries.count)
        fprintf(out, "  and %zu more\n", entries.count - shown);
    arena_release(&arena);
}
