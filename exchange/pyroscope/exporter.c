#include "exchange/pyroscope/exporter.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/labels.h"
#include "decoders/pprof/metadata.h"
#include "decoders/pprof/writer.h"
#include "exchange/pyroscope/codec.h"
#include "exchange/pyroscope/profile_type.h"
#include "query/tree_order.h"

#define PROFILE_MAX_SAMPLES 16000
/* Of profiles before compression. Pyroscope's rate limit never lets more than 2 MiB through at once. */
#define REQUEST_MAX_BYTES MIB
#define SAMPLES_FOR_A_MS 1000

struct ordering {
    const struct call_tree *tree;
    const uint32_t *ranks;
};

static int compare_samples(const void *left, const void *right, void *context)
{
    const struct sample *a = left, *b = right;
    const struct ordering *ordering = context;

    if (a->window != b->window)
        return COMPARE(a->window, b->window);
    return a->node != b->node
               ? COMPARE(ordering->ranks[a->node], ordering->ranks[b->node])
               : strcmp(call_tree_string(ordering->tree, a->thread), call_tree_string(ordering->tree, b->thread));
}

bool batcher_start(struct batcher *batcher, struct error *err)
{
    struct profile *profile = &batcher->batch->profile;
    struct ordering ordering = {&profile->tree, tree_order(&profile->tree, profile->arena)};

    batcher->window = batcher->batch->first_window;
    batcher->first_samples = arena_array(profile->arena, profile->windows.count + 1, sizeof *batcher->first_samples);
    if (!ordering.ranks || !batcher->first_samples)
        return arena_error(profile->arena, err);
    if (profile->samples.count)
        qsort_r(profile->samples.items, profile->samples.count, sizeof *profile->samples.items, compare_samples,
                &ordering);
    for (size_t i = 0; i < profile->windows.count; i++)
        batcher->first_samples[i + 1] = profile_window_end(profile, i, batcher->first_samples[i]);
    return true;
}

/* Some samples of one window. */
struct piece {
    size_t window;
    struct outbox_cursor start;
    size_t sample_count;
    struct profile_type type;
    struct bytes written;
};

static bool write_piece(const struct batcher *batcher, struct piece *piece, struct arena *arena, struct error *err)
{
    const struct profile *profile = &batcher->batch->profile;
    const struct window *window = &profile->windows.items[piece->window];
    const struct series *series = &profile->series.items[window->series];
    struct arena scratch = {.limit_bytes = arena->limit_bytes};
    struct sample *samples = arena_array(&scratch, piece->sample_count, sizeof *samples);
    struct pprof_metadata note = {arena_printf(&scratch, "%" PRId64 ".%" PRId64 ".%" PRId64, piece->start.id,
                                               piece->start.window, piece->start.sample),
                                  profile_string(profile, series->event),
                                  profile_string(profile, series->unit),
                                  series->kind,
                                  series->has_counts,
                                  *window};
    /* Pyroscope can take profiles of one series and millisecond for copies of each other. */
    int64_t shift_ms = divide_up(piece->start.sample, SAMPLES_FOR_A_MS);

    for (size_t i = 0; samples && i < piece->sample_count; i++) {
        samples[i] = profile->samples.items[batcher->first_samples[piece->window] + (size_t)piece->start.sample + i];
        if (piece->type.counts_are_values) {
            samples[i].count = samples[i].value;
            samples[i].value = clamp_to_int64((int128_t)samples[i].value * window->period_ns);
        }
    }
    struct pprof_export export = {
        .tree = &profile->tree,
        .samples = samples,
        .sample_count = piece->sample_count,
        .event = note.event,
        .kind = series->kind,
        .period_ns = window->period_ns,
        .range = {window->start_ms + shift_ms, window->end_ms + shift_ms},
        .observed_ms = window->end_ms - window->start_ms,
        .comment = pprof_metadata_format(&note, &scratch),
        .type = &piece->type.columns,
    };
    bool ok = arena_check(&scratch, err) && pprof_write(&export, &scratch, &piece->written, err) &&
              ((piece->written.data = (uint8_t *)arena_copy(arena, piece->written)) || arena_error(arena, err));
    arena_release(&scratch);
    return ok;
}

/* Where a piece ends depends on nothing but where it starts. */
static bool cut_piece(const struct batcher *batcher, struct piece *piece, size_t samples_left, struct arena *arena,
                      struct error *err)
{
    const struct profile *profile = &batcher->batch->profile;

    piece->type = profile_type_of(profile, profile_window_series(profile, piece->window),
                                  profile->windows.items[piece->window].period_ns, arena);
    for (piece->sample_count = MIN(samples_left, PROFILE_MAX_SAMPLES); write_piece(batcher, piece, arena, err);
         piece->sample_count /= 2)
        if (pprof_plain_size(piece->written) <= REQUEST_MAX_BYTES || piece->sample_count <= 1)
            return true;
    return false;
}

static Pyro__PushedSeries *wrap_piece(const struct piece *piece, const struct origin *origin, struct arena *arena)
{
    const char *const own[][2] = {{"__name__", piece->type.name},
                                  {"__delta__", "false"},
                                  {"service_name", origin->service},
                                  {"instance", origin->instance}};
    Pyro__PushedSeries *series = message_new(&pyro__pushed_series__descriptor, arena);
    Pyro__PushedProfile **profiles = arena_array(arena, 1, sizeof *profiles);
    ARRAY(Pyro__Label *) labels = {0};
    json_t *stored = labels_parse(origin->labels);

    for (size_t i = 0; i < COUNT_OF(own); i++)
        array_add(arena, &labels, label_new(own[i][0], own[i][1], arena));
    for (void *at = json_object_iter(stored); at; at = json_object_iter_next(stored, at)) {
        const char *name = json_object_iter_key(at);
        if (!bytes_start_with(bytes_of(name), "__") && strcmp(name, "service_name") != 0)
            array_add(
                arena, &labels,
                label_new(arena_printf(arena, "%s", name), arena_printf(arena, "%s", labels_get(stored, name)), arena));
    }
    if (!stored)
        arena->failure = ARENA_OUT_OF_MEMORY;
    json_decref(stored);
    if (!series || !profiles || !(*profiles = message_new(&pyro__pushed_profile__descriptor, arena)))
        return NULL;
    (*profiles)->raw_profile = (ProtobufCBinaryData){piece->written.size, (uint8_t *)piece->written.data};
    series->labels = labels.items;
    series->n_labels = labels.count;
    series->samples = profiles;
    series->n_samples = 1;
    return series;
}

bool batcher_next(const struct batcher *batcher, size_t max_profiles, struct arena *arena,
                  struct export_batch *export_batch, struct error *err)
{
    const struct profile *profile = &batcher->batch->profile;
    ARRAY(Pyro__PushedSeries *) all = {0};
    size_t plain_bytes = 0;

    *export_batch = (struct export_batch){.end = batcher->batch->cursor};
    for (size_t window = batcher->window;
         window < profile->windows.count && all.count < max_profiles && !arena->failure;) {
        const struct series *series = profile_window_series(profile, window);
        struct origin origin = profile_origin_of(profile, series);
        size_t sample_count = batcher->first_samples[window + 1] - batcher->first_samples[window];
        size_t samples_left = sample_count - MIN((size_t)export_batch->end.sample, sample_count);
        struct piece piece = {window, export_batch->end, samples_left};
        if (series->kind != KIND_CUMULATIVE && selector_matches(batcher->selector, &origin)) {
            if (!cut_piece(batcher, &piece, samples_left, arena, err))
                return false;
            plain_bytes += pprof_plain_size(piece.written);
            if (all.count && plain_bytes > REQUEST_MAX_BYTES)
                break;
            array_add(arena, &all, wrap_piece(&piece, &origin, arena));
            export_batch->last_window = window;
        }
        bool is_whole = piece.sample_count == samples_left;
        export_batch->end.sample = is_whole ? 0 : export_batch->end.sample + (int64_t)piece.sample_count;
        export_batch->end.window += is_whole;
        window += is_whole;
    }
    Pyro__PushRequest request = PYRO__PUSH_REQUEST__INIT;
    request.series = all.items;
    request.n_series = export_batch->profile_count = all.count;
    return selector_check(batcher->selector, err) &&
           message_encode(&request.base, ENCODING_PROTO, arena, &export_batch->body, err);
}

void batcher_advance(struct batcher *batcher, const struct export_batch *export_batch)
{
    batcher->window += (size_t)(export_batch->end.window - batcher->batch->cursor.window);
    batcher->batch->cursor = export_batch->end;
}
