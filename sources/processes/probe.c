/* sources/processes/probe.c: a probe asks for /debug/pprof/cmdline, which costs the program nothing. The answer must be
 * the process's own command line. That tells it from a server that answers every path, and from a proxy that passes the
 * request on to another program. */
#include "sources/processes/probe.h"

#include <arpa/inet.h>
#include <inttypes.h>

#include "core/scanner.h"
#include "core/text.h"
#include "host/client.h"
#include "sources/check.h"

#define COMMAND_LINE_MAX_BYTES (8 * MIB)

struct listener_label listener_label(const struct listener *listener)
{
    const struct in6_addr *address = &listener->address;
    bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(address);
    char host[INET6_ADDRSTRLEN] = "";
    struct listener_label label;

    inet_ntop(is_ipv4 ? AF_INET : AF_INET6, is_ipv4 ? &address->s6_addr[12] : address->s6_addr, host, sizeof host);
    if (address_is_wildcard(address))
        snprintf(label.text, sizeof label.text, "localhost:%" PRId32, listener->port);
    else
        snprintf(label.text, sizeof label.text, is_ipv4 ? "%s:%" PRId32 : "[%s]:%" PRId32, host, listener->port);
    return label;
}

struct http_request probe_init(struct probe *probe, const struct process *process, const struct listener *listener,
                               int64_t timeout_ms)
{
    *probe = (struct probe){.settings.process_socket = {process->id, listener->inode}};
    snprintf(probe->url, sizeof probe->url, "http://%s/debug/pprof/cmdline", listener_label(listener).text);
    memcpy(probe->first_argument, process->first_argument, sizeof probe->first_argument);
    spool_init(&probe->body, 64 * KIB);
    return (struct http_request){
        .url = probe->url,
        .settings = &probe->settings,
        .timeout_ms = timeout_ms,
        .max_bytes = COMMAND_LINE_MAX_BYTES,
        .body = &probe->body.sink,
        .wanted_header = "X-Go-Pprof",
    };
}

static bool has_own_command_line(const struct probe *probe)
{
    uint8_t start[PROCESS_NAME_BYTES];
    struct bytes arguments = {start, MIN(probe->body.source.size, sizeof start)};
    char first[PROCESS_NAME_BYTES];
    struct error ignored;

    if (!arguments.size || !probe->body.source.read(&probe->body.source, 0, start, arguments.size, &ignored))
        return false;
    text_printable(first, sizeof first, scan_until(&arguments, '\0'));
    return strcmp(first, probe->first_argument) == 0;
}

enum probe_result probe_judge(const struct probe *probe, const struct http_request *request)
{
    /* A program that hides its command line and has the other handlers answers with pprof's own "Unknown profile". */
    if (request->outcome == HTTP_OK ? has_own_command_line(probe) : request->has_wanted_header)
        return PROBE_SERVES;
    if (request->status == 401 || request->status == 403)
        return PROBE_WANTS_CREDENTIALS;
    if (check_peer_said(request, "HTTPS server"))
        return PROBE_WANTS_TLS;
    if (request->outcome == HTTP_TIMEOUT)
        return PROBE_SILENT;
    if (request->cause != HTTP_CAUSE_NO_CONNECTION_GIVEN)
        return PROBE_OTHER;
    return host_helper_is_missing(&request->error) ? PROBE_UNTRIED : PROBE_UNREACHABLE;
}

void probe_release(struct probe *probe)
{
    spool_release(&probe->body);
}
