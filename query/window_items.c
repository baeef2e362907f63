/* query/window_items.c: a span is a group with three more keys. A view remembers all of its groups, so each part gets a
 * view and a walk of its own. */
#include "query/window_items.h"

#include <assert.h>

#include "core/attributes.h"
#include "query/group_lists.h"
#include "query/walk.h"

struct item_reader {
    struct walk walk; /* It is that of the current part. */
    struct consumer consumer;
    const struct scope *scope;
    struct view_options options;
    size_t own_key_count; /* The keys of a span come after this many. */
    size_t limit_bytes;
    struct item_visitor *visitor;
    bool ok;
    struct error *err;
};

static void visit_group(struct item_reader *reader, struct window_item item, uint32_t group)
{
    const struct grouping *grouping = &reader->walk.view->grouping;
    const char **span_texts[SPAN_KEY_COUNT] = {&item.span_id, &item.trace_id, &item.span_name};
    bool wants_spans = reader->visitor->wants_spans;

    for (size_t i = 0; i < GROUP_MAX_KEYS; i++)
        item.values[i] = i < reader->own_key_count ? group_value(grouping, group, i) : "";
    for (size_t i = 0; i < SPAN_KEY_COUNT; i++)
        *span_texts[i] = wants_spans ? group_value(grouping, group, reader->own_key_count + i) : "";
    if (reader->ok && (!wants_spans || *item.span_id))
        reader->ok = reader->visitor->visit(reader->visitor, &item, reader->err);
}

static void add_part(struct walk *walk, const struct profile *part)
{
    struct group_lists lists;

    if (walk_arena(walk)->failure || !group_lists_init(&lists, walk))
        return;
    for (size_t i = 0; i < walk->windows.count; i++) {
        const struct selected_window *selected = &walk->windows.items[i];
        if (selected->window->idle || !window_ends_in(selected->window, walk->scope->selection->range))
            continue;
        struct window_item item = {.origin = profile_origin_of(part, selected->series),
                                   .series_key = observation_labelled_key(part, selected->series),
                                   .end_ms = selected->window->end_ms};
        group_lists_add(&lists, selected);
        for (const struct counted_sample *first; (first = group_lists_take(&lists));) {
            item.value = group_lists_total(&lists, first).value;
            visit_group((struct item_reader *)walk, item, first->group);
        }
    }
}

static bool start_walk(struct item_reader *reader, struct view *view, struct arena *arena, struct error *err)
{
    reader->walk = walk_make(reader->scope, view, add_part);
    reader->walk.needs_stacks = false;
    return view_init(view, &reader->options, arena, err);
}

static bool read_part(struct consumer *consumer, const struct profile *part, struct error *err)
{
    struct item_reader *reader = CONTAINER_OF(consumer, struct item_reader, consumer);
    struct arena arena = {.limit_bytes = reader->limit_bytes};
    struct view view;

    reader->err = err;
    bool ok = start_walk(reader, &view, &arena, err) &&
              reader->walk.consumer.consume(&reader->walk.consumer, part, err) && reader->ok;
    arena_release(&arena);
    return ok;
}

bool window_items_read(struct dataset *dataset, const struct scope *scope, const struct view_options *options,
                       struct item_visitor *visitor, struct error *err)
{
    static const char *const span_keys[SPAN_KEY_COUNT] = {ATTRIBUTE_SPAN_ID, ATTRIBUTE_TRACE_ID, KEY_SPAN_NAME};
    struct item_reader reader = {.consumer = {read_part, READ_SAMPLES},
                                 .scope = scope,
                                 .options = *options,
                                 .own_key_count = options->groups.key_count,
                                 .limit_bytes = dataset->answer_arena.limit_bytes,
                                 .visitor = visitor,
                                 .ok = true};
    struct grouping_options *groups = &reader.options.groups;
    struct arena arena = {0};
    struct view view;

    assert(!visitor->wants_spans || groups->key_count + SPAN_KEY_COUNT <= GROUP_MAX_KEYS);
    for (size_t i = 0; visitor->wants_spans && i < SPAN_KEY_COUNT; i++)
        groups->keys[groups->key_count++] = span_keys[i];
    /* This walk reads nothing. It only tells whether the totals of the windows are enough. */
    bool ok = start_walk(&reader, &view, &arena, err);
    if (ok && !view_filters(&view) && !walk_looks_into_windows(&reader.walk))
        reader.consumer.least_depth = READ_TOTALS;
    arena_release(&arena);
    return ok && dataset_read(dataset, scope, &reader.consumer, err);
}
