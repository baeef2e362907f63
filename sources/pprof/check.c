#include "sources/check.h"
#include "ingest/content.h"
#include "ingest/pipeline.h"
#include "remote/http_client.h"
#include "remote/symbols/symbols.h"

/* The first whose text is in the message applies. */
static const struct {
    const char *text, *advice;
} remedies[] = {
    {"Connection refused", "Nothing listens there. In Go, add: import _ \"net/http/pprof\" and go "
                           "http.ListenAndServe(\"127.0.0.1:6060\", nil)"},
    {"Permission denied", "Give this user access to that file or socket"},
    {"resolve host", "Check the host's name"},
    {"certificate required", "The server wants a client certificate: set tls_config.cert_file and key_file"},
    {"bad certificate", "The server wants a client certificate that it trusts: set tls_config.cert_file and key_file"},
    {"subject name", "The certificate is for another name: set tls_config.server_name"},
    {"SSL certificate problem", "Name the authority that signed it in tls_config.ca_file"},
    {"wrong version number", "The server does not speak TLS: use http://"},
    {"HTTPS server", "The server speaks TLS: use https://"},
    {"HTTP 401", "Set basic_auth or authorization, and try again with --config FILE SERVICE"},
    {"HTTP 403", "Set basic_auth or authorization, and try again with --config FILE SERVICE"},
    {"already in use", "Something else is taking a CPU profile. Stop that, or take cpu out of profiles"},
    {"max_response_size", "Raise max_response_size"},
    {"timed out", "Check for a firewall, or raise timeout"},
};

struct probe {
    const struct target_config *target;
    size_t working_count;
    bool has_bare_addresses;
};

static void advise(const struct probe *probe, enum pprof_profile profile, const struct http_request *request)
{
    const char *message = request->error.message;
    /* Go refuses such a request up to 1.19 or so. Any server can simply hang up on it. */
    bool is_cut_off = profile == PROFILE_CPU && probe->working_count && request->outcome == HTTP_UNREACHABLE;

    if (is_cut_off || strstr(message, "WriteTimeout")) {
        check_advise("The server's write timeout is shorter than cpu_duration, %s. Raise its WriteTimeout above that, "
                     "or lower cpu_duration",
                     duration_label(probe->target->cpu_duration_ms).text);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(remedies); i++) {
        if (strstr(message, remedies[i].text)) {
            check_advise("%s", remedies[i].advice);
            return;
        }
    }
    if (probe->working_count && request->status == 404)
        check_advise("Take %s out of profiles, or give its path in paths", pprof_profile_names[profile]);
    else if (probe->target->pprof && (request->status == 404 || request->outcome == HTTP_OK))
        check_advise(
            "No pprof handlers are there. In Go, add: import _ \"net/http/pprof\". With a mux of your own, also: "
            "mux.Handle(\"/debug/pprof/\", http.DefaultServeMux). If they are elsewhere, put their path in the URL");
}

static bool describe_reply(struct probe *probe, const char *name, const struct spool *body, struct error *err)
{
    struct arena arena = {0};
    struct content content;
    struct snapshot snapshot;
    bool ok = content_open(&content, &body->source, INTERACTIVE_JOB_BYTES, err);

    if (ok && probe->target->jfr_url) {
        ok = content.format == FORMAT_JFR || error_set(err, ERROR_INPUT, "it is not a JFR recording");
        if (ok)
            check_say("%s: ok, %s", name, size_label((int64_t)content.source->size).text);
    } else if (ok && (ok = content_read_snapshot(&content, &(struct decode_options){0}, NULL, &arena, &snapshot, NULL,
                                                 err))) {
        check_say_events(name, &snapshot.profile);
        probe->has_bare_addresses |=
            content.format == FORMAT_LEGACY && call_tree_needs_symbols(&snapshot.profile.tree, 0);
    }
    content_close(&content);
    arena_release(&arena);
    return ok;
}

/* False if it is no use to ask for more. */
static bool try_profile(struct probe *probe, enum pprof_profile profile, const char *name, const char *url)
{
    static const atomic_bool never;
    const struct target_config *target = probe->target;
    struct spool body;
    struct http_request request = {.url = url,
                                   .settings = &target->http,
                                   .timeout_ms = target->timeout_ms + target->durations_ms[profile],
                                   .max_bytes = target->max_response_bytes,
                                   .limit_name = "max_response_size",
                                   .body = &body.sink};

    spool_init(&body, MIB);
    http_perform(&request, &never);
    bool ok = request.outcome == HTTP_OK && describe_reply(probe, name, &body, &request.error);
    spool_release(&body);
    if (!ok) {
        check_say("%s: FAILED: %s", name, request.error.message);
        advise(probe, profile, &request);
    }
    probe->working_count += ok;
    return probe->working_count || request.status == 200 || request.status >= 500;
}

bool check_url(const struct target_config *target)
{
    struct probe probe = {target};
    size_t wanted_count = 0;

    if (target->jfr_url)
        return try_profile(&probe, PROFILE_HEAP, "recording", target->jfr_url) && probe.working_count;
    /* The CPU profile comes last, as it takes seconds. */
    for (size_t i = 1; i <= PROFILE_COUNT; i++) {
        enum pprof_profile profile = i % PROFILE_COUNT;
        if (!target->profile_urls[profile])
            continue;
        wanted_count++;
        if (!try_profile(&probe, profile, pprof_profile_names[profile], target->profile_urls[profile]))
            return false;
    }
    if (probe.has_bare_addresses)
        check_advise("It sends addresses. Unless it serves symbols too, put its binary in symbols.paths");
    return probe.working_count == wanted_count;
}
