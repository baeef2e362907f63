#include "report/request.h"

#include <stdlib.h>

#include "core/text.h"

#define TEXT_ROWS 30

/* Leaves `index` alone if there is no `word`. */
static bool choose(const char *option, const char *word, const char *const *choices, size_t count, size_t *index,
                   struct error *err)
{
    char known[128] = "";

    for (size_t i = 0; word && i < count; i++) {
        *index = i;
        if (strcmp(word, choices[i]) == 0)
            return true;
        text_join(known, sizeof known, ", ", choices[i]);
    }
    return !word || error_set(err, ERROR_USAGE, "%s: \"%s\" is not one of %s", option, word, known);
}

static bool parse_selector(const char *option, const char *text, struct selector **selector, struct error *err)
{
    *selector = text ? selector_parse(text, err) : NULL;
    return !text || *selector || option_error(option, err);
}

static bool parse_range(struct report_request *query, const char *from, const char *to, int64_t now_ms,
                        struct time_range *range, bool is_base, struct error *err)
{
    static const char *const names[2][3] = {{"--from", "--to", "--from and --to"},
                                            {"--base-from", "--base-to", "--base-from and --base-to"}};
    bool uses_local_zone = false;
    bool ok = time_parse_range(from, to, now_ms, range, &uses_local_zone, err);

    query->uses_local_zone |= uses_local_zone;
    return ok || option_error(names[is_base][!to ? 0 : !from ? 1 : 2], err);
}

static bool parse_selection(struct report_request *query, int64_t now_ms, struct error *err)
{
    const struct report_options *options = query->options;
    struct selection *selection = &query->selection;
    int64_t last_ms;

    selection->event = options->event;
    selection->service = options->service;
    selection->wants_time = options->unit && strcmp(unit_stored(options->unit), UNIT_NS) == 0;
    if (!parse_selector("--select", options->select, &selection->selector, err))
        return false;
    if (!options->last)
        return parse_range(query, options->from, options->to, now_ms, &selection->range, false, err);
    if (options->from || options->to)
        return error_set(err, ERROR_USAGE, "--last cannot go with --from or --to");
    if (!duration_parse(options->last, &last_ms, err))
        return option_error("--last", err);
    selection->range = (struct time_range){now_ms - last_ms, now_ms};
    return true;
}

/* The base is the selection, but for what its own options say. */
static bool parse_base(struct report_request *query, int64_t now_ms, struct error *err)
{
    const struct report_options *options = query->options;
    struct selection *base = &query->base;

    *base = query->selection;
    base->service = options->base_service ? options->base_service : options->service;
    query->has_base = options->base_from || options->base_to || options->base_select || options->base_service;
    if (!parse_selector("--base-select", options->base_select ? options->base_select : options->select, &base->selector,
                        err))
        return false;
    if (!options->base_from && !options->base_to)
        return true;
    if (!parse_range(query, options->base_from, options->base_to, now_ms, &base->range, true, err))
        return false;
    if (!options->base_to && query->selection.range.from_ms > base->range.from_ms)
        base->range.to_ms = query->selection.range.from_ms;
    return true;
}

bool report_request_assume_base(struct report_request *query)
{
    struct time_range range = query->selection.range;

    if (range.from_ms == TIME_MIN_MS)
        return false;
    query->base.range =
        (struct time_range){range.from_ms - MAX(MIN(range.to_ms, time_now_ms()) - range.from_ms, 0), range.from_ms};
    return true;
}

static bool parse_regex(const char *option, const char *pattern, struct regex **regex, struct error *err)
{
    *regex = pattern ? regex_compile(pattern, REGEX_ANYWHERE, err) : NULL;
    return !pattern || *regex || option_error(option, err);
}

static bool parse_view(struct report_request *query, struct error *err)
{
    static const char *const details[] = {"function", "line", "address"};
    const struct report_options *options = query->options;
    struct view_options *view = &query->view;
    size_t detail = DETAIL_FUNCTION;
    bool ok = choose("--by", options->by, details, COUNT_OF(details), &detail, err);

    *view = (struct view_options){.detail = (enum detail)detail, .short_names = options->short_names};
    return ok && parse_regex("--focus", options->focus, &view->focus, err) &&
           parse_regex("--ignore", options->ignore, &view->ignore, err) &&
           parse_regex("--hide", options->hide, &view->hide, err);
}

static bool parse_output(struct report_request *query, const enum output_format *formats, struct error *err)
{
    static const char *const sorts[] = {"self", "cum"};
    const struct report_options *options = query->options;
    const char *names[OUTPUT_FORMAT_COUNT];
    size_t count = 0, format = 0, sort = 0;

    for (; formats[count] != OUTPUT_FORMAT_COUNT; count++)
        names[count] = output_format_names[formats[count]];
    if (!choose("--format", options->format, names, count, &format, err) ||
        !choose("--sort", options->sort, sorts, COUNT_OF(sorts), &sort, err))
        return false;

    int64_t limit = formats[format] == AS_TEXT ? TEXT_ROWS : 0;
    if (options->limit && !text_parse_integer(options->limit, 0, INT32_MAX, &limit, err))
        return option_error("--limit", err);
    query->output = (struct output){NULL,          formats[format], options->unit ? options->unit : "auto",
                                    options->mean, sort == 1,       (size_t)limit};
    return strcmp(query->output.unit, "auto") == 0 || unit_find(query->output.unit) ||
           error_set(err, ERROR_USAGE, "--unit: \"%s\" is not auto, ns, us, ms, s, hours, B, kB, MB, GB or TB",
                     options->unit);
}

static bool parse_fraction(const char *option, const char *text, double *fraction, struct error *err)
{
    char *end = NULL;

    if (text)
        *fraction = strtod(text, &end);
    return !text || (!*end && *fraction >= 0 && *fraction <= 1) ||
           error_set(err, ERROR_USAGE, "%s: \"%s\" is not a number from 0 to 1", option, text);
}

bool report_request_parse(struct report_request *query, const struct report_options *options,
                          const enum output_format *formats, struct error *err)
{
    int64_t now_ms = time_now_ms();

    *query = (struct report_request){.options = options, .fractions = {0.005, 0.001}};
    if (options->step && !(duration_parse(options->step, &query->step_ms, err) &&
                           (query->step_ms > 0 || error_set(err, ERROR_USAGE, "it must be more than 0"))))
        return option_error("--step", err);
    return parse_selection(query, now_ms, err) && parse_base(query, now_ms, err) && parse_view(query, err) &&
           parse_output(query, formats, err) &&
           parse_fraction("--node-fraction", options->node_fraction, &query->fractions.node, err) &&
           parse_fraction("--edge-fraction", options->edge_fraction, &query->fractions.edge, err);
}

void report_request_release(struct report_request *query)
{
    selector_free(query->selection.selector);
    selector_free(query->base.selector);
    regex_free(query->view.focus);
    regex_free(query->view.ignore);
    regex_free(query->view.hide);
}
