#include "report/catalog.h"

#include <stdlib.h>

#include "core/labels.h"
#include "core/text.h"
#include "core/times.h"
#include "report/output.h"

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

/* One entry for each service and event that has data, in order of name. It borrows from `catalog`. */
static catalog_entry_array list_entries(const struct profile *catalog, struct arena *arena)
{
    TABLE(struct catalog_entry) entries = {0};

    for (size_t i = 0; i < catalog->windows.count; i++) {
        const struct window *window = &catalog->windows.items[i];
        const struct series *series = &catalog->series.items[window->series];
        struct catalog_key key = {series->service, series->event};
        uint32_t id = window->idle ? NO_ID : table_intern(arena, &entries, &key);
        if (id == NO_ID)
            continue;
        struct catalog_entry *entry = &entries.items[id];
        *entry = (struct catalog_entry){key, profile_string(catalog, key.service), profile_string(catalog, key.event),
                                        entry->event ? MIN(entry->first_ms, window->start_ms) : window->start_ms,
                                        MAX(entry->last_ms, window->end_ms)};
    }
    if (entries.count)
        qsort(entries.items, entries.count, sizeof *entries.items, compare_names);
    return (catalog_entry_array){entries.items, entries.count, entries.capacity};
}

void catalog_explain_empty(const struct profile *catalog, FILE *out)
{
    struct arena arena = {0};
    catalog_entry_array entries = list_entries(catalog, &arena);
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

static void write_labels(const char *text, FILE *out)
{
    json_t *labels = labels_parse(text), *value;
    const char *key;
    size_t count = 0;

    fputs(",\"labels\":{", out);
    json_object_foreach (labels, key, value) {
        fputs(comma(count++), out);
        json_write_string(out, key);
        fputc(':', out);
        json_write_string(out, labels_get(labels, key));
    }
    fputc('}', out);
    json_decref(labels);
}

void catalog_write_json(const struct profile *catalog, FILE *out)
{
    fputs("{\"series\":[", out);
    for (size_t i = 0, count = 0; i < catalog->windows.count; i++) {
        const struct window *window = &catalog->windows.items[i];
        const struct series *series = &catalog->series.items[window->series];
        if (window->idle)
            continue;
        json_write_member(out, count++ ? ",\n{" : "\n{", "service", profile_string(catalog, series->service));
        json_write_member(out, ",", "instance", profile_string(catalog, series->instance));
        json_write_member(out, ",", "event", profile_string(catalog, series->event));
        json_write_member(out, ",", "kind", kind_names[series->kind]);
        json_write_member(out, ",", "unit", profile_string(catalog, series->unit));
        write_labels(profile_string(catalog, series->labels), out);
        fprintf(out, ",\"from\":%s,\"to\":%s}", output_time(window->start_ms).text, output_time(window->end_ms).text);
    }
    fputs("]}\n", out);
}
