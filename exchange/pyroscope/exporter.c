/* exchange/pyroscope/exporter.c: writes each slice of a window as a pprof profile, in a series of its own with
 * Pyroscope's labels. A comment in the profile carries what pprof cannot express, and identifies the slice, so a
 * Stackwell that receives it stores the same window, and stores it once. */
#include "exchange/pyroscope/exporter.h"

#include <inttypes.h>

#include "core/labels.h"
#include "decoders/pprof/metadata.h"
#include "decoders/pprof/writer.h"
#include "exchange/pyroscope/codec.h"
#include "exchange/pyroscope/profile_type.h"

#define PROFILE_MAX_SAMPLES 16000 /* This is Pyroscope's default limit. */
#define REQUEST_MAX_PROFILES 64
/* This limits the profiles before compression. Pyroscope's rate limit never lets more than 2 MiB through at once. */
#define REQUEST_MAX_BYTES MIB
/* Pyroscope can mistake profiles of one series and one millisecond for copies of each other. So a later slice of a
 * window is shifted in time, by a millisecond for each so many samples before it. */
#define SAMPLES_PER_SHIFT_MS 1000
/* Pyroscope's message about a profile that is too old, or too far in the future, contains this. */
#define AGE_COMPLAINT "outside of ingestion window"

/* Sets `out` to the slice as gzipped pprof, in `arena`. */
static bool write_slice(const struct profile *profile, const struct window_slice *slice,
                        const struct profile_type *type, struct arena *arena, struct bytes *out, struct error *err)
{
    const struct window *window = &profile->windows.items[slice->window];
    const struct series *series = &profile->series.items[window->series];
    struct arena scratch = {.limit_bytes = arena->limit_bytes};
    struct sample *samples = arena_array(&scratch, slice->sample_count, sizeof *samples);
    struct pprof_metadata metadata = {
        .id = arena_printf(&scratch, "%" PRId64 ".%" PRId64 ".%" PRId64, slice->start.id, slice->start.window,
                           slice->start.sample),
        .event = profile_string(profile, series->event),
        .unit = profile_string(profile, series->unit),
        .kind = series->kind,
        .has_counts = series->has_counts,
        .window = *window,
    };
    int64_t shift_ms = divide_up(slice->start.sample, SAMPLES_PER_SHIFT_MS);

    for (size_t i = 0; samples && i < slice->sample_count; i++) {
        samples[i] = profile->samples.items[slice->first_sample + i];
        if (type->counts_are_values) {
            samples[i].count = samples[i].value;
            samples[i].value = clamp_to_int64((int128_t)samples[i].value * window->period_ns);
        }
    }
    struct pprof_export export = {
        .tree = &profile->tree,
        .samples = samples,
        .sample_count = slice->sample_count,
        .event = metadata.event,
        .kind = series->kind,
        .period_ns = window->period_ns,
        .range = {window->start_ms + shift_ms, window->end_ms + shift_ms},
        .observed_ms = window->end_ms - window->start_ms,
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

/* Halves the slice until it fits in a request by itself. Where a slice ends thus depends only on where it starts, and
 * not on what else is in the request, so a slice that is sent again has the same bytes. */
static bool write_slice_within_limits(const struct profile *profile, struct window_slice *slice,
                                      const struct profile_type *type, struct arena *arena, struct bytes *out,
                                      struct error *err)
{
    slice->sample_count = MIN(slice->sample_count, PROFILE_MAX_SAMPLES);
    while (write_slice(profile, slice, type, arena, out, err)) {
        if (pprof_plain_size(*out) <= REQUEST_MAX_BYTES || slice->sample_count <= 1)
            return true;
        slice->sample_count /= 2;
    }
    return false;
}

/* Names that start with "__" are Pyroscope's own, so stored labels with such names are left out. A failure to allocate
 * is left in the arena. */
static void set_labels(Pyro__PushedSeries *series, const struct profile_type *type, const struct origin *origin,
                       struct arena *arena)
{
    /* "__delta__" tells Pyroscope that it must not subtract the previous profile from this one. */
    const char *const standard[][2] = {{"__name__", type->name},
                                       {"__delta__", "false"},
                                       {"service_name", origin->service},
                                       {"instance", origin->instance}};
    ARRAY(Pyro__Label *) labels = {0};
    json_t *stored = labels_parse(origin->labels);

    for (size_t i = 0; i < COUNT_OF(standard); i++)
        array_add(arena, &labels, label_new(standard[i][0], standard[i][1], arena));
    for (void *at = json_object_iter(stored); at; at = json_object_iter_next(stored, at)) {
        const char *name = json_object_iter_key(at);
        if (bytes_start_with(bytes_of(name), "__") || strcmp(name, "service_name") == 0)
            continue;
        const char *value = arena_printf(arena, "%s", labels_get(stored, name));
        array_add(arena, &labels, label_new(arena_printf(arena, "%s", name), value, arena));
    }
    if (!stored)
        arena->failure = ARENA_OUT_OF_MEMORY;
    json_decref(stored);
    series->labels = labels.items;
    series->n_labels = labels.count;
}

/* Returns NULL if the arena has failed. The protocol calls the profiles of a series its "samples". */
static Pyro__PushedSeries *new_series(struct bytes pprof, const struct profile_type *type, const struct origin *origin,
                                      struct arena *arena)
{
    Pyro__PushedSeries *series = message_new(&pyro__pushed_series__descriptor, arena);
    Pyro__PushedProfile *profile = message_new(&pyro__pushed_profile__descriptor, arena);
    Pyro__PushedProfile **profiles = arena_array(arena, 1, sizeof *profiles);

    if (!series || !profile || !profiles)
        return NULL;
    profile->raw_profile = (ProtobufCBinaryData){pprof.size, (uint8_t *)pprof.data};
    profiles[0] = profile;
    series->samples = profiles;
    series->n_samples = 1;
    set_labels(series, type, origin, arena);
    return series;
}

static bool encode(const struct batcher *batcher, size_t max_profiles, struct arena *arena,
                   struct export_batch *export_batch, struct error *err)
{
    const struct profile *profile = &batcher->batch->profile;
    ARRAY(Pyro__PushedSeries *) all = {0};
    struct window_slice slice;
    size_t plain_bytes = 0;

    while (all.count < max_profiles && !arena->failure && batcher_peek(batcher, export_batch, &slice)) {
        const struct series *series = profile_window_series(profile, slice.window);
        bool has_period = profile->windows.items[slice.window].period_ns != 0;
        struct profile_type type = profile_type_of(profile, series, has_period, arena);
        struct origin origin = profile_origin_of(profile, series);
        struct bytes pprof;

        if (!write_slice_within_limits(profile, &slice, &type, arena, &pprof, err))
            return false;
        plain_bytes += pprof_plain_size(pprof);
        if (all.count && plain_bytes > REQUEST_MAX_BYTES)
            break;
        array_add(arena, &all, new_series(pprof, &type, &origin, arena));
        batcher_add(batcher, export_batch, &slice);
    }
    Pyro__PushRequest request = PYRO__PUSH_REQUEST__INIT;
    request.series = all.items;
    request.n_series = all.count;
    return message_encode(&request.base, ENCODING_PROTO, arena, &export_batch->body, err);
}

/* A wrong password or path can be corrected, so only the statuses that blame the data are final. */
static enum export_result classify(struct http_request *request, struct bytes reply)
{
    /* The error's message quotes the reply. Pyroscope has no code for a profile's age, so only its text can tell. */
    if (request->status == MHD_HTTP_BAD_REQUEST || request->status == MHD_HTTP_CONTENT_TOO_LARGE ||
        request->status == MHD_HTTP_UNPROCESSABLE_CONTENT)
        return strstr(request->error.message, AGE_COMPLAINT) ? EXPORT_REFUSED_FOR_AGE : EXPORT_REFUSED;
    /* A login page, or a web application that answers every path, gives status 200 and stores nothing. */
    if (request->outcome == HTTP_OK && bytes_start_with(reply, "<")) {
        error_set(&request->error, ERROR_INPUT, "it answers with a web page, so that is not its Push call");
        return EXPORT_RETRY;
    }
    if (request->outcome == HTTP_OK || (request->outcome == HTTP_BAD_STATUS && request->status / 100 == 2))
        return EXPORT_ACCEPTED;
    return EXPORT_RETRY;
}

const struct exporter pyroscope_exporter = {
    .name = "pyroscope",
    .path = PYROSCOPE_PUSH_PATH,
    .headers = {"Content-Type: " PROTO_TYPE, "Connect-Protocol-Version: 1"},
    .tenant_header = "X-Scope-OrgID",
    .max_profiles = REQUEST_MAX_PROFILES,
    .age_complaint = AGE_COMPLAINT,
    .encode = encode,
    .classify = classify,
};
