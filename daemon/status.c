/* daemon/status.c: the reply is made on the loop thread, from memory alone. It never waits behind a query, so the web
 * UI can poll it to tell a daemon that is busy from one that has gone. */
#include "daemon/status.h"

#include <unistd.h>

#include "core/json.h"
#include "report/output.h"

static void write_process(const struct candidate *candidate, void *json)
{
    struct arena arena = {0};

    json_open_row(json);
    json_write_integer(json, "pid", candidate->process.id.pid);
    json_write_string(json, "service", candidate->process.service);
    json_write_string(json, "detail", candidate_describe(candidate, &arena));
    json_close_object(json);
    arena_release(&arena);
}

static enum MHD_Result handle_status(struct request *request)
{
    const struct collector *collector = ((const struct watchdog *)request->route->context)->collector;
    struct reply_buffer reply;
    struct error err;

    if (!reply_buffer_begin(&reply))
        return MHD_NO;

    struct json_writer json = {reply.out};
    json_open_object(&json, NULL);
    json_write_string(&json, "version", STACKWELL_VERSION);
    json_write_integer(&json, "pid", getpid());
    json_write_number(&json, "now", output_time(time_now_ms()).text);
    json_write_string(&json, "config", collector ? collector->current->file : NULL);
    json_write_bool(&json, "read_only", !collector);
    json_write_bool(&json, "discovers", collector && (collector->follower || collector->discoveries));
    json_write_bool(&json, "takes_pushes", collector && collector->first->push.is_enabled);
    json_open_array(&json, "uncollected");
    if (collector && collector->follower)
        follower_list_uncollected(collector->follower, write_process, &json);
    json_close_array(&json);
    return reply_buffer_send(&reply, request->connection,
                             json_finish(&json, &err) ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE, JSON_TYPE);
}

void status_add_route(struct server *server, struct watchdog *watchdog)
{
    server_add_route(server, &(struct route){API_PREFIX "daemon", ROUTE_GET, handle_status, .context = watchdog});
}
