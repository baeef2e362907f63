/* sources/check.c: prints findings, and chooses the advice for a request that has failed. The advice goes by the
 * request's outcome, cause, status and errno. */
#include "sources/check.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>

#include "core/files.h"
#include "core/text.h"

void check_say(const char *format, ...)
{
    char line[2048];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    text_print(stdout, line, 0);
    putchar('\n');
    fflush(stdout);
}

bool check_say_events(const char *name, const struct profile *profile)
{
    int64_t *counts = arena_array(profile->arena, profile->series.count, sizeof *counts);
    char list[512] = "";
    bool has_time = false;

    for (size_t i = 0; counts && i < profile->samples.count; i++) {
        int64_t *count = &counts[profile->windows.items[profile->samples.items[i].window].series];
        *count = add_saturating(*count, profile->samples.items[i].count);
    }
    for (size_t i = 0; counts && i < profile->series.count; i++) {
        const char *event = profile_string(profile, profile->series.items[i].event);
        has_time |= counts[i] && event_is_sampled_time(event);
        if (counts[i])
            text_join(list, sizeof list, ", ", arena_printf(profile->arena, "%s (%" PRId64 ")", event, counts[i]));
    }
    check_say("%s: ok, with %s%s", name, *list ? "samples of " : "no samples", list);
    return has_time;
}

bool check_request(const char *name, struct http_request *request,
                   bool (*describe)(const struct byte_source *body, void *context, struct error *err), void *context)
{
    static const atomic_bool never_cancelled;
    struct spool body;

    spool_init(&body, MIB);
    request->body = &body.sink;
    http_perform(request, &never_cancelled);
    request->body = NULL;
    bool ok = request->outcome == HTTP_OK && describe(&body.source, context, &request->error);
    spool_release(&body);
    if (!ok)
        check_say("%s: FAILED: %s", name, request->error.message);
    return ok;
}

bool check_peer_said(const struct http_request *request, const char *words)
{
    bool has_peer_words = request->outcome == HTTP_BAD_STATUS || request->outcome == HTTP_UNREACHABLE;

    return has_peer_words && strstr(request->error.message, words);
}

static const char *advice_on(const struct http_request *request)
{
    if (request->error.system_code == ECONNREFUSED)
        return "Nothing listens there. In Go, add: import _ \"net/http/pprof\" and go "
               "http.ListenAndServe(\"127.0.0.1:6060\", nil)";
    if (request->error.system_code == EACCES)
        return "Give this user access to that file or socket";
    if (request->cause == HTTP_CAUSE_NAME_NOT_RESOLVED)
        return "Check the host's name";
    if (request->cause == HTTP_CAUSE_CLOSED_AT_ONCE || check_peer_said(request, "certificate required"))
        return "The server wants a client certificate: set tls_config.cert_file and key_file";
    if (check_peer_said(request, "bad certificate"))
        return "The server wants a client certificate that it trusts: set tls_config.cert_file and key_file";
    if (request->cause == HTTP_CAUSE_CERTIFICATE_NAME)
        return "The certificate is for another name: set tls_config.server_name";
    if (request->cause == HTTP_CAUSE_CERTIFICATE_UNTRUSTED)
        return "Name the authority that signed it in tls_config.ca_file";
    if (check_peer_said(request, "wrong version number"))
        return "The server does not speak TLS: use http://";
    if (check_peer_said(request, "HTTPS server"))
        return "The server speaks TLS: use https://";
    if (request->status == 401 || request->status == 403)
        return "Set basic_auth or authorization, and try again with --config FILE SERVICE";
    if (request->outcome == HTTP_TOO_LARGE)
        return "Raise max_response_size";
    if (request->outcome == HTTP_TIMEOUT || request->error.system_code == ETIMEDOUT)
        return "Check for a firewall, or raise timeout";
    return NULL;
}

bool check_advise_on_request(const struct http_request *request)
{
    const char *advice = advice_on(request);

    if (advice)
        check_advise("%s", advice);
    return advice != NULL;
}
