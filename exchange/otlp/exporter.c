/* exchange/otlp/exporter.c: writes each slice of a bundle as one gzipped request, and reads the reply by OTLP's rules.
 *
 * OTLP delivers at least once: a request that got no answer is sent again. The ids of its profiles stay the same, so a
 * receiver can tell. */
#include "exchange/otlp/exporter.h"

#include "core/text.h"
#include "decoders/gzip.h"
#include "decoders/otlp/profiles.pb-c.h"
#include "decoders/otlp/writer.h"
#include "decoders/protobuf/codec.h"
#include "exchange/otlp/pushes.h"

/* No slice of more samples would fit into a request, so none is tried. */
#define SLICE_MAX_SAMPLES 65536

/* Metrics are another signal of OTLP, and a collector drops a request that has no samples. */
static bool has_content(const struct profile *profile, const struct window_slice *slice)
{
    return slice->sample_count && profile_window_series(profile, slice->window)->kind != KIND_METRIC;
}

/* Where a slice ends depends only on where it starts, so a slice that is sent again has the same bytes. */
static bool encode(const struct profile *profile, struct window_slice *slice, struct arena *arena,
                   struct export_body *body, struct error *err)
{
    struct arena scratch = {.limit_bytes = arena->limit_bytes};
    struct otlp_export export = {
        .tree = &profile->tree,
        .series = profile->series.items,
        .windows = profile->windows.items,
        .first_window = slice->window,
        .window_count = slice->window_count,
        .samples = &profile->samples.items[slice->first_sample],
        .sample_count = MIN(slice->sample_count, SLICE_MAX_SAMPLES),
        .id = window_slice_id(slice, arena),
    };
    struct bytes plain;
    bool ok;

    while ((ok = otlp_write(&export, &scratch, &plain, err)) && plain.size > EXPORT_MAX_BYTES &&
           export.sample_count > 1) {
        arena_release(&scratch);
        export.sample_count /= 2;
    }
    slice->sample_count = export.sample_count;
    body->plain_bytes = ok ? plain.size : 0;
    ok = ok && gzip_compress(plain, arena, &body->bytes, err);
    arena_release(&scratch);
    return ok;
}

static void set_cause(struct export_reply *reply, const char *start, const char *message)
{
    char printable[sizeof reply->cause.message];

    text_printable(printable, sizeof printable, bytes_of(message));
    error_set(&reply->cause, ERROR_INPUT, "%s: %s", start, printable);
}

/* A login page, or a web application that answers every path, gives status 200 and stores nothing. */
static void classify_success(struct bytes body, struct arena *arena, struct export_reply *reply)
{
    struct error ignored;
    enum encoding encoding = bytes_start_with(body, "{") ? ENCODING_JSON : ENCODING_PROTO;
    const Otlp__Reply *message = message_decode(&otlp__reply__descriptor, body, encoding, arena, &ignored);

    if (bytes_start_with(body, "<")) {
        error_set(&reply->cause, ERROR_INPUT, "it answers with a web page, so that is not its path for OTLP profiles");
        reply->needs_probe = true;
    } else if (message && message->partial_success && message->partial_success->rejected_profiles > 0) {
        reply->result = EXPORT_REFUSED;
        set_cause(reply, "it has rejected some or all of it", message->partial_success->error_message);
    } else {
        reply->result = EXPORT_ACCEPTED;
    }
}

/* These statuses are about the address or the credentials, and an empty request gets them too. */
static bool is_about_settings(long status)
{
    return status / 100 == 3 || status == MHD_HTTP_UNAUTHORIZED || status == MHD_HTTP_FORBIDDEN ||
           status == MHD_HTTP_NOT_FOUND || status == MHD_HTTP_METHOD_NOT_ALLOWED ||
           status == MHD_HTTP_PROXY_AUTHENTICATION_REQUIRED || status == MHD_HTTP_UNSUPPORTED_MEDIA_TYPE;
}

/* OTLP allows another try only after four statuses. But a wrong password or path can be corrected, and must not cost
 * all the data meanwhile. That data waits, unsent, until an empty request is accepted. */
static void classify(const struct http_request *request, struct bytes body, struct export_reply *reply)
{
    struct arena arena = {0};
    struct error ignored;
    long status = request->status;

    if (status / 100 == 2) {
        classify_success(body, &arena, reply);
    } else if (status == MHD_HTTP_TOO_MANY_REQUESTS || status == MHD_HTTP_SERVICE_UNAVAILABLE ||
               status == MHD_HTTP_BAD_GATEWAY || status == MHD_HTTP_GATEWAY_TIMEOUT) {
        reply->result = status == MHD_HTTP_TOO_MANY_REQUESTS ? EXPORT_THROTTLED : EXPORT_RETRY;
    } else {
        const Otlp__Status *message = message_decode(&otlp__status__descriptor, body, ENCODING_PROTO, &arena, &ignored);
        reply->needs_probe = is_about_settings(status);
        reply->result = reply->needs_probe ? EXPORT_RETRY : EXPORT_REFUSED;
        if (message && *message->message)
            set_cause(reply, arena_printf(&arena, "HTTP %ld", status), message->message);
    }
    arena_release(&arena);
}

/* This is an empty message, compressed with gzip. */
static const uint8_t empty_request[20] = {0x1f, 0x8b, 8, [9] = 3, 3};

const struct exporter otlp_exporter = {
    .name = "otlp",
    .path = OTLP_PATH,
    .headers = {"Content-Type: " OTLP_PROTO_TYPE, "Content-Encoding: gzip"},
    .tenant_header = "X-Scope-OrgID",
    .empty_request = {empty_request, sizeof empty_request},
    .is_at_least_once = true,
    .has_content = has_content,
    .encode = encode,
    .classify = classify,
};
