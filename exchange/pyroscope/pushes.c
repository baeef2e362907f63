/* exchange/pyroscope/pushes.c: both protocols come down to the same steps. They turn what the sender says, in
 * parameters or in labels, into a struct pushed_profile, and hand it to the receiver with the profile's bytes. The
 * bytes themselves are decoded by ingest(), like those of any other input. */
#include "exchange/pyroscope/pushes.h"

#include <inttypes.h>

#include "core/labels.h"
#include "core/scanner.h"
#include "core/text.h"
#include "decoders/format.h"
#include "exchange/pyroscope/java_labels.h"
#include "exchange/pyroscope/sent_labels.h"

#define DEFAULT_SAMPLE_RATE 100 /* Folded text has this many samples a second, unless the sender says otherwise. */
#define REQUEST_MAX_PROFILES 1000
#define AVERAGE "average" /* Pyroscope marks a gauge with this aggregation. */

/* Adds the labels that a forwarding Stackwell has packed into one value. Any other value is an ordinary label. */
static bool add_more_labels(json_t *labels, const char *packed, struct error *err)
{
    json_t *more = labels_parse(packed);
    bool is_packed = json_object_size(more) > 0, ok = true;

    for (void *at = json_object_iter(more); at; at = json_object_iter_next(more, at))
        is_packed &= json_is_string(json_object_iter_value(at));
    for (void *at = json_object_iter(more); at && is_packed && ok; at = json_object_iter_next(more, at))
        ok = labels_add(labels, json_object_iter_key(at), json_string_value(json_object_iter_value(at)), err);
    json_decref(more);
    return is_packed ? ok : labels_add(labels, MORE_LABELS, packed, err);
}

/* Applies Pyroscope's conventions to one of a sender's labels. Three labels name the service, the instance and the
 * session, and `profile` borrows their values. Empty labels and Pyroscope's internal ones are dropped. The others go to
 * `labels`. */
static bool add_label(struct pushed_profile *profile, json_t *labels, const char *name, const char *value,
                      struct error *err)
{
    struct origin *origin = &profile->origin;

    if (*value && strcmp(name, "__session_id__") == 0)
        profile->session = value;
    if (!*value)
        return true;
    if (bytes_start_with(bytes_of(name), "__")) {
        push_describe(profile, name, value);
        return true;
    }
    if (strcmp(name, "service_name") == 0) {
        origin->service = value;
        return labels_check_name(value, err);
    }
    if (strcmp(name, "instance") == 0) {
        origin->instance = value;
        return labels_check_name(value, err);
    }
    if (strcmp(name, "service") == 0) /* That name is reserved, so the label is renamed as Prometheus would. */
        name = "exported_service";
    json_object_del(labels, name); /* If a label is repeated, the last one counts. */
    return strcmp(name, MORE_LABELS) == 0 ? add_more_labels(labels, value, err) : labels_add(labels, name, value, err);
}

/* The protocol of /ingest. */

/* Older clients say what their folded text measures by a suffix of the name, or else by the parameters `units` and
 * `aggregationType`. The first row that matches counts. */
static const struct folded_event {
    const char *suffix, *units;
    bool is_averaged;
    const char *event, *unit; /* The unit is NULL if it is the event's usual one. */
} folded_events[] = {
    {".cpu", NULL, false, EVENT_CPU},
    {".itimer", NULL, false, EVENT_CPU},
    {".wall", NULL, false, EVENT_WALL},
    {NULL, "nanoseconds", false, EVENT_CPU, UNIT_NS},
    {".inuse_space", "bytes", true, EVENT_HEAP},
    {".inuse_objects", "objects", true, "inuse_objects"},
    {".block_duration", NULL, false, EVENT_BLOCK},
    {".block_count", NULL, false, "block_count"},
    {".mutex_duration", "lock_nanoseconds", false, EVENT_LOCK},
    {".mutex_count", "lock_samples", false, "lock_count"},
    {".alloc_space", "bytes", false, EVENT_ALLOC},
    {".alloc_objects", "objects", false, "alloc_objects"},
    {".goroutines", "goroutines", false, EVENT_GOROUTINE},
    {NULL, "goroutines", true, EVENT_GOROUTINE},
};

/* Copies the first line of `text` to the arena, without the white space around it. */
static const char *trimmed(struct bytes text, struct arena *arena)
{
    struct bytes line = bytes_of("");

    scan_line(&text, &line);
    return arena_printf(arena, "%.*s", (int)line.size, line.data);
}

/* A suffix overrides the parameters, and is removed from the name of the service. Returns NULL if no row matches. */
static const struct folded_event *find_folded_event(struct pushed_profile *profile, const char *units,
                                                    struct arena *arena)
{
    const struct folded_event *end = folded_events + COUNT_OF(folded_events);
    const char *service = profile->origin.service;

    for (const struct folded_event *row = folded_events; row < end; row++) {
        if (row->suffix && text_ends_with(service, row->suffix) && *service != '.') {
            profile->origin.service =
                arena_printf(arena, "%.*s", (int)(strlen(service) - strlen(row->suffix)), service);
            return row;
        }
    }
    for (const struct folded_event *row = folded_events; units && row < end; row++)
        if (row->units && strcmp(units, row->units) == 0 && row->is_averaged == profile->claims.is_averaged)
            return row;
    return NULL;
}

static void choose_folded_event(struct pushed_profile *profile, const char *units, struct arena *arena)
{
    const struct folded_event *row = find_folded_event(profile, units, arena);
    struct decode_options *options = &profile->options;
    /* CPU time is never averaged, so that is a level of something that the sender has not named. */
    const char *otherwise = profile->claims.is_averaged ? "level" : EVENT_CPU;

    options->folded_event = row ? row->event : otherwise;
    options->folded_unit = row ? row->unit : NULL;
    if (!event_is_sampled_time(options->folded_event))
        options->folded_period_ns = 0;
}

/* Sets the profile's origin from the parameter `name`, which looks like "app{key=value,other=value}". */
static bool parse_name(struct push *push, const struct ingest_parameters *parameters, struct error *err)
{
    struct origin *origin = &push->profile.origin;
    struct bytes rest = bytes_of(parameters->name ? parameters->name : "");
    const char *service = trimmed(scan_until(&rest, '{'), push->arena);

    if (!labels_check_name(service, err))
        return false;
    origin->service = service;
    push_describe(&push->profile, "name", service); /* A suffix or a label may yet change the service. */
    if (push->profile.format == FORMAT_FOLDED)
        choose_folded_event(&push->profile, parameters->units, push->arena);
    json_t *labels = json_object();
    bool ok = true;
    for (struct bytes pairs = scan_until(&rest, '}'); ok && pairs.size;) {
        struct bytes value = scan_until(&pairs, ',');
        struct bytes name = scan_until(&value, '='); /* This takes the name off the front of `value`. */
        ok = add_label(&push->profile, labels, trimmed(name, push->arena), trimmed(value, push->arena), err);
    }
    origin->labels = labels_format(push->arena, labels);
    json_decref(labels);
    return ok;
}

static bool is_relative_time(const char *text)
{
    return text && bytes_start_with(bytes_of(text), "now-");
}

/* Reads "now-DURATION", or a Unix time in seconds, milliseconds, microseconds or nanoseconds, which the number of
 * digits tells apart. Returns milliseconds, or 0, which means "not given", if the text is NULL or anything else. */
static int64_t parse_time(const char *text)
{
    struct bytes digits = bytes_of(text ? text : "");
    size_t length = digits.size;
    int64_t number;
    struct error ignored;

    if (is_relative_time(text))
        return duration_parse(text + strlen("now-"), &number, &ignored) ? time_now_ms() - number : 0;
    if (!scan_decimal(&digits, &number) || !scan_end(&digits))
        return 0;
    if (length >= 19)
        return number / NS_PER_MS;
    if (length >= 16)
        return number / 1000;
    return length >= 13 ? number : number * SECOND_MS;
}

/* Only the sender's description of its sample types tells a block profile from a mutex profile, a lifetime counter from
 * a delta, and an unknown level from an amount. A description that is not valid JSON is ignored. */
static void apply_type_config(struct pushed_profile *profile, struct bytes text, struct arena *arena)
{
    json_t *types = json_loadb((const char *)text.data, text.size, 0, NULL);
    ARRAY(const char *) averaged = {0};

    for (void *at = json_object_iter(types); at; at = json_object_iter_next(types, at)) {
        const json_t *type = json_object_iter_value(at);
        if (strstr(labels_get(type, "display-name"), "block"))
            profile->options.contention_is_block = true;
        if (json_is_true(json_object_get(type, "cumulative")))
            profile->claims.counters = COUNTERS_UNSTATED;
        if (strcmp(labels_get(type, "aggregation"), AVERAGE) == 0)
            array_add(arena, &averaged, arena_printf(arena, "%s", json_object_iter_key(at)));
    }
    profile->claims.averaged_types = (struct string_list){averaged.items, averaged.count};
    json_decref(types);
}

/* The format "folded" is also the default, so a body that is not text is left for ingest() to recognize. */
static bool is_folded_text(const char *format, const struct byte_source *body)
{
    if (strcmp(format, "lines") == 0)
        return true;
    if (strcmp(format, "pprof") == 0 || strcmp(format, "jfr") == 0)
        return false;
    return !body->size || format_is_text(body);
}

bool pyroscope_ingest(struct push *push, const struct ingest_parameters *parameters, const struct byte_source *body,
                      struct bytes type_config, struct error *err)
{
    static const char *formats[] = {"folded", "collapsed", "lines", "pprof", "jfr"};
    const char *format = parameters->format && *parameters->format ? parameters->format : "folded";
    int64_t rate = DEFAULT_SAMPLE_RATE;

    if (parameters->sample_rate && !text_parse_integer(parameters->sample_rate, 1, NS_PER_MS * SECOND_MS, &rate, err))
        rate = DEFAULT_SAMPLE_RATE;
    push->profile = (struct pushed_profile){
        .source = body,
        .origin.instance = push->peer,
        .options = {.folded_period_ns = NS_PER_MS * SECOND_MS / rate,
                    .folded_has_no_values = strcmp(format, "lines") == 0,
                    .contexts = parameters->contexts},
        .claims = {COUNTERS_DELTAS, parameters->aggregation && strcmp(parameters->aggregation, AVERAGE) == 0},
        .from_ms = parse_time(parameters->from),
        .until_ms = parse_time(parameters->until),
        .has_relative_time = is_relative_time(parameters->from) || is_relative_time(parameters->until),
        .format = is_folded_text(format, body) ? FORMAT_FOLDED : FORMAT_UNKNOWN,
    };
    if (push->profile.format == FORMAT_FOLDED) { /* These decide what the text means. */
        push_describe(&push->profile, "format", strcmp(format, "lines") == 0 ? format : NULL);
        push_describe(&push->profile, "sampleRate", arena_printf(push->arena, "%" PRId64, rate));
        push_describe(&push->profile, "units", parameters->units);
        push_describe(&push->profile, "aggregationType", push->profile.claims.is_averaged ? AVERAGE : NULL);
    }
    apply_type_config(&push->profile, type_config, push->arena);
    bool has_name = parse_name(push, parameters, err);
    if (!arena_check(push->arena, err)) /* This comes first, as a name that could not be copied looks empty. */
        return false;
    if (!has_name)
        return error_wrap(err, "name");
    if (!string_list_has((struct string_list){formats, COUNT_OF(formats)}, format))
        return error_set(err, ERROR_INPUT, "format: it must be pprof, jfr, folded or lines");
    return push_store(push, err) && push_sync(push, err);
}

enum {
    PARAMETER_NAME,
    PARAMETER_FROM,
    PARAMETER_UNTIL,
    PARAMETER_FORMAT,
    PARAMETER_SAMPLE_RATE,
    PARAMETER_UNITS,
    PARAMETER_AGGREGATION
};

static bool decode_ingest(struct push_request *request, struct error *err)
{
    const struct request_body *body = &request->body;
    struct arena *arena = request->push.arena;
    struct ingest_parameters parameters = {
        .name = request->parameters[PARAMETER_NAME],
        .from = request->parameters[PARAMETER_FROM],
        .until = request->parameters[PARAMETER_UNTIL],
        .format = request->parameters[PARAMETER_FORMAT],
        .sample_rate = request->parameters[PARAMETER_SAMPLE_RATE],
        .units = request->parameters[PARAMETER_UNITS],
        .aggregation = request->parameters[PARAMETER_AGGREGATION],
    };
    struct bytes type_config, decompressed = {0};

    request->reply_type = "text/plain";
    if (!source_read_all(&body->metadata.source, FORM_METADATA_MAX_BYTES, arena, &type_config, err))
        return false;
    if (body->labels.source.size && !(parameters.contexts = java_labels_read(&body->labels.source, arena, err)))
        return error_wrap(err, "labels");
    /* A body without a Content-Encoding is read from its spool, so a large recording is never in memory as a whole. */
    if (body->is_gzipped && !request_body_read(body, arena->limit_bytes, arena, &decompressed, err))
        return false;
    struct memory_source in_memory = memory_source_of(decompressed);
    const struct byte_source *source = decompressed.data ? &in_memory.source : &body->content.source;
    return pyroscope_ingest(&request->push, &parameters, source, type_config, err);
}

static const char *guess_ingest_service(struct push_request *request)
{
    const char *name = request->parameters[PARAMETER_NAME];

    return name ? arena_printf(request->push.arena, "%.*s", (int)strcspn(name, "{"), name) : NULL;
}

static const struct form_layout ingest_form = {
    .content_names = {"profile", "jfr"},
    .metadata_name = "sample_type_config",
    .labels_name = "labels",
    .refused_name = "prev_profile",
    .refusal = "prev_profile is not supported; use a later SDK, which sends differences instead",
};

const struct push_protocol pyroscope_ingest_protocol = {
    .decode = decode_ingest,
    .parameter_names = {[PARAMETER_NAME] = "name",
                        [PARAMETER_FROM] = "from",
                        [PARAMETER_UNTIL] = "until",
                        [PARAMETER_FORMAT] = "format",
                        [PARAMETER_SAMPLE_RATE] = "sampleRate",
                        [PARAMETER_UNITS] = "units",
                        [PARAMETER_AGGREGATION] = "aggregationType"},
    .form = &ingest_form,
    .guess_service = guess_ingest_service,
};

/* The protocol of the Push call. */

/* Starts `push->profile` afresh from the labels of a series. */
static bool read_labels(struct push *push, const Pyro__PushedSeries *series, struct error *err)
{
    struct pushed_profile *profile = &push->profile;
    json_t *labels = json_object();
    bool ok = true;

    *profile = (struct pushed_profile){.origin = {UNKNOWN_SERVICE, push->peer}, .claims = {COUNTERS_DELTAS}};
    for (size_t i = 0; ok && i < series->n_labels; i++) {
        const Pyro__Label *label = series->labels[i];
        if (strcmp(label->name, "__name__") == 0 && strstr(label->value, "block"))
            profile->options.contention_is_block = true;
        /* This label says whether the server still has to compute differences. Only an agent that scrapes adds it. */
        if (strcmp(label->name, "__delta__") == 0 && strcmp(label->value, "false") == 0)
            profile->claims.counters = COUNTERS_SUBTRACTED;
        if (strcmp(label->name, "__delta__") == 0 && strcmp(label->value, "true") == 0)
            profile->claims.counters = COUNTERS_UNSTATED;
        ok = add_label(profile, labels, label->name, label->value, err);
    }
    profile->origin.labels = labels_format(push->arena, labels);
    json_decref(labels);
    return ok && arena_check(push->arena, err);
}

static bool store_profile(struct push *push, const Pyro__PushedSeries *series, const Pyro__PushedProfile *pushed,
                          struct error *err)
{
    struct memory_source source = memory_source_of((struct bytes){pushed->raw_profile.data, pushed->raw_profile.len});

    if (!read_labels(push, series, err))
        return false;
    push->profile.source = &source.source;
    push->profile.id = pushed->id && *pushed->id ? pushed->id : NULL;
    bool ok = push_store(push, err);
    push->profile.source = NULL;
    return ok;
}

bool pyroscope_push(struct push *push, const Pyro__PushRequest *request, struct error *err)
{
    struct pushed_profile refused = {0}; /* This is the last one that failed. Such a profile always has a service. */
    struct error failure;
    size_t count = 0;

    for (size_t i = 0; i < request->n_series; i++)
        count += request->series[i]->n_samples;
    if (count > REQUEST_MAX_PROFILES)
        return error_set(err, ERROR_LIMIT, "it has more profiles than the limit of %d", REQUEST_MAX_PROFILES);
    for (size_t i = 0; i < request->n_series; i++) {
        for (size_t j = 0; j < request->series[i]->n_samples; j++) {
            if (store_profile(push, request->series[i], request->series[i]->samples[j], &failure))
                continue;
            *err = failure;
            refused = push->profile;
            if (!error_is_about_input(&failure)) /* The sender will try all of it again. */
                return false;
        }
    }
    push->profile = refused;
    return !refused.origin.service && push_sync(push, err);
}

static bool decode_push(struct push_request *request, struct error *err)
{
    enum encoding encoding = encoding_of(request->content_type);
    struct arena *arena = request->push.arena;
    struct bytes body;

    request->reply_type = encoding_content_type(encoding);
    request->reply = bytes_of(encoding == ENCODING_JSON ? "{}" : ""); /* The reply is a message with no fields. */
    if (!request_body_read(&request->body, request->body.rules.max_bytes, arena, &body, err))
        return false;
    const Pyro__PushRequest *message = message_decode(&pyro__push_request__descriptor, body, encoding, arena, err);
    return message && pyroscope_push(&request->push, message, err);
}

const struct push_protocol pyroscope_push_protocol = {
    .decode = decode_push,
    .check_content_type = encoding_check_content_type,
};
