/* exchange/pyroscope/querier_pprof.c: the pprof writer makes the bytes, as it does for `export`. Those are then read
 * back as a message, because a reply may have to be JSON. */
#include "exchange/pyroscope/querier_pprof.h"

#include "decoders/pprof/writer.h"
#include "report/heading.h"

/* Returns the node of a stack as Go's profile-guided optimization wants it, with only its innermost locations. A
 * location is a frame with those that are inlined into it. `frames` is working space. */
static uint32_t trim_stack(struct call_tree *tree, uint32_t node, const Pyro__GoPgo *pgo, id_array *frames)
{
    frames->count = 0;
    for (uint32_t locations = 0; node && (!pgo->keep_locations || locations < pgo->keep_locations);) {
        struct frame frame = *call_tree_leaf(tree, node);
        /* The compiler needs the line of a call, but not the line at which the callee happened to be. */
        if (pgo->aggregate_callees && !locations) {
            frame.address = 0;
            frame.line = frames->count ? frame.line : 0;
        }
        array_add(tree->arena, frames, call_tree_frame(tree, &frame));
        locations += !(frame.flags & FRAME_INLINED);
        node = tree->nodes.items[node].parent;
    }
    node = 0;
    while (frames->count)
        node = call_tree_child(tree, node, frames->items[--frames->count]);
    return node;
}

/* Returns a sample for each stack that has a value. They live in the summary's arena, where a failure shows. */
static sample_array list_samples(struct summary *summary, const Pyro__GoPgo *pgo)
{
    struct arena *arena = summary_arena(summary);
    sample_array samples = {0};
    id_array frames = {0}, places = {0}; /* A node's place is the index of its sample plus 1, or 0. */

    for (size_t i = 0; i < summary->rows.count && !arena->failure; i++) {
        const struct summary_row *row = &summary->rows.items[i];
        uint32_t node = pgo ? trim_stack(&summary->walk.view->tree, row->key.node, pgo, &frames) : row->key.node;
        if (!row->amount.value || (node >= places.count && !array_extend(arena, &places, node + 1)))
            continue;
        if (!places.items[node]) {
            array_add(arena, &samples, (struct sample){.node = node});
            places.items[node] = (uint32_t)samples.count;
        }
        if (samples.items && !arena->failure) {
            struct sample *sample = &samples.items[places.items[node] - 1];
            sample->value = add_saturating(sample->value, row->amount.value);
        }
    }
    return samples;
}

/* The bytes live in the dataset's answer arena. An empty choice gives a profile that has only its types. */
static bool write_profile(struct dataset *dataset, struct choice *choice, size_t max_nodes, const Pyro__GoPgo *pgo,
                          struct bytes *out, struct error *err)
{
    const char *const *type = choice->type.of;
    struct pprof_columns columns = {NULL, type[TYPE_SAMPLE], type[TYPE_UNIT], type[TYPE_PERIOD],
                                    type[TYPE_PERIOD_UNIT]};
    struct pprof_export export = {.tree = &choice->view.tree, .event = "", .comment = "", .type = &columns};
    struct arena *arena = &dataset->answer_arena;
    struct summary summary;

    if (!choice->is_empty) {
        if (!choice_summarize(choice, dataset, max_nodes, &summary, err))
            return false;
        const struct observation *observation = &summary.walk.observation;
        sample_array samples = list_samples(&summary, pgo);
        export.samples = samples.items;
        export.sample_count = samples.count;
        export.event = choice->scope.filter.event;
        export.kind = choice->scope.kind;
        export.period_ns = summary.walk.period_ns;
        export.range = heading_range(&choice->scope, observation);
        export.observed_ms = observation->observed_ms;
        export.comment = heading_title(&choice->scope, observation, arena);
    }
    return arena_check(arena, err) && pprof_write_plain(&export, arena, out, err);
}

Pyro__Profile *querier_make_profile(struct dataset *dataset, struct criteria criteria, int64_t max_nodes,
                                    struct error *err)
{
    const Pyro__GoPgo *pgo = criteria.stacks ? criteria.stacks->go_pgo : NULL;
    struct choice choice = {.options.detail = DETAIL_EVERYTHING};
    Pyro__Profile *profile = NULL;
    struct bytes written;

    if (pgo && max_nodes > 0) {
        error_set(err, ERROR_INPUT, "max_nodes would cut off the calls that go_pgo asks for; give only one of them");
        return NULL;
    }
    criteria.gives_pprof = true;
    if (choice_make(&choice, dataset, &criteria, err) &&
        write_profile(dataset, &choice, max_nodes > 0 && max_nodes < UNLIMITED_NODES ? (size_t)max_nodes : 0, pgo,
                      &written, err))
        profile = message_decode(&pyro__profile__descriptor, written, ENCODING_PROTO, &dataset->arena, err);
    if (!profile && max_nodes <= 0 && (dataset->arena.failure || dataset->answer_arena.failure))
        error_wrap(err, "listing every stack, because max_nodes is not set");
    choice_release(&choice);
    arena_release(&dataset->answer_arena);
    return profile;
}

bool answer_profile(struct dataset *dataset, const void *any_request, void *reply, struct error *err)
{
    const Pyro__ProfileRequest *request = any_request;
    struct criteria criteria = {CRITERIA_OF(request), request->stack_trace_selector,
                                REQUEST_LIST(request, profile_id_selector),
                                .trace_ids = REQUEST_LIST(request, trace_id_selector)};
    const Pyro__Profile *profile = querier_make_profile(dataset, criteria, request->max_nodes, err);

    if (profile)
        *(Pyro__Profile *)reply = *profile;
    return profile;
}
