/* exchange/pyroscope/exporter.c: writes each slice of a bundle as a pprof profile, in a series of its own with
 * Pyroscope's labels. A comment in the profile carries what pprof cannot express, and identifies the slice, so a
 * Stackwell that receives it stores the same windows, and stores them once. */
#include "exchange/pyroscope/exporter.h"

#include <time.h>

#include "core/text.h"
#include "decoders/pprof/metadata.h"
#include "decoders/pprof/writer.h"
#include "exchange/pyroscope/codec.h"
#include "exchange/pyroscope/profile_type.h"
#include "exchange/pyroscope/sent_labels.h"

#define PROFILE_MAX_SAMPLES 16000 /* This is Pyroscope's default limit. */
/* Pyroscope can mistake profiles of one series and one millisecond for copies of each other. So a later slice of a
 * bundle is shifted in time, by a millisecond for every SAMPLES_PER_SHIFT_MS samples before it. */
#define SAMPLES_PER_SHIFT_MS 1000
/* Pyroscope has no codes for these two reasons, so only its text can tell them. */
#define SERIES_LIMIT_MESSAGE "Maximum active series limit exceeded"
#define AGE_LIMIT_PREFIX "the ingestion window starts at " /* A time in UTC follows. */

_Static_assert(BUNDLE_MAX_WINDOWS <= METADATA_MAX_WINDOWS, "the comment must have room for a bundle");

/* Sets `out` to the slice as gzipped pprof, in `arena`. */
static bool write_slice(const struct profile *profile, const struct window_slice *slice,
                        const struct profile_type *type, struct arena *arena, struct bytes *out, struct error *err)
{
    const struct series *series = profile_window_series(profile, slice->window);
    struct arena scratch = {.limit_bytes = arena->limit_bytes};
    struct sample *samples = arena_array(&scratch, slice->sample_count, sizeof *samples);
    struct pprof_metadata metadata = {
        .id = window_slice_id(slice, &scratch),
        .event = profile_string(profile, series->event),
        .unit = profile_string(profile, series->unit),
        .kind = series->kind,
        .has_counts = series->has_counts,
        .window_count = slice->window_count,
    };
    memcpy(metadata.windows, &profile->windows.items[slice->window], slice->window_count * sizeof *metadata.windows);
    struct window span = pprof_metadata_span(&metadata);
    int64_t shift_ms = divide_up(slice->start.sample, SAMPLES_PER_SHIFT_MS);

    for (size_t i = 0; samples && i < slice->sample_count; i++) {
        samples[i] = profile->samples.items[slice->first_sample + i];
        samples[i].window -= (uint32_t)slice->window;
        if (series->kind == KIND_METRIC)
            metadata.values[samples[i].window] = add_saturating(metadata.values[samples[i].window], samples[i].value);
        if (type->counts_are_values) {
            samples[i].count = samples[i].value;
            samples[i].value = clamp_to_int64((int128_t)samples[i].value * span.period_ns);
        }
    }
    struct pprof_export export = {
        .tree = &profile->tree,
        .samples = samples,
        .sample_count = series->kind == KIND_METRIC ? 0 : slice->sample_count,
        .event = metadata.event,
        .kind = series->kind,
        .period_ns = span.period_ns,
        .range = {span.start_ms + shift_ms, span.end_ms + shift_ms},
        .observed_ms = span.end_ms - span.start_ms,
        .comment = pprof_metadata_format(&metadata, &scratch),
        .type = &type->columns,
    };
    bool ok = arena_check(&scratch, err) && pprof_write(&export, &scratch, out, err);
    if (ok) {
        out->data = (const uint8_t *)arena_copy(arena, *out);
        ok = out->data || arena_error(arena, err);
    }
    arena_release(&scratch);
    return ok;
}

/* Halves the slice until it fits. Where a slice ends depends only on where it starts, so a slice that is sent again has
 * the same bytes. */
static bool write_slice_within_limits(const struct profile *profile, struct window_slice *slice,
                                      const struct profile_type *type, struct arena *arena, struct bytes *out,
                                      struct error *err)
{
    slice->sample_count = MIN(slice->sample_count, PROFILE_MAX_SAMPLES);
    while (write_slice(profile, slice, type, arena, out, err)) {
        if (pprof_plain_size(*out) <= EXPORT_MAX_BYTES || slice->sample_count <= 1)
            return true;
        slice->sample_count /= 2;
    }
    return false;
}

static bool encode(const struct profile *profile, struct window_slice *slice, struct arena *arena,
                   struct export_body *body, struct error *err)
{
    const struct series *stored = profile_window_series(profile, slice->window);
    bool has_period = profile->windows.items[slice->window].period_ns != 0;
    struct profile_type type = profile_type_of(profile, stored, has_period, arena);
    struct origin origin = profile_origin_of(profile, stored);
    struct bytes pprof;

    if (!write_slice_within_limits(profile, slice, &type, arena, &pprof, err))
        return false;
    body->plain_bytes = pprof_plain_size(pprof);

    Pyro__PushedProfile pushed = PYRO__PUSHED_PROFILE__INIT, *all_pushed = &pushed;
    Pyro__PushedSeries series = PYRO__PUSHED_SERIES__INIT, *all_series = &series;
    Pyro__PushRequest request = PYRO__PUSH_REQUEST__INIT;
    pushed.raw_profile = (ProtobufCBinaryData){pprof.size, (uint8_t *)pprof.data};
    series.samples = &all_pushed; /* The protocol calls the profiles of a series its "samples". */
    series.n_samples = 1;
    sent_labels_set(&series, type.name, &origin, arena);
    request.series = &all_series;
    request.n_series = 1;
    return arena_check(arena, err) && message_encode(&request.base, ENCODING_PROTO, arena, &body->bytes, err);
}

/* Returns 0 unless `reason` names the earliest time that is accepted. */
static int64_t oldest_accepted_ms(const char *reason)
{
    const char *at = strstr(reason, AGE_LIMIT_PREFIX);
    struct tm time = {0};

    return at && strptime(at + strlen(AGE_LIMIT_PREFIX), "%Y-%m-%d %H:%M:%S", &time) ? timegm(&time) * SECOND_MS : 0;
}

/* Pyroscope's message quotes all labels, as '{a="b"}', and then gives the reason. The labels are left out, because they
 * can fill the whole of an error's message, and can contain any words. */
static void read_refusal(long status, const char *message, struct export_reply *reply)
{
    const char *labels = strstr(message, "'{"), *reason = message;
    char before[128] = "", after[sizeof reply->cause.message];

    for (const char *end = labels; end && (end = strstr(end, "}'")); end++)
        reason = end;
    if (reason != message)
        text_printable(before, sizeof before, (struct bytes){(const uint8_t *)message, (size_t)(labels - message)});
    text_printable(after, sizeof after, bytes_of(reason));
    error_set(&reply->cause, ERROR_INPUT, "HTTP %ld: %s%s%s", status, before, reason != message ? "'{..." : "", after);
    reply->oldest_ms = oldest_accepted_ms(reason);
}

/* A login page, or a web application that answers every path, gives status 200 and stores nothing. */
static void classify_success(const struct http_request *request, struct bytes body, struct export_reply *reply)
{
    if (request->status == MHD_HTTP_OK && bytes_start_with(body, "<"))
        error_set(&reply->cause, ERROR_INPUT, "it answers with a web page, so that is not its Push call");
    else if (request->outcome != HTTP_TOO_LARGE)
        reply->result = EXPORT_ACCEPTED;
}

/* A wrong password or path can be corrected, so only the statuses that blame the data are final. */
static void classify(const struct http_request *request, struct bytes body, struct export_reply *reply)
{
    json_t *error = body.size ? json_loadb((const char *)body.data, body.size, 0, NULL) : NULL;
    const char *code = labels_get(error, "code"), *message = labels_get(error, "message");
    long status = request->status;

    if (status / 100 == 2) {
        classify_success(request, body, reply);
    } else if (status == MHD_HTTP_TOO_MANY_REQUESTS && strstr(message, SERIES_LIMIT_MESSAGE)) {
        reply->result = EXPORT_REFUSED; /* Each thread is a series there, and those below the limit were kept. */
        read_refusal(status, message, reply);
    } else if (status == MHD_HTTP_TOO_MANY_REQUESTS) {
        reply->result = EXPORT_THROTTLED;
    } else if (status == MHD_HTTP_GATEWAY_TIMEOUT || strcmp(code, "deadline_exceeded") == 0 ||
               strcmp(code, "canceled") == 0) {
        reply->result = EXPORT_UNKNOWN; /* Whoever answered has stopped waiting for a write that may go on. */
    } else if (status == MHD_HTTP_BAD_REQUEST || status == MHD_HTTP_CONTENT_TOO_LARGE ||
               status == MHD_HTTP_UNPROCESSABLE_CONTENT) {
        reply->result = EXPORT_REFUSED;
        if (*message)
            read_refusal(status, message, reply);
    }
    json_decref(error);
}

const struct exporter pyroscope_exporter = {
    .name = "pyroscope",
    .path = PYROSCOPE_PUSH_PATH,
    .headers = {"Content-Type: " PROTO_TYPE, "Connect-Protocol-Version: 1"},
    .tenant_header = "X-Scope-OrgID",
    .empty_request = {(const uint8_t *)""},
    .encode = encode,
    .classify = classify,
};
