/* exchange/pyroscope/querier_catalog.c: lists each series of the dataset's catalog under the types that
 * profile_type.c gives it. */
#include "exchange/pyroscope/querier_catalog.h"

#include "exchange/pyroscope/profile_type.h"

const char *const type_labels[TYPE_TEXT_COUNT] = {"__name__",        "__type__",        "__unit__",
                                                  "__period_type__", "__period_unit__", "__profile_type__"};

bool type_texts_parse(struct type_texts *texts, const char *id, struct arena *arena, struct error *err)
{
    char *rest = arena_copy(arena, bytes_of(id));

    if (!rest)
        return arena_error(arena, err);
    for (size_t i = 0; i < TYPE_ID; i++)
        texts->of[i] = strsep(&rest, ":");
    texts->of[TYPE_ID] = id;
    return (texts->of[TYPE_PERIOD_UNIT] && !rest) ||
           error_set(err, ERROR_INPUT,
                     "the profile type \"%.128s\" is not NAME:SAMPLE_TYPE:UNIT:PERIOD_TYPE:PERIOD_UNIT; ProfileTypes "
                     "lists those that exist",
                     id);
}

bool typed_series_list(struct dataset *dataset, struct time_range range, const char *service,
                       typed_series_array *entries, struct error *err)
{
    const struct profile *catalog = dataset_catalog(dataset, range, service, err);

    for (size_t i = 0; catalog && i < catalog->windows.count; i++) {
        const struct window *window = &catalog->windows.items[i];
        const struct series *series = profile_window_series(catalog, i);
        if (series->kind == KIND_CUMULATIVE || window->idle)
            continue;
        struct profile_type type = profile_type_of(catalog, series, window->period_ns, &dataset->arena);
        struct typed_series entry = {
            .event = profile_string(catalog, series->event),
            .origin = profile_origin_of(catalog, series),
            .extent = window_span(window),
            .counts_are_values = type.counts_are_values,
        };
        for (int of_counts = 0; of_counts < 2; of_counts++) {
            entry.is_of_counts = of_counts;
            entry.type_id = profile_type_id(&type, of_counts, &dataset->arena);
            if (entry.type_id)
                array_add(&dataset->arena, entries, entry);
        }
    }
    return catalog && arena_check(&dataset->arena, err);
}

struct time_range querier_range(int64_t start_ms, int64_t end_ms)
{
    return (struct time_range){MIN(MAX(start_ms, 0), TIME_MAX_MS),
                               end_ms ? MIN(MAX(end_ms, 0), TIME_MAX_MS) : TIME_MAX_MS};
}

struct selector *querier_selector(const char *text, struct error *err)
{
    struct selector *selector = selector_parse(text, err);

    selector_rename_key(selector, SERVICE_LABEL, "service");
    selector_rename_key(selector, INTERNAL_SERVICE_LABEL, "service");
    return selector;
}
