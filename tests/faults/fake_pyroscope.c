/* tests/faults/fake_pyroscope.c: the linker's --wrap option sends a forwarder's requests and its sleeps here. The
 * messages are those of Pyroscope 2.0. */
#include "tests/faults/fake_pyroscope.h"

#include <stdlib.h>
#include <time.h>

#include "core/byte_source.h"
#include "decoders/pprof/writer.h"
#include "exchange/pyroscope/codec.h"
#include "ingest/content.h"
#include "remote/http_client.h"
#include "tests/faults/fake_loop.h"
#include "tests/faults/faulty_disk.h"
#include "tests/support/support.h"

#define SERIES_LIMIT "Maximum active series limit exceeded (5000/5000)"

struct fake_pyroscope fake_pyroscope;

/* A status of 0 stands for no reply. */
struct verdict {
    long status;
    const char *message;
    bool is_kept;
};

static bool hangs(void)
{
    return fake_pyroscope.requests_before_hang && fake_pyroscope.request_count >= fake_pyroscope.requests_before_hang;
}

static struct verdict random_fault(void)
{
    static const struct verdict faults[] = {
        {429, "push rate limit exceeded"},
        {400, "sample type contains -"},
        {503, "service is unavailable"},
        {504, "deadline exceeded", true},
        {504, "deadline exceeded"},
        {0, NULL, true},
        {0},
        {429, SERIES_LIMIT, true},
    };

    /* A destination that ignores repeats is another Stackwell, which never gives the last of these answers. */
    return faults[fake_roll(COUNT_OF(faults) - fake_pyroscope.says_it_ignores_repeats)];
}

static const char *age_complaint(int64_t oldest_ms, struct arena *arena)
{
    time_t seconds = oldest_ms / SECOND_MS;
    struct tm parts;
    char start[32];

    strftime(start, sizeof start, "%F %T", gmtime_r(&seconds, &parts));
    return arena_printf(arena,
                        "profile with labels '{note=%2000s}' is outside of ingestion window (the ingestion window "
                        "starts at %s +0000 UTC)",
                        "long", start);
}

static struct verdict judge(const struct window *window, size_t plain_bytes, struct arena *arena)
{
    struct fake_pyroscope *server = &fake_pyroscope;
    int64_t now_ms = time_now_ms();

    if (hangs())
        return (struct verdict){.is_kept = true};
    if (server->bytes_per_second) {
        int64_t free_ms = MAX(server->free_ms, now_ms) + (int64_t)plain_bytes * SECOND_MS / server->bytes_per_second;
        if (free_ms > now_ms + SECOND_MS)
            return (struct verdict){429, "push rate limit exceeded"};
        server->free_ms = free_ms;
    }
    if (server->max_age_ms && window->start_ms <= now_ms - server->max_age_ms) {
        server->too_old_count++;
        return (struct verdict){400, age_complaint(now_ms - server->max_age_ms, arena)};
    }
    return server->fault_odds && !fake_roll(server->fault_odds) ? random_fault() : (struct verdict){200, NULL, true};
}

static int work_number(const struct call_tree *tree, uint32_t node)
{
    for (; node; node = tree->nodes.items[node].parent) {
        const char *name = call_tree_string(tree, call_tree_leaf(tree, node)->name);
        if (bytes_start_with(bytes_of(name), WORK_PREFIX))
            return (int)strtol(name + strlen(WORK_PREFIX), NULL, 10);
    }
    fail_msg("a stack has no work");
    return 0;
}

static struct verdict take_profile(struct bytes raw, struct arena *arena)
{
    struct memory_source source = memory_source_of(raw);
    struct content content;
    struct snapshot snapshot;
    struct error err;

    assert_succeeds(content_open(&content, &source.source, 64 * MIB, &err), &err);
    assert_succeeds(content_read_snapshot(&content, &(struct decode_options){0}, NULL,
                                          &(struct origin){"api", "host", "{}"}, arena, &snapshot, NULL, &err),
                    &err);
    content_close(&content);
    const struct profile *profile = &snapshot.profile;
    struct verdict verdict = judge(&profile->windows.items[0], pprof_plain_size(raw), arena);
    bool is_unconfirmed =
        verdict.status == 400 || verdict.status == 504 || !verdict.status || (verdict.status == 429 && verdict.is_kept);

    for (size_t i = 0; i < profile->samples.count; i++) {
        int number = work_number(&profile->tree, profile->samples.items[i].node);
        fake_pyroscope.kept[number] += verdict.is_kept ? profile->samples.items[i].count : 0;
        fake_pyroscope.is_unconfirmed[number] |= is_unconfirmed;
    }
    fake_pyroscope.throttled_count += verdict.status == 429;
    return verdict;
}

static struct verdict take_request(struct bytes body, struct arena *arena)
{
    struct error err;
    const Pyro__PushRequest *push = message_decode(&pyro__push_request__descriptor, body, ENCODING_PROTO, arena, &err);
    struct verdict first_failure = {200};

    assert_succeeds(push != NULL, &err);
    if (!push->n_series && hangs())
        return (struct verdict){0};
    if (!push->n_series && !fake_pyroscope.says_it_ignores_repeats)
        return (struct verdict){400, "no profiles received"};
    for (size_t i = 0; i < push->n_series; i++) {
        for (size_t j = 0; j < push->series[i]->n_samples; j++) {
            ProtobufCBinaryData raw = push->series[i]->samples[j]->raw_profile;
            struct verdict verdict = take_profile((struct bytes){raw.data, raw.len}, arena);
            if (first_failure.status == 200)
                first_failure = verdict;
        }
    }
    return first_failure;
}

static void answer(struct http_request *request)
{
    struct arena arena = {0};
    struct verdict verdict = take_request(request->post, &arena);

    fake_pyroscope.request_count++;
    request->is_posted = request->post.size > 0;
    request->status = verdict.status;
    request->outcome = verdict.status == 200 ? HTTP_OK : verdict.status ? HTTP_BAD_STATUS : HTTP_TIMEOUT;
    request->has_wanted_header = verdict.status == 200 && fake_pyroscope.says_it_ignores_repeats;
    if (request->outcome == HTTP_BAD_STATUS) {
        struct bytes reply = bytes_of(arena_printf(&arena, "{\"message\": \"%s\"}", verdict.message));
        assert_succeeds(request->error_body->write(request->error_body, reply, &request->error), &request->error);
    }
    arena_release(&arena);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap chooses these names. */
void __wrap_http_session_perform_all(struct http_session *session, struct http_request *requests, size_t count,
                                     const atomic_bool *cancelled, int64_t grace_ms);
void __wrap_uv_sleep(unsigned time_ms);

/* The requests of a round arrive in any order. A process whose power is cut reaches nobody. */
void __wrap_http_session_perform_all(struct http_session *session, struct http_request *requests, size_t count,
                                     const atomic_bool *cancelled, int64_t grace_ms)
{
    size_t first = fake_roll(count);

    fake_pyroscope.largest_round = MAX(fake_pyroscope.largest_round, count);
    for (size_t i = 0; i < count; i++) {
        struct http_request *request = &requests[(first + i) % count];
        if (faulty_disk_has_struck())
            request->outcome = HTTP_UNREACHABLE;
        else
            answer(request);
    }
}

void __wrap_uv_sleep(unsigned time_ms)
{
    fake_clock_advance(time_ms);
}
/* NOLINTEND(bugprone-reserved-identifier) */
