/* sources/pprof/check.c: `stackwell check` for a pprof target. It asks for each profile once and decodes it. What has
 * worked so far helps to explain what fails: a 404 after a success is one missing profile, not a missing handler. */
#include "sources/check.h"

#include "ingest/content.h"
#include "sources/endpoint.h"

struct checker {
    const struct target_config *target;
    enum pprof_profile profile; /* This is the one that is being tried. */
    size_t working_count;
    bool has_bare_addresses;
};

static void advise(const struct checker *checker, const struct http_request *request)
{
    /* Go refuses a CPU profile that is longer than its WriteTimeout, up to about version 1.19. Any other server may
     * simply hang up. */
    bool is_cut_off = checker->profile == PROFILE_CPU && checker->working_count && request->outcome == HTTP_UNREACHABLE;

    if (is_cut_off || check_peer_said(request, "WriteTimeout"))
        check_advise("The server's write timeout is shorter than cpu_duration, %s. Raise its WriteTimeout above that, "
                     "or lower cpu_duration",
                     duration_label(checker->target->pprof.cpu_duration_ms).text);
    else if (check_advise_on_request(request))
        return;
    else if (check_peer_said(request, "already in use"))
        check_advise("Something else is taking a CPU profile. Stop that, or take cpu out of profiles");
    else if (checker->working_count && request->status == 404)
        check_advise("Take %s out of profiles, or give its path in paths", pprof_profile_names[checker->profile]);
    else if (request->status == 404 || request->outcome == HTTP_OK)
        check_advise(
            "No pprof handlers are there. In Go, add: import _ \"net/http/pprof\". With a mux of your own, also: "
            "mux.Handle(\"/debug/pprof/\", http.DefaultServeMux). If they are elsewhere, put their path in the URL");
}

static bool describe_profile(const struct byte_source *body, void *context, struct error *err)
{
    struct checker *checker = context;
    struct arena arena = {0};
    struct content content;
    struct snapshot snapshot;
    bool ok = content_open(&content, body, INTERACTIVE_JOB_BYTES, err) &&
              content_read_snapshot(&content, &(struct decode_options){0}, NULL, NULL, &arena, &snapshot, NULL, err);

    if (ok) {
        check_say_events(pprof_profile_names[checker->profile], &snapshot.profile);
        checker->has_bare_addresses |=
            content.format == FORMAT_LEGACY && call_tree_needs_symbols(&snapshot.profile.tree, 0);
    }
    content_close(&content);
    arena_release(&arena);
    return ok;
}

/* Returns false if the failure is the whole server's, so that it is no use to ask for the other profiles. */
static bool try_profile(struct checker *checker, enum pprof_profile profile)
{
    const struct pprof_settings *settings = &checker->target->pprof;
    struct http_request request =
        endpoint_request(checker->target, settings->urls[profile], settings->durations_ms[profile]);

    checker->profile = profile;
    if (check_request(pprof_profile_names[profile], &request, describe_profile, checker))
        checker->working_count++;
    else
        advise(checker, &request);
    return checker->working_count || request.status == 200 || request.status >= 500;
}

bool pprof_check(const struct target_config *target)
{
    struct checker checker = {.target = target};

    /* The CPU profile, which is number 0, comes last, as it takes seconds. */
    for (size_t i = 1; i <= PROFILE_COUNT; i++)
        if (target->pprof.urls[i % PROFILE_COUNT] && !try_profile(&checker, i % PROFILE_COUNT))
            return false;
    if (checker.has_bare_addresses)
        check_advise("It sends addresses. Unless it serves symbols too, put its binary in symbols.paths");
    return checker.working_count == target->pprof.profiles.count;
}
