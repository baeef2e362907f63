/* exchange/pyroscope/querier_choice.c: each field of a request becomes a part of a selection or of a view.
 *
 *     profile type            the event, which the catalog gives, and whether its counts or its values are wanted
 *     labels such as __name__ nothing, because the profile type settles them
 *     span and trace ids      one more condition of the selector for each kind
 *     profile id              one series, and the last millisecond of one window
 *     call site               a filter of the view */
#include "exchange/pyroscope/querier_choice.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "core/attributes.h"
#include "core/scanner.h"
#include "query/resolve.h"

/* The ids become one regular expression, whose size PCRE2 limits. */
#define MAX_IDS 500

struct id_kind {
    const char *field, *key;
    size_t digits;
};

static const struct id_kind span_ids = {"span_selector", ATTRIBUTE_SPAN_ID, SPAN_ID_DIGITS},
                            trace_ids = {"trace_id_selector", ATTRIBUTE_TRACE_ID, TRACE_ID_DIGITS};

static void append(struct arena *arena, byte_array *text, const char *more)
{
    byte_array_append(arena, text, more, strlen(more));
}

/* Appends a condition and a comma, unless there are no ids. Storage recognizes the two forms that this writes. */
static bool append_ids(struct arena *arena, byte_array *text, const struct id_kind *kind, struct string_list ids,
                       struct error *err)
{
    if (ids.count > MAX_IDS)
        return error_set(err, ERROR_LIMIT, "%s has more than %d ids", kind->field, MAX_IDS);
    for (size_t i = 0; i < ids.count; i++) {
        const char *id = ids.items[i];
        if (strlen(id) != kind->digits || strspn(id, HEX_DIGITS) != kind->digits)
            return error_set(err, ERROR_INPUT, "%s: \"%.64s\" is not an id of %zu hexadecimal digits", kind->field, id,
                             kind->digits);
        append(arena, text, i ? "|" : arena_printf(arena, "%s%s\"", kind->key, ids.count > 1 ? "=~" : "="));
        for (; *id; id++)
            array_add(arena, text, (uint8_t)tolower((unsigned char)*id));
    }
    if (ids.count)
        append(arena, text, "\",");
    return true;
}

/* The conditions on ids come first, where nothing in the request's own selector can change their meaning. */
static bool parse_selector(struct selection *selection, const struct criteria *criteria, struct arena *arena,
                           struct error *err)
{
    const char *own = criteria->selector + strspn(criteria->selector, " \t\n");
    byte_array text = {0};

    if (*own == '{')
        array_add(arena, &text, (uint8_t)*own++);
    if (!append_ids(arena, &text, &span_ids, criteria->span_ids, err) ||
        !append_ids(arena, &text, &trace_ids, criteria->trace_ids, err))
        return false;
    byte_array_append(arena, &text, own, strlen(own) + 1);
    if (!arena_check(arena, err))
        return false;
    selection->selector = querier_selector((const char *)text.items, err);
    return selection->selector;
}

const char *profile_id_of(uint64_t series_key, int64_t end_ms, struct arena *arena)
{
    const char *digits = arena_printf(arena, "%016" PRIx64 "%016" PRIx64, (uint64_t)end_ms, series_key);

    if (!*digits)
        return digits;
    return arena_printf(arena, "%.8s-%.4s-%.4s-%.4s-%s", digits, digits + 8, digits + 12, digits + 16, digits + 20);
}

static bool parse_profile_id(const char *id, uint64_t *series_key, uint64_t *end_ms)
{
    static const char form[] = "11111111-1111-1111-2222-222222222222"; /* Each digit belongs to one of two numbers. */

    *series_key = *end_ms = 0;
    for (size_t i = 0; form[i]; i++) {
        if (form[i] == '-' ? id[i] != '-' : !isxdigit((unsigned char)id[i]))
            return false;
        uint64_t *number = form[i] == '1' ? end_ms : series_key;
        if (form[i] != '-')
            *number = *number << 4 | strtoul((char[]){id[i], '\0'}, NULL, 16);
    }
    return !id[strlen(form)];
}

/* Narrows the selection to the window with this id. Clears `can_match` if the range has no such window. */
static bool choose_profile(struct selection *selection, struct string_list ids, bool *can_match, struct error *err)
{
    uint64_t end_ms;

    if (!ids.count)
        return true;
    if (ids.count > 1)
        return error_set(err, ERROR_LIMIT, "profile_id_selector can have only one id");
    if (!parse_profile_id(ids.items[0], &selection->series_key, &end_ms))
        return error_set(err, ERROR_INPUT, "profile_id_selector: \"%.64s\" is not a UUID; exemplars give the ids",
                         ids.items[0]);
    *can_match &= selection->series_key && end_ms > (uint64_t)selection->range.from_ms &&
                  end_ms <= (uint64_t)selection->range.to_ms;
    if (*can_match)
        selection->range = (struct time_range){(int64_t)end_ms - 1, (int64_t)end_ms};
    return true;
}

static bool choose_stacks(struct view_options *options, const struct criteria *criteria, struct arena *arena,
                          struct error *err)
{
    const Pyro__StackSelector *stacks = criteria->stacks;

    if (!stacks)
        return true;
    if (stacks->go_pgo && !criteria->gives_pprof)
        return error_set(err, ERROR_INPUT, "stack_trace_selector: go_pgo applies only to a pprof profile");
    if (stacks->go_pgo && stacks->n_call_site)
        return error_set(err, ERROR_INPUT, "stack_trace_selector: give call_site or go_pgo, but not both");

    const char **names = arena_array(arena, stacks->n_call_site, sizeof *names);
    if (!names)
        return arena_error(arena, err);
    for (size_t i = 0; i < stacks->n_call_site; i++)
        names[i] = stacks->call_site[i]->name;
    options->call_site = (struct string_list){names, stacks->n_call_site};
    return true;
}

/* A key that no series has as a label may be an attribute, so its condition must not rule out any series yet. */
static void defer_attributes(struct selector *selector, typed_series_array entries)
{
    for (size_t i = 0; selector_key(selector, i); i++) {
        bool is_label = false;
        for (size_t j = 0; j < entries.count && !is_label; j++) {
            struct series_labels labels;
            is_label = series_labels_open(&labels, &entries.items[j].origin) &&
                       *series_labels_get(&labels, selector_key(selector, i));
            series_labels_close(&labels);
        }
        selector_defer(selector, i, !is_label);
    }
}

/* Sets the selection's event, if any series with windows in `range` has this profile type. */
static bool find_event(struct selection *selection, struct dataset *dataset, const char *type_id,
                       struct time_range range, struct error *err)
{
    typed_series_array entries = {0};

    if (!typed_series_list(dataset, range, selection_service(selection), &entries, err))
        return false;
    defer_attributes(selection->selector, entries);
    for (size_t i = 0; i < entries.count; i++) {
        const struct typed_series *entry = &entries.items[i];
        if (strcmp(entry->type_id, type_id) != 0 || !selector_matches(selection->selector, &entry->origin))
            continue;
        selection->event = entry->event;
        selection->wants_time = !entry->is_of_counts;
        selection->use_counts |= entry->is_of_counts && !entry->counts_are_values;
    }
    return selector_check(selection->selector, err);
}

static bool resolve(struct choice *choice, struct dataset *dataset, struct error *err)
{
    struct selection *selection = &choice->selection;
    const char *type_id = choice->type.of[TYPE_ID];

    if (!find_event(selection, dataset, type_id, selection->range, err))
        return false;
    /* A gauge has a level even in a range in which no snapshot was taken. */
    if (!selection->event &&
        !find_event(selection, dataset, type_id, time_range_widened(selection->range, PRESENCE_MARGIN_MS), err))
        return false;
    if (!selection->event)
        return true;
    if (!resolve_selection(dataset, selection, &choice->scope, &choice->is_empty, err))
        return false;
    choice->is_empty |= choice->scope.kind == KIND_CUMULATIVE;
    return true;
}

bool choice_make(struct choice *choice, struct dataset *dataset, const struct criteria *criteria, struct error *err)
{
    struct selection *selection = &choice->selection;
    bool can_match = true;

    choice->is_empty = true;
    selection->range = criteria->range;
    selection->selects_samples = true;
    if (time_range_is_inverted(criteria->range))
        return error_set(err, ERROR_INPUT, "start is after end");
    if (!type_texts_parse(&choice->type, criteria->type_id, &dataset->arena, err) ||
        !parse_selector(selection, criteria, &dataset->arena, err) ||
        !choose_profile(selection, criteria->profile_ids, &can_match, err) ||
        !choose_stacks(&choice->options, criteria, &dataset->arena, err))
        return false;
    for (size_t i = 0; i < TYPE_TEXT_COUNT; i++)
        if (!selector_settle_key(selection->selector, type_labels[i], choice->type.of[i], &can_match, err))
            return false;
    return view_init(&choice->view, &choice->options, &dataset->answer_arena, err) &&
           (!can_match || resolve(choice, dataset, err));
}

bool choice_summarize(struct choice *choice, struct dataset *dataset, size_t max_nodes, struct summary *summary,
                      struct error *err)
{
    summary_init(summary, &choice->scope, &choice->view, (struct tree_shape){max_nodes});
    if (!dataset_read(dataset, &choice->scope, &summary->walk.consumer, err))
        return false;
    walk_finish(&summary->walk);
    return summary_finish(summary, err);
}

void choice_release(struct choice *choice)
{
    selector_free(choice->selection.selector);
}
