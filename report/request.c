/* report/request.c: parses the shared options in steps: the selection, the base, the view, the shape of a tree and
 * the output. Each error names the option that caused it. */
#include "report/request.h"

#include "core/text.h"

/* Sets `index` to the position of `word` among `choices`. If `word` is NULL, `index` keeps its default. */
static bool choose(const char *option, const char *word, const char *const *choices, size_t count, size_t *index,
                   struct error *err)
{
    char known[128] = "";

    if (!word)
        return true;
    for (size_t i = 0; i < count; i++) {
        if (strcmp(word, choices[i]) == 0) {
            *index = i;
            return true;
        }
        text_join(known, sizeof known, ", ", choices[i]);
    }
    return error_set(err, ERROR_USAGE, "%s: \"%s\" is not one of %s", option, word, known);
}

static bool parse_selector(const char *option, const char *text, struct selector **selector, struct error *err)
{
    *selector = text ? selector_parse(text, err) : NULL;
    return !text || *selector || option_error(option, err);
}

static bool parse_range(struct report_request *request, const char *from, const char *to, int64_t now_ms,
                        struct time_range *range, bool is_base, struct error *err)
{
    bool uses_local_zone = false;
    bool ok = time_parse_range(from, to, now_ms, range, &uses_local_zone, err);

    request->uses_local_zone |= uses_local_zone;
    if (ok)
        return true;
    if (!to)
        return option_error(is_base ? "--base-from" : "--from", err);
    if (!from)
        return option_error(is_base ? "--base-to" : "--to", err);
    return option_error(is_base ? "--base-from and --base-to" : "--from and --to", err);
}

/* Events that the table does not have are checked once their data is known. */
static bool check_event_list(const char *list, struct arena *arena, struct error *err)
{
    struct string_list names = event_list_split(list, arena);
    const struct event_type *first = event_list_first_type(list);

    if (names.count > EVENT_LIST_MAX_COUNT)
        return error_set(err, ERROR_USAGE, "--event: give at most %d events", EVENT_LIST_MAX_COUNT);
    for (size_t i = 0; i < names.count; i++) {
        const struct event_type *type = event_type_find(names.items[i]);
        if (type && (type->kind != first->kind || strcmp(type->unit, first->unit) != 0))
            return error_set(err, ERROR_USAGE, "--event: %s is a %s in %s and %s a %s in %s, which cannot be added up",
                             first->name, kind_names[first->kind], first->unit, type->name, kind_names[type->kind],
                             type->unit);
    }
    return arena_check(arena, err);
}

static bool parse_selection(struct report_request *request, int64_t now_ms, struct error *err)
{
    const struct report_options *options = request->options;
    struct selection *selection = &request->selection;
    int64_t last_ms;

    selection->event = options->event;
    selection->service = options->service;
    selection->selects_samples = true;
    selection->wants_time = options->unit && strcmp(unit_stored(options->unit), UNIT_NS) == 0;
    if (options->event && !check_event_list(options->event, &request->arena, err))
        return false;
    if (!parse_selector("--select", options->select, &selection->selector, err))
        return false;
    if (!options->last)
        return parse_range(request, options->from, options->to, now_ms, &selection->range, false, err);
    if (options->from || options->to)
        return error_set(err, ERROR_USAGE, "--last cannot go with --from or --to");
    if (!duration_parse(options->last, &last_ms, err))
        return option_error("--last", err);
    selection->range = (struct time_range){now_ms - last_ms, now_ms};
    return true;
}

static bool parse_base_shift(struct report_request *request, int64_t now_ms, struct error *err)
{
    struct time_range range = request->selection.range;
    int64_t shift_ms;

    if (request->options->base_from || request->options->base_to)
        return error_set(err, ERROR_USAGE, "--base-shift cannot go with --base-from or --base-to");
    if (!duration_parse(request->options->base_shift, &shift_ms, err))
        return option_error("--base-shift", err);
    if (range.from_ms == TIME_MIN_MS)
        return error_set(err, ERROR_USAGE, "--base-shift needs a range to shift; give --from or --last");
    request->base.range = (struct time_range){range.from_ms - shift_ms, MIN(range.to_ms, now_ms) - shift_ms};
    return true;
}

/* The base equals the selection, except where its own options differ. It gets a selector of its own to free. */
static bool parse_base(struct report_request *request, int64_t now_ms, struct error *err)
{
    const struct report_options *options = request->options;
    struct selection *base = &request->base;

    *base = request->selection;
    base->service = options->base_service ? options->base_service : options->service;
    if (!parse_selector("--base-select", options->base_select ? options->base_select : options->select, &base->selector,
                        err))
        return false;
    if (options->base_shift)
        return parse_base_shift(request, now_ms, err);
    if (!options->base_from && !options->base_to)
        return true;
    if (!parse_range(request, options->base_from, options->base_to, now_ms, &base->range, true, err))
        return false;
    if (!options->base_to && request->selection.range.from_ms > base->range.from_ms)
        base->range.to_ms = request->selection.range.from_ms;
    return true;
}

bool report_request_settle_base(struct report_request *request)
{
    struct time_range range = request->selection.range;

    if (report_options_name_base(request->options))
        return true;
    if (range.from_ms == TIME_MIN_MS)
        return false;
    int64_t length_ms = MAX(MIN(range.to_ms, time_now_ms()) - range.from_ms, 0);
    request->base.range = (struct time_range){range.from_ms - length_ms, range.from_ms};
    return true;
}

static bool parse_regex(const char *option, const char *pattern, struct regex **regex, struct error *err)
{
    *regex = pattern ? regex_compile(pattern, REGEX_ANYWHERE, err) : NULL;
    return !pattern || *regex || option_error(option, err);
}

/* The keys have commas between them, and perhaps spaces around those. */
static bool parse_group_keys(struct report_request *request, struct error *err)
{
    struct grouping_options *groups = &request->view.groups;

    for (const char *key = request->options->group_by, *end; key; key = *end ? end + 1 : NULL) {
        key += strspn(key, " ");
        end = strchrnul(key, ',');
        int length = (int)(end - key);
        while (length && key[length - 1] == ' ')
            length--;
        if (!length || groups->key_count == GROUP_MAX_KEYS)
            return error_set(err, ERROR_USAGE, "--group-by: give from 1 to %d keys, with commas between them",
                             GROUP_MAX_KEYS);
        key = arena_printf(&request->arena, "%.*s", length, key);
        if (string_list_has((struct string_list){groups->keys, groups->key_count}, key))
            return error_set(err, ERROR_USAGE, "--group-by: \"%.64s\" is given twice", key);
        groups->keys[groups->key_count++] = key;
    }
    return arena_check(&request->arena, err);
}

/* An expression for functions, such as "main", must not begin to match the names of threads that are not shown. */
static bool names_thread_frame(const char *pattern)
{
    return pattern && (strstr(pattern, "[thread") || bytes_start_with(bytes_of(pattern), "thread "));
}

static bool parse_shape(struct report_request *request, struct error *err)
{
    const struct report_options *options = request->options;
    int64_t max_nodes = 0;

    if (options->max_nodes && !text_parse_integer(options->max_nodes, 0, INT32_MAX / 8, &max_nodes, err))
        return option_error("--max-nodes", err);
    request->shape = (struct tree_shape){(size_t)max_nodes, options->inverted, options->path};
    return true;
}

static bool parse_view(struct report_request *request, struct error *err)
{
    static const char *const details[] = {"function", "line", "address"};
    const struct report_options *options = request->options;
    struct view_options *view = &request->view;
    size_t detail = DETAIL_FUNCTION;
    bool ok = choose("--by", options->by, details, COUNT_OF(details), &detail, err);

    *view = (struct view_options){
        .detail = (enum detail)detail,
        .short_names = options->short_names,
        .thread_roots = options->threads,
        .matches_threads = names_thread_frame(options->focus) || names_thread_frame(options->ignore),
        .skips_runtime = options->skip_runtime,
        .skips_idle = options->skip_idle,
        .function = options->function,
    };
    return ok && parse_group_keys(request, err) && parse_regex("--focus", options->focus, &view->focus, err) &&
           parse_regex("--ignore", options->ignore, &view->ignore, err) &&
           parse_regex("--hide", options->hide, &view->hide, err);
}

static bool parse_output(struct report_request *request, const enum output_format *formats, struct error *err)
{
    static const char *const sorts[] = {"self", "cum"};
    const struct report_options *options = request->options;
    const char *names[OUTPUT_FORMAT_COUNT];
    size_t count = 0, format = 0, sort = 0;

    for (; formats[count] != END_OF_FORMATS; count++)
        names[count] = output_formats[formats[count]].name;
    if (!choose("--format", options->format, names, count, &format, err) ||
        !choose("--sort", options->sort, sorts, COUNT_OF(sorts), &sort, err))
        return false;

    int64_t limit = formats[format] == AS_TEXT ? DEFAULT_TEXT_ROWS : 0;
    if (options->limit && !text_parse_integer(options->limit, 0, INT32_MAX, &limit, err))
        return option_error("--limit", err);
    request->output = (struct output){
        .format = formats[format],
        .unit = options->unit ? options->unit : "auto",
        .mean = options->mean,
        .by_cumulative = strcmp(sorts[sort], "cum") == 0,
        .limit = (size_t)limit,
        .has_default_limit = !options->limit,
    };
    return strcmp(request->output.unit, "auto") == 0 || unit_find(request->output.unit) ||
           error_set(err, ERROR_USAGE, "--unit: \"%s\" is not auto, ns, us, ms, s, hours, B, kB, MB, GB or TB",
                     options->unit);
}

bool report_request_parse(struct report_request *request, const struct report_options *options,
                          const enum output_format *formats, struct error *err)
{
    int64_t now_ms = time_now_ms();

    *request = (struct report_request){.options = options};
    return parse_selection(request, now_ms, err) && parse_base(request, now_ms, err) && parse_view(request, err) &&
           parse_shape(request, err) && parse_output(request, formats, err);
}

void report_request_release(struct report_request *request)
{
    selector_free(request->selection.selector);
    selector_free(request->base.selector);
    regex_free(request->view.focus);
    regex_free(request->view.ignore);
    regex_free(request->view.hide);
    arena_release(&request->arena);
}
