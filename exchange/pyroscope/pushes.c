#include "exchange/pyroscope/pushes.h"

#include "core/labels.h"
#include "core/scanner.h"
#include "core/text.h"
#include "decoders/format.h"

#define DEFAULT_SAMPLE_RATE 100
#define REQUEST_MAX_PROFILES 1000

/* Older clients say what their text counts in the end of its name, or in its units. */
static const struct {
    const char *suffix, *units, *event;
} folded_events[] = {
    {".cpu", "", EVENT_CPU},
    {".itimer", "", EVENT_CPU},
    {".wall", "", EVENT_WALL},
    {".inuse_space", "", EVENT_HEAP},
    {".inuse_objects", "", "inuse_objects"},
    {".block_duration", "", EVENT_BLOCK},
    {".block_count", "", "block_count"},
    {".mutex_duration", "lock_nanoseconds", EVENT_LOCK},
    {".mutex_count", "lock_samples", "lock_count"},
    {".alloc_space", "bytes", EVENT_ALLOC},
    {".alloc_objects", "objects", "alloc_objects"},
    {".goroutines", "goroutines", EVENT_GOROUTINE},
};

static const char *trimmed(struct bytes text, struct arena *arena)
{
    struct bytes line = bytes_of("");

    scan_line(&text, &line);
    return arena_printf(arena, "%.*s", (int)line.size, line.data);
}

static void take_folded_event(struct pushed_profile *pushed_profile, const char *units, struct arena *arena)
{
    const char *service = pushed_profile->origin.service;

    for (size_t i = 0; i < COUNT_OF(folded_events); i++) {
        if (text_ends_with(service, folded_events[i].suffix) && *service != '.') {
            pushed_profile->origin.service =
                arena_printf(arena, "%.*s", (int)(strlen(service) - strlen(folded_events[i].suffix)), service);
            pushed_profile->options.folded_event = folded_events[i].event;
            return;
        }
        if (units && *units && strcmp(units, folded_events[i].units) == 0)
            pushed_profile->options.folded_event = folded_events[i].event;
    }
}

/* "app{key=value,other=value}" */
static bool parse_name(struct push *push, const struct ingest_parameters *parameters, struct error *err)
{
    struct origin *origin = &push->pushed_profile.origin;
    struct bytes rest = bytes_of(parameters->name ? parameters->name : "");
    const char *service = trimmed(scan_until(&rest, '{'), push->arena);

    if (!labels_check_name(service, err))
        return false;
    origin->service = service;
    if (push->pushed_profile.is_folded)
        take_folded_event(&push->pushed_profile, parameters->units, push->arena);
    json_t *labels = json_object();
    bool ok = true;
    for (struct bytes pairs = scan_until(&rest, '}'); ok && pairs.size;) {
        struct bytes value = scan_until(&pairs, ','), name = scan_until(&value, '=');
        ok = push_ingest_take_label(origin, labels, trimmed(name, push->arena), trimmed(value, push->arena), err);
    }
    origin->labels = labels_format(push->arena, labels);
    json_decref(labels);
    return ok;
}

/* The number of digits gives the unit. What is no time counts as not given. */
static int64_t parse_time(const char *text)
{
    struct bytes digits = bytes_of(text ? text : "");
    size_t length = digits.size;
    int64_t number;
    struct error ignored;

    if (scan_literal(&digits, "now-"))
        return duration_parse(text + strlen("now-"), &number, &ignored) ? time_now_ms() - number : 0;
    if (!scan_decimal(&digits, &number) || !scan_end(&digits))
        return 0;
    return length >= 19   ? number / NS_PER_MS
           : length >= 16 ? number / 1000
           : length >= 13 ? number
                          : number * SECOND_MS;
}

/* Only this tells a block profile from a mutex profile, and a lifetime counter from a difference. */
static void apply_type_config(struct decode_options *options, struct bytes text)
{
    json_t *types = json_loadb((const char *)text.data, text.size, 0, NULL);

    for (void *at = json_object_iter(types); at; at = json_object_iter_next(types, at)) {
        const json_t *type = json_object_iter_value(at);
        options->contention_is_block |= strstr(labels_get(type, "display-name"), "block") != NULL;
        options->has_differences &= !json_is_true(json_object_get(type, "cumulative"));
    }
    json_decref(types);
}

bool pyroscope_ingest(struct push *push, const struct ingest_parameters *parameters, const struct byte_source *body,
                      struct bytes type_config, struct error *err)
{
    static const char *formats[] = {"folded", "collapsed", "lines", "pprof", "jfr"};
    const char *format = parameters->format && *parameters->format ? parameters->format : "folded";
    bool is_lines = strcmp(format, "lines") == 0;
    int64_t rate = DEFAULT_SAMPLE_RATE;

    if (parameters->sample_rate && !text_parse_integer(parameters->sample_rate, 1, NS_PER_MS * SECOND_MS, &rate, err))
        rate = DEFAULT_SAMPLE_RATE;
    push->pushed_profile = (struct pushed_profile){
        .source = body,
        .origin.instance = push->peer,
        .options = {.has_differences = true,
                    .folded_period_ns = NS_PER_MS * SECOND_MS / rate,
                    .folded_has_no_values = is_lines},
        .from_ms = parse_time(parameters->from),
        .until_ms = parse_time(parameters->until),
        .is_folded = is_lines || (strcmp(format, "pprof") != 0 && strcmp(format, "jfr") != 0 &&
                                  (!body->size || format_is_text(body))),
    };
    apply_type_config(&push->pushed_profile.options, type_config);
    bool has_name = parse_name(push, parameters, err);
    if (!arena_check(push->arena, err)) /* First, as text that found no memory is empty. */
        return false;
    if (!has_name)
        return error_wrap(err, "name");
    if (!string_list_has((struct string_list){formats, COUNT_OF(formats)}, format))
        return error_set(err, ERROR_INPUT, "format: it must be pprof, jfr, folded or lines");
    return push_ingest_store(push->push_ingest, &push->pushed_profile, err) && push_ingest_sync(push->push_ingest, err);
}

static bool read_labels(struct push *push, const Pyro__PushedSeries *series, struct error *err)
{
    struct pushed_profile *pushed_profile = &push->pushed_profile;
    json_t *labels = json_object();
    bool ok = true;

    *pushed_profile = (struct pushed_profile){.origin = {"unknown_service", push->peer}};
    for (size_t i = 0; ok && i < series->n_labels; i++) {
        const Pyro__Label *label = series->labels[i];
        pushed_profile->options.contention_is_block |=
            strcmp(label->name, "__name__") == 0 && strstr(label->value, "block");
        pushed_profile->options.has_differences |=
            strcmp(label->name, "__delta__") == 0 && strcmp(label->value, "false") == 0;
        ok = push_ingest_take_label(&pushed_profile->origin, labels, label->name, label->value, err);
    }
    pushed_profile->origin.labels = labels_format(push->arena, labels);
    json_decref(labels);
    return ok && arena_check(push->arena, err);
}

static bool store_profile(struct push *push, const Pyro__PushedSeries *series, ProtobufCBinaryData raw,
                          struct error *err)
{
    struct memory_source source = memory_source_of((struct bytes){raw.data, raw.len});

    if (!read_labels(push, series, err))
        return false;
    push->pushed_profile.source = &source.source;
    bool ok = push_ingest_store(push->push_ingest, &push->pushed_profile, err);
    push->pushed_profile.source = NULL;
    return ok;
}

bool push_series(struct push *push, const Pyro__PushRequest *request, struct error *err)
{
    struct pushed_profile refused = {0};
    struct error failure;
    size_t count = 0;

    for (size_t i = 0; i < request->n_series; i++)
        count += request->series[i]->n_samples;
    if (count > REQUEST_MAX_PROFILES)
        return error_set(err, ERROR_LIMIT, "it has more profiles than the limit of %d", REQUEST_MAX_PROFILES);
    for (size_t i = 0; i < request->n_series; i++) {
        for (size_t j = 0; j < request->series[i]->n_samples; j++) {
            if (store_profile(push, request->series[i], request->series[i]->samples[j]->raw_profile, &failure))
                continue;
            *err = failure;
            refused = push->pushed_profile;
            if (!error_is_about_input(&failure)) /* The sender will try all of it again. */
                return false;
        }
    }
    push->pushed_profile = refused;
    return !refused.origin.service && push_ingest_sync(push->push_ingest, err);
}
