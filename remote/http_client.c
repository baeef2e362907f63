#include <stdlib.h>

#include "core/text.h"
#include "core/times.h"
#include "remote/curl_loop.h"

#define STATUS_NOT_MODIFIED 304

struct transfer {
    struct http_client *client;
    struct http_request *request;
    CURL *easy;
    struct curl_slist *headers;
    int64_t received_bytes;
    char curl_message[CURL_ERROR_SIZE];
    char complaint[160]; /* The start of a reply that is no success. Go's says what is wrong. */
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
        error_set(&request->error, ERROR_INPUT, "the reply is larger than max_response_size, %s",
                  unit_label((double)request->max_bytes, "bytes", "auto").text);
    } else if (!request->body->write(request->body, (struct bytes){(const uint8_t *)data, size}, &request->error)) {
        request->outcome = HTTP_SINK_FAILED;
    }
    return request->outcome == HTTP_OK ? size : 0;
}

static void describe_status(struct transfer *transfer, long status)
{
    char complaint[sizeof transfer->complaint];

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
        error_set(&request->error, ERROR_SYSTEM, "timed out after %s", duration_label(request->timeout_ms).text);
        return HTTP_TIMEOUT;
    }
    curl_easy_getinfo(transfer->easy, CURLINFO_OS_ERRNO, &system_code);
    errno = (int)system_code;
    if (code == CURLE_COULDNT_CONNECT && system_code)
        error_errno(&request->error, "connect");
    else
        error_set(&request->error, ERROR_SYSTEM, "%s",
                  *transfer->curl_message ? transfer->curl_message : curl_easy_strerror(code));
    return code == CURLE_TOO_MANY_REDIRECTS ? HTTP_BAD_STATUS : HTTP_UNREACHABLE;
}

static void on_transfer_done(CURL *easy, CURLcode code)
{
    char *context = NULL;

    curl_easy_getinfo(easy, CURLINFO_PRIVATE, &context);
    struct http_request *request = (struct http_request *)context;
    if (request->outcome == HTTP_OK)
        request->outcome = judge(request->transfer, code);
    http_cancel(request);
    request->on_done(request);
}

struct http_client *http_client_open(uv_loop_t *loop, struct error *err)
{
    struct http_client *client = curl_loop_open(loop, on_transfer_done);

    if (!client)
        error_set(err, ERROR_SYSTEM, "libcurl cannot start");
    return client;
}

static void configure(struct transfer *transfer)
{
    struct http_request *request = transfer->request;
    CURL *easy = transfer->easy;

    if (*request->etag) {
        char header[sizeof request->etag + 32];
        snprintf(header, sizeof header, "If-None-Match: %s", request->etag);
        transfer->headers = curl_slist_append(NULL, header);
    }
    curl_easy_setopt(easy, CURLOPT_URL, request->url);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, transfer->headers);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "stackwell/" STACKWELL_VERSION);
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(easy, CURLOPT_REDIR_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(easy, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(easy, CURLOPT_MAXREDIRS, (long)HTTP_MAX_REDIRECTS);
    /* A proxy in the environment is meant for the way out, and targets are usually near. */
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)request->timeout_ms);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    /* Otherwise a timeout or a cancellation waits, on the loop thread, for a slow name server. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->curl_message);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, request);
}

bool http_start(struct http_client *client, struct http_request *request)
{
    struct transfer *transfer = calloc(1, sizeof *transfer);

    request->outcome = HTTP_OK;
    request->transfer = transfer;
    if (transfer) {
        *transfer = (struct transfer){.client = client, .request = request, .easy = curl_easy_init()};
        configure(transfer);
        if (curl_multi_add_handle(client->multi, transfer->easy) == CURLM_OK)
            return true;
    }
    http_cancel(request);
    request->outcome = HTTP_SINK_FAILED;
    return error_set(&request->error, ERROR_SYSTEM, "out of memory");
}

void http_cancel(struct http_request *request)
{
    struct transfer *transfer = request->transfer;

    if (!transfer)
        return;
    curl_multi_remove_handle(transfer->client->multi, transfer->easy);
    curl_easy_cleanup(transfer->easy);
    curl_slist_free_all(transfer->headers);
    free(transfer);
    request->transfer = NULL;
}
