#include <stdlib.h>
#include <strings.h>

#include "core/scanner.h"
#include "core/text.h"
#include "core/times.h"
#include "remote/curl_loop.h"
#include "remote/curl_options.h"

#define STATUS_NOT_MODIFIED 304
#define STALL_BYTES_PER_SECOND 16384L
#define CANCEL_POLL_MS 100

struct transfer {
    CURLM *multi;
    struct http_request *request;
    CURL *easy;
    struct curl_lists lists;
    int64_t received_bytes;
    char curl_message[CURL_ERROR_SIZE];
    char complaint[400]; /* The start of a reply that is no success. Go's says what is wrong. */
    size_t complaint_size;
};

static long status_of(const struct transfer *transfer)
{
    long status = 0;

    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

/* To return less than was given ends the transfer. */
static size_t on_body(char *data, size_t one, size_t size, void *context)
{
    struct transfer *transfer = context;
    struct http_request *request = transfer->request;
    curl_off_t announced_bytes = 0;

    if (status_of(transfer) != 200) {
        size_t kept = MIN(size, sizeof transfer->complaint - transfer->complaint_size);
        memcpy(transfer->complaint + transfer->complaint_size, data, kept);
        transfer->complaint_size += kept;
        return kept;
    }
    transfer->received_bytes += (int64_t)size;
    curl_easy_getinfo(transfer->easy, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &announced_bytes);
    if (MAX(transfer->received_bytes, announced_bytes) > request->max_bytes) {
        request->outcome = HTTP_TOO_LARGE;
        error_set(&request->error, ERROR_INPUT, "the reply is larger than %s, %s",
                  request->limit_name ? request->limit_name : "the limit",
                  unit_label((double)request->max_bytes, "bytes", "auto").text);
    } else if (!request->body->write(request->body, (struct bytes){(const uint8_t *)data, size}, &request->error)) {
        request->outcome = HTTP_SINK_FAILED;
    }
    return request->outcome == HTTP_OK ? size : 0;
}

static void describe_status(struct transfer *transfer, long status)
{
    char complaint[sizeof transfer->complaint];
    struct curl_header *header;

    /* A server may repeat the credentials that it has refused. Go's pprof handlers do not, nor does one that finds
     * fault with what was posted. */
    bool is_about_body = transfer->request->post.data &&
                         (status == 400 || status == 413 || status == 422 || status == 429) &&
                         *transfer->complaint == '{';
    if (http_request_has_secrets(transfer->request) && !is_about_body &&
        curl_easy_header(transfer->easy, "X-Go-Pprof", 0, CURLH_HEADER, -1, &header) != CURLHE_OK)
        transfer->complaint_size = 0;
    text_printable(complaint, sizeof complaint,
                   (struct bytes){(const uint8_t *)transfer->complaint, transfer->complaint_size});
    for (size_t length = strlen(complaint); length > 0 && complaint[length - 1] == ' ';)
        complaint[--length] = '\0';
    error_set(&transfer->request->error, ERROR_INPUT, "HTTP %ld%s%s", status, *complaint ? ": " : "", complaint);
}

static enum http_outcome judge(struct transfer *transfer, CURLcode code)
{
    struct http_request *request = transfer->request;
    long status = status_of(transfer), system_code = 0;
    struct curl_header *etag;

    if (status == STATUS_NOT_MODIFIED && *request->etag)
        return HTTP_NOT_MODIFIED;
    if (status != 200 && (code == CURLE_OK || code == CURLE_WRITE_ERROR)) {
        describe_status(transfer, status);
        return HTTP_BAD_STATUS;
    }
    if (code == CURLE_OK) {
        bool has_etag = curl_easy_header(transfer->easy, "ETag", 0, CURLH_HEADER, -1, &etag) == CURLHE_OK &&
                        strlen(etag->value) < sizeof request->etag;
        text_printable(request->etag, sizeof request->etag, bytes_of(has_etag ? etag->value : ""));
        return HTTP_OK;
    }
    if (code == CURLE_OPERATION_TIMEDOUT) {
        curl_off_t spent_us = 0;
        curl_easy_getinfo(transfer->easy, CURLINFO_TOTAL_TIME_T, &spent_us);
        bool has_stalled = request->stall_ms && spent_us / 1000 < request->timeout_ms;
        error_set(&request->error, ERROR_SYSTEM,
                  has_stalled ? "timed out: next to nothing came for %s" : "timed out after %s",
                  duration_label(has_stalled ? request->stall_ms : request->timeout_ms).text);
        return HTTP_TIMEOUT;
    }
    curl_easy_getinfo(transfer->easy, CURLINFO_OS_ERRNO, &system_code);
    errno = (int)system_code;
    if (code == CURLE_COULDNT_CONNECT && system_code)
        error_errno(&request->error, "connect");
    else if (strstr(transfer->curl_message, "getpeername"))
        error_set(&request->error, ERROR_SYSTEM,
                  "the server hung up at once; with TLS, is a client certificate required?");
    else
        error_set(&request->error, ERROR_SYSTEM, "%s",
                  *transfer->curl_message ? transfer->curl_message : curl_easy_strerror(code));
    return code == CURLE_TOO_MANY_REDIRECTS ? HTTP_BAD_STATUS : HTTP_UNREACHABLE;
}

static void finish(struct http_request *request, CURLcode code)
{
    request->status = status_of(request->transfer);
    if (request->outcome == HTTP_OK)
        request->outcome = judge(request->transfer, code);
    http_cancel(request);
}

static void on_transfer_done(CURL *easy, CURLcode code)
{
    char *context = NULL;

    curl_easy_getinfo(easy, CURLINFO_PRIVATE, &context);
    struct http_request *request = (struct http_request *)context;
    finish(request, code);
    request->on_done(request);
}

struct http_client *http_client_open(uv_loop_t *loop, struct error *err)
{
    struct http_client *client = curl_loop_open(loop, on_transfer_done);

    if (!client)
        error_set(err, ERROR_SYSTEM, "libcurl cannot start");
    return client;
}

/* To return less than was given ends the transfer. */
static size_t on_header(char *data, size_t one, size_t size, void *context)
{
    struct transfer *transfer = context;
    struct bytes rest = {(const uint8_t *)data, size}, name = scan_until(&rest, ':'), value = bytes_of("");
    char location[2048];

    if (status_of(transfer) / 100 != 3 || name.size != strlen("location") ||
        strncasecmp(data, "location", name.size) != 0)
        return size;
    scan_line(&rest, &value);
    snprintf(location, sizeof location, "%.*s", (int)value.size, value.data);
    if (value.size < sizeof location && http_request_may_follow(transfer->request, transfer->easy, location))
        return size;
    transfer->request->outcome = HTTP_BAD_STATUS;
    error_set(
        &transfer->request->error, ERROR_INPUT,
        "it redirects to another host, which must not get its http_headers or certificate; name that host instead");
    return 0;
}

static void configure(struct transfer *transfer)
{
    struct http_request *request = transfer->request;
    CURL *easy = transfer->easy;

    if (*request->etag) {
        char header[sizeof request->etag + 32];
        snprintf(header, sizeof header, "If-None-Match: %s", request->etag);
        curl_lists_add_header(&transfer->lists, header);
    }
    for (size_t i = 0; i < COUNT_OF(request->headers); i++)
        if (request->headers[i])
            curl_lists_add_header(&transfer->lists, request->headers[i]);
    if (request->post.data) {
        curl_lists_add_header(&transfer->lists, "Expect:");
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->post.size);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request->post.data);
        /* As a GET, it could succeed with nothing delivered. */
        curl_easy_setopt(easy, CURLOPT_POSTREDIR, (long)CURL_REDIR_POST_ALL);
    }
    if (request->stall_ms) {
        curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)request->stall_ms);
        curl_easy_setopt(easy, CURLOPT_LOW_SPEED_TIME, (long)divide_up(request->stall_ms, SECOND_MS));
        curl_easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, STALL_BYTES_PER_SECOND);
    }
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, transfer->lists.headers);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "stackwell/" STACKWELL_VERSION);
    /* libcurl 7.88 keeps a failed HTTP/2 connection, and gives its error to the next transfer, of whatever target. */
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(easy, CURLOPT_REDIR_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(easy, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(easy, CURLOPT_MAXREDIRS, (long)HTTP_MAX_REDIRECTS);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)request->timeout_ms);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    /* Otherwise a timeout or a cancellation waits, on the loop thread, for a slow name server. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->curl_message);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, request);
}

static bool start(CURLM *multi, struct http_request *request)
{
    struct transfer *transfer = calloc(1, sizeof *transfer);

    request->outcome = HTTP_OK;
    request->status = 0;
    request->transfer = transfer;
    if (transfer)
        *transfer = (struct transfer){.multi = multi, .request = request, .easy = curl_easy_init()};
    if (transfer && !http_settings_apply(request, transfer->easy, &transfer->lists, &request->error)) {
        request->outcome = HTTP_NO_SECRET;
    } else {
        if (transfer)
            configure(transfer);
        if (transfer && curl_multi_add_handle(multi, transfer->easy) == CURLM_OK)
            return true;
        request->outcome = HTTP_SINK_FAILED;
        error_set(&request->error, ERROR_SYSTEM, "out of memory");
    }
    http_cancel(request);
    return false;
}

bool http_start(struct http_client *client, struct http_request *request)
{
    return start(client->multi, request);
}

void http_session_perform(struct http_session *session, struct http_request *request, const atomic_bool *cancelled)
{
    int count;

    if (!session->multi)
        session->multi = curl_multi_init();
    if (!start(session->multi, request))
        return;
    while (curl_multi_perform(session->multi, &count) == CURLM_OK && count && !*cancelled)
        curl_multi_poll(session->multi, NULL, 0, CANCEL_POLL_MS, NULL);
    CURLMsg *message = curl_multi_info_read(session->multi, &count);
    finish(request, message ? message->data.result : CURLE_ABORTED_BY_CALLBACK);
}

void http_session_end(struct http_session *session)
{
    curl_multi_cleanup(session->multi);
    session->multi = NULL;
}

void http_perform(struct http_request *request, const atomic_bool *cancelled)
{
    struct http_session session = {0};

    http_session_perform(&session, request, cancelled);
    http_session_end(&session);
}

void http_cancel(struct http_request *request)
{
    struct transfer *transfer = request->transfer;

    if (!transfer)
        return;
    curl_multi_remove_handle(transfer->multi, transfer->easy);
    curl_easy_cleanup(transfer->easy);
    curl_lists_free(&transfer->lists);
    free(transfer);
    request->transfer = NULL;
}
