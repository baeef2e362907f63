/* ingest/snapshots.c: decides a snapshot's time, turns its counters into differences, symbolizes it, and commits what
 * is not a repeat. ingest.h has a table of the rules for each kind of feed.
 *
 * The order of the stages matters. Counters are subtracted before symbolization, because they are matched by address,
 * and the symbols of an address can change between two scrapes. Repeats are dropped inside the transaction that stores
 * the rest, so two processes that store the same input cannot both succeed. */
#include "ingest/snapshots.h"

#include <assert.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

#include "core/log.h"
#include "core/times.h"
#include "ingest/command_symbolizer.h"
#include "ingest/expired_watermarks.h"
#include "ingest/pushed_series.h"
#include "ingest/target_symbolizer.h"

#define IMPLAUSIBLE_TIME "its time is before the year 2000, or more than a day ahead"

struct decoded_snapshot {
    struct batch batch;
    struct input *input;
    struct arena arena; /* It owns `snapshot`. */
    struct snapshot snapshot;
    char hash[CONTENT_HASH_BYTES]; /* It identifies the input. A scrape has none. */
    char process[9]; /* It identifies the process of a push that has no other way to be told apart, or is empty. */
    struct baseline *previous; /* The feed owns this. It is NULL if the snapshot has no baseline to follow. */
    struct baseline current;   /* It takes the place of `previous` once the difference is stored. */
    struct scrape_symbols symbols;
    bool overlaps; /* An import's differences were dropped, as the database has others for that time. */
    bool is_known; /* All of an import was stored already. */
    bool is_part;  /* It is one of several in its input. */
    struct profile symbolized;
};

void snapshots_release(struct input *input)
{
    struct decoded_snapshot *decoded = input->decoded;

    baseline_release(&decoded->current);
    arena_release(&decoded->arena);
    arena_release(&decoded->symbols.arena);
    free(decoded);
    input->decoded = NULL;
}

/* Time */

int64_t snapshot_own_end_ms(const struct snapshot *snapshot, int64_t otherwise_ms)
{
    return time_is_plausible(snapshot->end_ms, time_now_ms()) ? snapshot->end_ms : otherwise_ms;
}

static void place_import(struct decoded_snapshot *decoded)
{
    const struct input *input = decoded->input;
    int64_t end_ms =
        input->stated_end_ms ? input->stated_end_ms : snapshot_own_end_ms(&decoded->snapshot, input->received_ms);

    snapshot_place(&decoded->snapshot, end_ms, end_ms - DEFAULT_INTERVAL_MS);
    if (decoded->snapshot.warning)
        log_warning("%s: %s", input->name, decoded->snapshot.warning);
}

/* A scrape is dated by our clock. The target's may be wrong, and would then set it apart from the other targets. */
static void place_scrape(struct decoded_snapshot *decoded)
{
    const struct input *input = decoded->input;
    struct snapshot *snapshot = &decoded->snapshot;

    if (!snapshot->duration_ms)
        snapshot->duration_ms = input->default_duration_ms;
    snapshot->end_ms = input->received_ms;
    snapshot_place(snapshot, input->received_ms, input->received_ms - input->interval_ms);
}

/* The times in the request override the profile's own, as SDKs disagree on whether that is its start or its end. */
static int64_t end_of_push(const struct input *input, const struct snapshot *snapshot)
{
    if (snapshot->is_placed) /* Another Stackwell has forwarded it, with the exact window. */
        return snapshot->end_ms;
    if (input->stated_end_ms)
        return input->stated_end_ms;
    return snapshot_own_end_ms(snapshot, input->stated_start_ms ? input->stated_start_ms + snapshot->duration_ms
                                                                : input->received_ms);
}

/* Snapshots of one instant do not show whether two processes push under one name, so each process gets an id. */
static void identify_process(struct decoded_snapshot *decoded)
{
    const char *session = decoded->input->session;
    const uint64_t *address = &decoded->snapshot.random_address;

    if (session || *address)
        snprintf(decoded->process, sizeof decoded->process, "%08" PRIx32,
                 (uint32_t)(session ? XXH3_64bits(session, strlen(session)) : XXH3_64bits(address, sizeof *address)));
}

static bool place_push(struct decoded_snapshot *decoded, struct error *err)
{
    struct snapshot *snapshot = &decoded->snapshot;
    int64_t start_ms = decoded->input->stated_start_ms, end_ms = end_of_push(decoded->input, snapshot);
    bool has_start = start_ms && start_ms < end_ms && end_ms - start_ms <= DAY_MS;

    if (!time_is_plausible(end_ms, time_now_ms()))
        return error_set(err, ERROR_INPUT, IMPLAUSIBLE_TIME);
    if (has_start)
        snapshot->duration_ms = end_ms - start_ms;
    bool states_span = snapshot->duration_ms > 0 && snapshot->duration_ms <= DAY_MS;
    decoded->batch.may_overlap = !states_span && !snapshot->is_placed;
    if (decoded->batch.may_overlap && decoded->input->is_anonymous)
        identify_process(decoded);
    snapshot_place(snapshot, end_ms, end_ms - (states_span ? snapshot->duration_ms : DEFAULT_INTERVAL_MS));
    return true;
}

/* A part's gauges stand for its duration, unless that is so long that it may be the life of its process, which OTLP
 * allows. Either way they are fitted after the previous ones. */
static bool place_part(const struct feed *feed, struct decoded_snapshot *decoded, int64_t shift_ms, struct error *err)
{
    struct snapshot *snapshot = &decoded->snapshot;
    int64_t end_ms = snapshot->end_ms ? snapshot->end_ms + shift_ms : 0;

    if (!time_is_plausible(end_ms, time_now_ms())) {
        if (end_ms && feed->kind == FEED_PUSH)
            return error_set(err, ERROR_INPUT, IMPLAUSIBLE_TIME);
        end_ms = decoded->input->stated_end_ms ? decoded->input->stated_end_ms : decoded->input->received_ms;
    }
    decoded->input->states_time = snapshot_own_end_ms(snapshot, 0) != 0;
    decoded->batch.may_overlap = !snapshot->is_placed || feed->kind == FEED_IMPORT;
    bool states_span = snapshot->duration_ms > 0 && snapshot->duration_ms <= HOUR_MS;
    snapshot_place(snapshot, end_ms, end_ms - (states_span ? snapshot->duration_ms : DEFAULT_INTERVAL_MS));
    return true;
}

/* Gives the windows their times. The start of a gauge is only a guess here unless a push states it, so the store is
 * told that it may overlap its neighbours. subtract_counters() corrects it if the previous snapshot is known. */
static bool place(const struct feed *feed, struct decoded_snapshot *decoded, struct error *err)
{
    decoded->batch.may_overlap = true;
    decoded->input->states_time = snapshot_own_end_ms(&decoded->snapshot, 0) != 0;
    if (feed->kind == FEED_PUSH)
        return place_push(decoded, err);
    if (feed->kind == FEED_SCRAPE)
        place_scrape(decoded);
    else
        place_import(decoded);
    return true;
}

/* Counters */

/* Files do not say which URL they came from, so their first sample type tells a heap profile from a mutex profile. */
static const char *name_of_counters(const struct feed *feed, const struct decoded_snapshot *decoded)
{
    const struct profile *profile = &decoded->snapshot.profile;

    if (!feed->subtracts_counters)
        return NULL;
    if (feed->kind == FEED_SCRAPE)
        return decoded->input->counters;
    return profile_string(profile, profile->columns.count ? profile->columns.items[0].name : 0);
}

static bool take_baseline(struct feed *feed, struct decoded_snapshot *decoded, struct error *err)
{
    const char *name = name_of_counters(feed, decoded);

    if (!name)
        return true;
    decoded->previous = feed_baseline(feed, name, err);
    return decoded->previous && baseline_take(&decoded->current, &decoded->snapshot, err);
}

void snapshots_detect_restart(struct feed *feed, struct input *inputs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct decoded_snapshot *decoded = inputs[i].decoded;
        const char *cause =
            decoded && decoded->previous ? baseline_reset_cause(decoded->previous, &decoded->current) : NULL;
        if (!cause)
            continue;

        char detail[PATH_MAX + 256];
        struct gap gap = {decoded->previous->end_ms, decoded->current.end_ms, .reason = GAP_RESTART, .count = 1,
                          .detail = detail};
        if (feed->kind == FEED_SCRAPE) { /* The restart has reset the counters behind all of the target's URLs. */
            snprintf(detail, sizeof detail, "the process restarted: %s", cause);
            feed_drop_baselines(feed);
            if (feed->target_symbolizer)
                target_symbolizer_note_restart(feed->target_symbolizer);
        } else { /* The subject keeps a second import of the file from counting the gap again. */
            snprintf(detail, sizeof detail, "%s: the process restarted since the previous snapshot: %s", inputs[i].name,
                     cause);
            gap.subject = decoded->hash;
            feed_drop_baseline(feed, decoded->previous);
        }
        health_buffer_add_gap(&feed->health, gap);
    }
}

static bool is_since_last_request(const struct input *input)
{
    return input->claims.counters == COUNTERS_SINCE_LAST_REQUEST;
}

/* With no baseline to subtract, counters are left out: all that they tell is what happened before we first looked. */
static bool subtract_counters(const struct feed *feed, struct decoded_snapshot *decoded, struct error *err)
{
    static const struct baseline none;
    const struct baseline *previous = decoded->previous ? decoded->previous : &none;

    if (!feed->subtracts_counters)
        return true;
    if (previous->exists && !decoded->input->follows_gap) {
        snapshot_place(&decoded->snapshot, decoded->snapshot.end_ms, previous->end_ms);
        /* Nothing can lie between two successive scrapes. Between two files, something may have been imported. */
        decoded->batch.may_overlap = feed->kind != FEED_SCRAPE;
    }
    return delta_apply(&decoded->snapshot, previous, is_since_last_request(decoded->input), err);
}

/* If there is no memory for the baseline, the next scrape's counters are lost. Its gauges are stored all the same. */
static void keep_baseline(struct feed *feed, struct decoded_snapshot *decoded)
{
    const struct input *input = decoded->input;
    int64_t end_ms = decoded->current.end_ms;

    if (!decoded->previous || feed_replace_baseline(feed, decoded->previous, &decoded->current))
        return;
    health_buffer_add_gap(
        &feed->health,
        (struct gap){end_ms, end_ms + input->interval_ms, .event = input->counters_event, .reason = GAP_OVERLOAD,
                     .count = 1, .slack_ms = input->interval_ms + OVERLOAD_SLACK_MS,
                     .detail = "memory_limit leaves no room to remember its counters until the next scrape"});
}

/* Symbols */

bool snapshots_look_up_symbols(struct feed *feed, struct input *inputs, size_t count)
{
    bool needs_resolver = false;

    for (size_t i = 0; feed->target_symbolizer && i < count; i++) {
        struct decoded_snapshot *decoded = inputs[i].decoded;
        if (!decoded)
            continue;
        target_symbolizer_look_up(feed->target_symbolizer, &decoded->snapshot, &decoded->symbols);
        needs_resolver |= decoded->symbols.needs_resolver;
    }
    return needs_resolver;
}

/* Points the batch at the profile to store. A push is stored with the addresses that it has, and the deferred
 * symbolizer resolves them later. */
static bool symbolize(struct feed *feed, struct decoded_snapshot *decoded, struct error *err)
{
    const struct profile *profile = &decoded->snapshot.profile;

    if (feed->target_symbolizer)
        profile = target_symbolizer_apply(feed->target_symbolizer, &decoded->symbols, &decoded->snapshot.profile,
                                          &decoded->symbolized);
    else if (!command_symbolizer_apply(feed->command_symbolizer, &profile, feed->options.max_stack_depth,
                                       &decoded->arena, &feed->health, err))
        return false;
    decoded->batch.profile = (struct profile *)profile; /* Whichever it is, it is ours to change. */
    return true;
}

/* Repeats */

/* Each kind of series is claimed separately, so a file whose gauges are stored can still give a difference later. */
static bool drop_imported_repeats(struct store *store, struct batch *batch, struct error *err)
{
    struct decoded_snapshot *decoded = CONTAINER_OF(batch, struct decoded_snapshot, batch);
    struct profile *profile = batch->profile;
    bool *drop = arena_array(profile->arena, profile->windows.count, sizeof *drop);
    bool is_claimed[KIND_COUNT] = {0}, is_new[KIND_COUNT] = {0};
    bool has_differences = batch->feed->subtracts_counters && !decoded->is_part && !decoded->snapshot.duration_ms;
    struct content_watermark watermark = {decoded->hash, .end_ms = decoded->snapshot.end_ms,
                                          .path = path_to_remember(decoded->input->name, profile->arena),
                                          .modified_ms = decoded->input->received_ms};

    if (!drop)
        return arena_error(profile->arena, err);
    decoded->is_known = profile->windows.count > 0;
    for (size_t i = 0; i < profile->windows.count; i++) {
        enum kind kind = profile_window_series(profile, i)->kind;
        watermark.kind = kind;
        if (!is_claimed[kind])
            is_new[kind] = store_claim_content(store, profile->origin.service, &watermark);
        is_claimed[kind] = true;
        /* An earlier import may have had other files of the same process, and so another difference for this time. */
        struct time_range span = {profile->windows.items[i].start_ms, profile->windows.items[i].end_ms};
        bool overlaps = is_new[kind] && kind == KIND_DELTA && has_differences && span.from_ms < span.to_ms &&
                        store_overlaps(store, profile, i, span);
        drop[i] = !is_new[kind] || overlaps;
        decoded->overlaps |= overlaps;
        decoded->is_known &= !is_new[kind];
        batch->feed->has_stored_cumulative |= kind == KIND_CUMULATIVE && !drop[i];
    }
    profile_drop_windows(profile, drop);
    return arena_check(profile->arena, err);
}

/* A steady process can give equal bytes again and again. Only a time or an id shows that they are one profile. */
static bool is_identifiable(const struct decoded_snapshot *decoded)
{
    const struct input *input = decoded->input;

    if (decoded->snapshot.is_placed || input->id)
        return true;
    return !input->has_relative_time && (input->stated_start_ms || input->stated_end_ms || input->states_time);
}

static uint64_t hash_text(const char *text, uint64_t seed)
{
    return text ? XXH3_64bits_withSeed(text, strlen(text) + 1, seed) : seed;
}

/* Equal bytes from two senders, for two times, or in two units are two profiles. So all that goes into the hash too. */
static void add_sender_to_hash(const struct feed *feed, struct decoded_snapshot *decoded)
{
    const struct profile *profile = &decoded->snapshot.profile;
    const struct input *input = decoded->input;
    const int64_t times[] = {input->stated_start_ms, input->stated_end_ms};
    const char *const texts[] = {feed->origin.instance, feed->origin.labels,
                                 profile_string(profile, profile->series.count ? profile->series.items[0].event : 0)};
    uint64_t seed = XXH3_64bits(times, sizeof times);

    for (size_t i = 0; i < COUNT_OF(texts); i++)
        seed = hash_text(texts[i], seed);
    if (!decoded->snapshot.is_placed) /* A forwarded profile describes itself in full. */
        seed = XXH3_64bits_withSeed(&input->description_hash, sizeof input->description_hash, seed);
    if (!input->states_time) /* A sender may make a new id for each try, so the profile's own time is better proof. */
        seed = hash_text(input->id, seed);
    content_hash(bytes_of(decoded->hash), seed, decoded->hash);
}

static bool prepare_push(struct store *store, struct batch *batch, struct error *err)
{
    struct decoded_snapshot *decoded = CONTAINER_OF(batch, struct decoded_snapshot, batch);
    struct content_watermark watermark = {decoded->hash, KIND_DELTA, decoded->snapshot.end_ms, decoded->input->name};

    if (is_identifiable(decoded) && !store_claim_content(store, batch->feed->origin.service, &watermark)) {
        batch->profile = NULL; /* It is a repeat. */
        return true;
    }
    if (decoded->snapshot.is_placed)
        return true;
    pushed_series_start_deltas(store, batch->profile);
    if (*decoded->process)
        pushed_series_label(batch->profile, decoded->process);
    else if (decoded->input->is_anonymous && !batch->may_overlap) /* It states the time that its gauges stand for. */
        pushed_series_label_by_time(store, batch->profile);
    return arena_check(batch->profile->arena, err);
}

/* The profiler of a whole host sends a part for each process every few seconds. Their watermarks would outgrow their
 * samples, so only the recent ones are kept. */
static bool drop_repeated_part(struct store *store, struct batch *batch, struct error *err)
{
    const struct decoded_snapshot *decoded = CONTAINER_OF(batch, struct decoded_snapshot, batch);
    const struct snapshot *snapshot = &decoded->snapshot;
    uint64_t hash = hash_text(snapshot->profile.origin.instance, snapshot->digest);

    if ((decoded->input->states_time || snapshot->has_id) && !store_claim_recent_push(store, hash))
        batch->profile = NULL;
    return true;
}

/* Commit */

/* In a database, the files of one import are snapshots of one process, and each is weighted by the time since the
 * previous one. So one that follows at once would count for next to nothing. */
static void warn_if_gauges_are_too_close(struct feed *feed, const struct decoded_snapshot *decoded)
{
    const struct profile *profile = decoded->batch.profile;

    for (size_t i = 0; i < profile->windows.count; i++) {
        const struct series *series = profile_window_series(profile, i);
        if (series->kind != KIND_GAUGE)
            continue;
        const char *event = profile_string(profile, series->event);
        uint64_t event_hash = XXH3_64bits(event, strlen(event));
        if (event_hash == feed->last_gauge_hash && llabs(decoded->snapshot.end_ms - feed->last_gauge_ms) < SECOND_MS)
            log_warning("%s: its %s is less than a second from that of the file before, so the two cannot be weighted "
                        "by time; import each with its own --time, or with its own --instance to add them up",
                        decoded->input->name, event);
        feed->last_gauge_hash = event_hash;
        feed->last_gauge_ms = decoded->snapshot.end_ms;
        return;
    }
}

static bool commit_import(struct feed *feed, struct decoded_snapshot *decoded, struct error *err)
{
    const char *path = decoded->input->name;
    struct consumer *consumer = feed->pipeline->consumer;

    if (feed->pipeline->has_one_file)
        return consumer->consume(consumer, decoded->batch.profile, err);
    decoded->batch.prepare = drop_imported_repeats;
    if (!feed_commit(feed, &decoded->batch, err))
        return false;
    if (!consumer)
        warn_if_gauges_are_too_close(feed, decoded);
    if (decoded->overlaps)
        log_warning("%s: skipped its counters: the database has them for some of that time already", path);
    if (decoded->is_known && consumer)
        log_warning("%s: skipped: it has the same content as an earlier file", path);
    return true;
}

/* The target's last success goes into the same commit, because after a crash that is where the gap begins. */
static bool commit_scrape(struct feed *feed, struct decoded_snapshot *decoded, struct error *err)
{
    int64_t last_success_ms = feed->health.last_success_ms;

    health_buffer_set_success(&feed->health, decoded->input->received_ms);
    if (feed_commit(feed, &decoded->batch, err))
        return true;
    health_buffer_set_success(&feed->health, last_success_ms);
    return false;
}

static void record_skipped_gauges(struct feed *feed, const struct decoded_snapshot *decoded)
{
    const struct snapshot *snapshot = &decoded->snapshot;
    bool is_file = feed->kind == FEED_IMPORT;
    char detail[PATH_MAX + 256];

    snprintf(detail, sizeof detail,
             "%s: its in-use or goroutine columns are a difference of two states, as \"?seconds=\" gives, and were "
             "skipped; %s",
             decoded->input->name, is_file ? "--raw keeps them" : "take the profile without that");
    health_buffer_add_gap(&feed->health,
                          (struct gap){snapshot->end_ms - snapshot->duration_ms, snapshot->end_ms,
                                       .event = snapshot->skipped_event, .reason = GAP_DIFFERENCED_GAUGE, .count = 1,
                                       .detail = detail, .subject = is_file ? decoded->hash : NULL,
                                       .slack_ms = decoded->input->interval_ms + OVERLOAD_SLACK_MS});
}

static bool commit(struct feed *feed, struct decoded_snapshot *decoded, struct error *err)
{
    if (decoded->snapshot.skipped_gauges)
        record_skipped_gauges(feed, decoded);
    if (feed->kind == FEED_IMPORT)
        return commit_import(feed, decoded, err);
    if (feed->kind == FEED_SCRAPE)
        return commit_scrape(feed, decoded, err);
    add_sender_to_hash(feed, decoded);
    decoded->batch.prepare = prepare_push;
    return feed_commit(feed, &decoded->batch, err);
}

/* The stages together */

/* A gauge that gets the label of its process is a series of its own, so it is admitted under that name. */
static bool admit_events(struct decoded_snapshot *decoded, struct error *err)
{
    const struct profile *profile = &decoded->snapshot.profile;
    struct input *input = decoded->input;

    for (size_t i = 0; input->admit && i < profile->series.count; i++) {
        const struct series *series = &profile->series.items[i];
        const char *process = series->kind == KIND_GAUGE ? decoded->process : "";
        if (!input->admit(input, &profile->origin,
                          arena_printf(&decoded->arena, "%s%s", profile_string(profile, series->event), process), err))
            return false;
    }
    return true;
}

static struct decoded_snapshot *new_decoded(const struct feed *feed, struct input *input)
{
    assert(feed->kind != FEED_TAIL);
    input->decoded = malloc(sizeof *input->decoded);
    if (input->decoded)
        *input->decoded = (struct decoded_snapshot){.input = input, .arena.limit_bytes = feed->pipeline->job_bytes};
    else
        error_format_errno(input->err, "decode");
    return input->decoded;
}

bool snapshots_decode(struct feed *feed, struct input *input, const struct content *content)
{
    struct decoded_snapshot *decoded = new_decoded(feed, input);
    struct error *err = input->err;

    if (!decoded)
        return false;
    if (content_read_snapshot(content, input->options ? input->options : &feed->options, &input->claims, &feed->origin,
                              &decoded->arena, &decoded->snapshot, feed->kind == FEED_SCRAPE ? NULL : decoded->hash,
                              err) &&
        place(feed, decoded, err) && admit_events(decoded, err) && take_baseline(feed, decoded, err))
        return true;
    snapshots_release(input);
    return false;
}

bool snapshots_store(struct feed *feed, struct input *input)
{
    struct decoded_snapshot *decoded = input->decoded;

    assert(decoded->input == input); /* An input must not move while it waits for symbols. */
    bool is_subtracted = subtract_counters(feed, decoded, input->err);
    bool ok = is_subtracted && symbolize(feed, decoded, input->err) && commit(feed, decoded, input->err);

    /* A scrape that fails leaves the old baseline, so the next difference makes up for it. A file that fails can be
     * imported again, so the next file's difference must not cover it. The same holds for an endpoint that subtracts,
     * because it never sends that time again. */
    if (ok || (is_subtracted && (feed->kind == FEED_IMPORT || is_since_last_request(input))))
        keep_baseline(feed, decoded);
    snapshots_release(input);
    return ok;
}

bool snapshots_decode_part(struct feed *feed, struct input *input, struct snapshot_part *part, int64_t shift_ms,
                           struct decoded_part *result)
{
    struct decoded_snapshot *decoded = new_decoded(feed, input);
    struct error *err = input->err;

    *result = (struct decoded_part){0};
    if (!decoded)
        return false;
    const struct snapshot *snapshot = &decoded->snapshot;
    decoded->is_part = true;
    bool ok = content_read_part(part, &feed->options, &decoded->arena, &decoded->snapshot, err) &&
              place_part(feed, decoded, shift_ms, err) && admit_events(decoded, err) && symbolize(feed, decoded, err);
    snprintf(decoded->hash, sizeof decoded->hash, "%016" PRIx64, snapshot->digest);
    if (ok && snapshot->skipped_gauges)
        record_skipped_gauges(feed, decoded);
    decoded->batch.prepare = feed->kind == FEED_PUSH ? drop_repeated_part : drop_imported_repeats;
    *result = (struct decoded_part){snapshot, &decoded->batch, decoded->arena.used_bytes};
    return ok;
}
