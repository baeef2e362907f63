/* remote/http_transfer.c: a transfer holds a libcurl easy handle. The file follows the life of a request: the settings
 * go into the easy handle, callbacks receive the reply, and libcurl's result becomes an outcome. */
#include "remote/http_transfer.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "core/scanner.h"
#include "core/text.h"
#include "core/times.h"

#define STATUS_NOT_MODIFIED 304
#define STALL_BYTES_PER_SECOND 16384L /* A transfer that is slower than this for `stall_ms` has stalled. */
#define SYSTEM_BUNDLE_CACHE_SECONDS 300L
#define SECRET_MAX_BYTES (16 * KIB)
#define VERIFY_RESULT_UNSPECIFIED 1 /* OpenSSL's X509_V_ERR_UNSPECIFIED. Higher values are faults in a chain. */

struct transfer {
    CURLM *multi;
    struct http_request *request;
    CURL *easy;
    int connection; /* This was given to the transfer, and libcurl has not taken it yet. Otherwise it is -1. */
    struct curl_slist *headers, *connect_to; /* The easy handle only borrows these lists. */
    bool is_incomplete;                      /* Memory ran out for one of them, so the request must not be sent. */
    int64_t received_bytes;
    char curl_message[CURL_ERROR_SIZE];
    char error_body[400]; /* The start of an unsuccessful reply, where a server often says what is wrong. */
    size_t error_body_size;
};

/* Applying a request's settings. */

static void append(struct transfer *transfer, struct curl_slist **list, const char *item)
{
    struct curl_slist *longer = curl_slist_append(*list, item);

    *list = longer ? longer : *list;
    transfer->is_incomplete |= !longer;
}

/* Yields the secret's text, or "" if it is not set. A file is read into `arena` for each request, so that a rotated
 * secret takes effect without a reload. */
static bool secret_read(struct secret secret, struct arena *arena, const char **value, struct error *err)
{
    uint8_t block[SECRET_MAX_BYTES];
    struct bytes line = bytes_of("");

    *value = secret.text ? secret.text : "";
    if (!secret.file)
        return true;
    int fd = open(secret.file, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* A FIFO must not block the loop. */
    ssize_t size = fd < 0 ? -1 : read(fd, block, sizeof block);
    if (size < 0)
        error_errno(err, secret.file);
    if (fd >= 0)
        close(fd);
    if (size < 0)
        return false;

    struct bytes text = {block, (size_t)size};
    scan_line(&text, &line);
    *value = arena_printf(arena, "%.*s", (int)line.size, line.data);
    if (!line.size || !scan_end(&text) || size == (ssize_t)sizeof block || strchr(*value, '\r'))
        return error_set(err, ERROR_INPUT, "%s: it must hold one line, of less than 16 KiB", secret.file);
    return true;
}

static bool is_loopback(const char *host)
{
    struct in_addr address;

    return (inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET) ||
           strcmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0;
}

/* Sets the URL and the proxy. libcurl checks a certificate against the host in the URL. So `server_name` replaces that
 * host, and a CONNECT_TO rule leads the connection back to the real one. */
static void set_address(struct transfer *transfer, const struct http_settings *settings, struct arena *arena)
{
    const struct http_request *request = transfer->request;
    CURL *easy = transfer->easy;
    CURLU *url = curl_url();

    curl_url_set(url, CURLUPART_URL, request->url, 0);
    const char *host = url_copy_part(url, CURLUPART_HOST, arena);
    if (settings->server_name) {
        append(transfer, &transfer->connect_to, arena_printf(arena, "%s::%s:", settings->server_name, host));
        curl_url_set(url, CURLUPART_HOST, settings->server_name, 0);
    }
    curl_easy_setopt(easy, CURLOPT_URL,
                     settings->server_name ? url_copy_part(url, CURLUPART_URL, arena) : request->url);
    curl_easy_setopt(easy, CURLOPT_CONNECT_TO, transfer->connect_to);
    curl_easy_setopt(easy, CURLOPT_UNIX_SOCKET_PATH, settings->unix_socket);
    /* Without these two options, libcurl takes the proxy and its exceptions from the environment. */
    if (settings->proxy_url || !request->may_use_proxy || is_loopback(host)) {
        curl_easy_setopt(easy, CURLOPT_PROXY, settings->proxy_url ? settings->proxy_url : "");
        curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
    }
    curl_url_cleanup(url);
}

static void set_tls(const struct http_settings *settings, CURL *easy)
{
    char *system_bundle = NULL;

    curl_easy_getinfo(easy, CURLINFO_CAINFO, &system_bundle);
    if (settings->ca_file) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, settings->ca_file);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
        curl_easy_setopt(easy, CURLOPT_CA_CACHE_TIMEOUT, 0L); /* So that a new file takes effect. */
    } else if (system_bundle) {
        /* If libcurl also has a folder of authorities, it parses the bundle anew for each connection. That takes tens
         * of milliseconds on the loop thread, and most of a megabyte for as long as the connection lasts. */
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
        curl_easy_setopt(easy, CURLOPT_CA_CACHE_TIMEOUT, SYSTEM_BUNDLE_CACHE_SECONDS);
    }
    curl_easy_setopt(easy, CURLOPT_SSLCERT, settings->cert_file);
    curl_easy_setopt(easy, CURLOPT_SSLKEY, settings->key_file);
    curl_easy_setopt(easy, CURLOPT_KEYPASSWD, ""); /* Otherwise OpenSSL would prompt for a passphrase. */
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, (long)!settings->skips_verification);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, settings->skips_verification ? 0L : 2L);
}

static bool set_credentials(struct transfer *transfer, const struct http_settings *settings, struct arena *arena,
                            struct error *err)
{
    const char *user, *password, *credentials;

    if (!secret_read(settings->user, arena, &user, err) || !secret_read(settings->password, arena, &password, err) ||
        !secret_read(settings->credentials, arena, &credentials, err))
        return false;
    if (*user || *password) {
        curl_easy_setopt(transfer->easy, CURLOPT_USERNAME, user);
        curl_easy_setopt(transfer->easy, CURLOPT_PASSWORD, password);
    }
    if (*credentials)
        append(transfer, &transfer->headers,
               arena_printf(arena, "Authorization: %s %s",
                            settings->authorization_type ? settings->authorization_type : "Bearer", credentials));
    for (size_t i = 0; i < settings->headers.count; i++)
        append(transfer, &transfer->headers, settings->headers.items[i]);
    return true;
}

static const struct http_settings *settings_of(const struct http_request *request)
{
    static const struct http_settings plain;

    return request->settings ? request->settings : &plain;
}

static bool apply_settings(struct transfer *transfer, struct error *err)
{
    const struct http_settings *settings = settings_of(transfer->request);
    struct arena arena = {0}; /* libcurl copies each string that it is given. */

    set_address(transfer, settings, &arena);
    set_tls(settings, transfer->easy);
    bool ok = set_credentials(transfer, settings, &arena, err) && arena_check(&arena, err);
    arena_release(&arena);
    return ok;
}

static bool has_secrets(const struct http_request *request)
{
    const struct http_settings *settings = settings_of(request);

    return strchr(request->url, '@') || secret_is_set(settings->password) || secret_is_set(settings->credentials) ||
           settings->headers.count;
}

static const char *origin_of(CURLU *url, struct arena *arena)
{
    const char *scheme = url_copy_part(url, CURLUPART_SCHEME, arena), *host = url_copy_part(url, CURLUPART_HOST, arena);

    return arena_printf(arena, "%s://%s:%s", scheme, host, url_copy_part(url, CURLUPART_PORT, arena));
}

/* Whether a redirect to `location` is safe. libcurl withholds a password and a token from another origin by itself, but
 * it would send other headers and the client certificate there. */
static bool may_follow(const struct http_request *request, CURL *easy, const char *location)
{
    const struct http_settings *settings = settings_of(request);
    struct arena arena = {0};
    char *current = NULL;

    if (!settings->headers.count && !settings->cert_file)
        return true;
    CURLU *url = curl_url();
    curl_easy_getinfo(easy, CURLINFO_EFFECTIVE_URL, &current);
    curl_url_set(url, CURLUPART_URL, current, 0);
    const char *origin = origin_of(url, &arena);
    bool is_same = curl_url_set(url, CURLUPART_URL, location, 0) == CURLUE_OK && *origin &&
                   strcmp(origin, origin_of(url, &arena)) == 0;
    curl_url_cleanup(url);
    arena_release(&arena);
    return is_same;
}

/* Receiving the reply. */

static long status_of(const struct transfer *transfer)
{
    long status = 0;

    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

/* Receives the next part of the body. Returning less than `size` makes libcurl end the transfer. */
static size_t on_body(char *data, size_t one, size_t size, void *context)
{
    struct transfer *transfer = context;
    struct http_request *request = transfer->request;
    curl_off_t announced_bytes = 0;

    if (status_of(transfer) != 200) {
        size_t kept = MIN(size, sizeof transfer->error_body - transfer->error_body_size);
        memcpy(transfer->error_body + transfer->error_body_size, data, kept);
        transfer->error_body_size += kept;
        if (!request->error_body)
            return kept;
        kept = MIN(size, (size_t)(request->max_bytes - transfer->received_bytes));
        transfer->received_bytes += (int64_t)kept;
        struct bytes part = {(const uint8_t *)data, kept};
        return request->error_body->write(request->error_body, part, &request->error) ? kept : 0;
    }
    transfer->received_bytes += (int64_t)size;
    curl_easy_getinfo(transfer->easy, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &announced_bytes);
    if (MAX(transfer->received_bytes, announced_bytes) > request->max_bytes) {
        request->outcome = HTTP_TOO_LARGE;
        error_set(&request->error, ERROR_INPUT, "the reply is larger than %s, %s",
                  request->limit_name ? request->limit_name : "the limit", size_label(request->max_bytes).text);
    } else if (!request->body->write(request->body, (struct bytes){(const uint8_t *)data, size}, &request->error)) {
        request->outcome = HTTP_SINK_FAILED;
    }
    return request->outcome == HTTP_OK ? size : 0;
}

/* Receives each header line, and stops a redirect that is not safe to follow by returning less than `size`. */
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
    if (value.size < sizeof location && may_follow(transfer->request, transfer->easy, location))
        return size;
    transfer->request->outcome = HTTP_BAD_STATUS;
    error_set(
        &transfer->request->error, ERROR_INPUT,
        "it redirects to another host, which must not get its http_headers or certificate; name that host instead");
    return 0;
}

/* Deciding the outcome. */

/* Sets the error for an unsuccessful status, with the server's explanation where that is safe to show. */
static void describe_status(struct transfer *transfer, long status)
{
    char explanation[sizeof transfer->error_body];
    struct curl_header *header;

    /* A server may echo the credentials that it refuses, so its reply to a request with secrets is not shown. Two kinds
     * of reply never echo them: those of Go's pprof handlers, and a JSON error about the posted data. */
    bool is_about_body = transfer->request->post.data &&
                         (status == 400 || status == 413 || status == 422 || status == 429) &&
                         *transfer->error_body == '{';
    if (has_secrets(transfer->request) && !is_about_body &&
        curl_easy_header(transfer->easy, "X-Go-Pprof", 0, CURLH_HEADER, -1, &header) != CURLHE_OK)
        transfer->error_body_size = 0;
    text_printable(explanation, sizeof explanation,
                   (struct bytes){(const uint8_t *)transfer->error_body, transfer->error_body_size});
    for (size_t length = strlen(explanation); length > 0 && explanation[length - 1] == ' ';)
        explanation[--length] = '\0';
    error_set(&transfer->request->error, ERROR_INPUT, "HTTP %ld%s%s", status, *explanation ? ": " : "", explanation);
}

/* libcurl records the peer's address once the connection, with any TLS handshake, is complete. If the server has reset
 * it by then, the address stays empty and sending the request fails. */
static bool was_closed_at_once(const struct transfer *transfer, CURLcode code)
{
    char *peer = NULL;

    curl_easy_getinfo(transfer->easy, CURLINFO_PRIMARY_IP, &peer);
    return (code == CURLE_SEND_ERROR || code == CURLE_RECV_ERROR) && (!peer || !*peer);
}

static enum http_cause find_cause(const struct transfer *transfer, CURLcode code)
{
    long verify_result = 0;

    if (code == CURLE_COULDNT_RESOLVE_HOST)
        return HTTP_CAUSE_NAME_NOT_RESOLVED;
    if (code == CURLE_PEER_FAILED_VERIFICATION) {
        /* OpenSSL verifies the chain, and libcurl the name. So if OpenSSL found no fault, the name is wrong. */
        curl_easy_getinfo(transfer->easy, CURLINFO_SSL_VERIFYRESULT, &verify_result);
        return verify_result > VERIFY_RESULT_UNSPECIFIED ? HTTP_CAUSE_CERTIFICATE_UNTRUSTED
                                                         : HTTP_CAUSE_CERTIFICATE_NAME;
    }
    return was_closed_at_once(transfer, code) ? HTTP_CAUSE_CLOSED_AT_ONCE : HTTP_CAUSE_OTHER;
}

/* Sets the cause and the error of a transfer that libcurl could not complete. */
static void describe_failure(struct transfer *transfer, CURLcode code)
{
    struct http_request *request = transfer->request;
    long system_code = 0;

    curl_easy_getinfo(transfer->easy, CURLINFO_OS_ERRNO, &system_code);
    request->cause = find_cause(transfer, code);
    if (code == CURLE_COULDNT_CONNECT && system_code) {
        errno = (int)system_code;
        error_errno(&request->error, "connect");
    } else if (request->cause == HTTP_CAUSE_CLOSED_AT_ONCE) {
        error_set(&request->error, ERROR_SYSTEM,
                  "the server hung up at once; with TLS, is a client certificate required?");
    } else {
        error_set(&request->error, ERROR_SYSTEM, "%s",
                  *transfer->curl_message ? transfer->curl_message : curl_easy_strerror(code));
    }
    /* After any other failure, libcurl's errno may be left from an address that it tried before the one that worked. */
    if (code == CURLE_SEND_ERROR || code == CURLE_RECV_ERROR)
        request->error.system_code = (int)system_code;
}

/* Turns libcurl's result into an outcome, and sets the request's error or its ETag. */
static enum http_outcome classify(struct transfer *transfer, CURLcode code)
{
    struct http_request *request = transfer->request;
    long status = status_of(transfer);
    struct curl_header *etag;

    if (status == STATUS_NOT_MODIFIED && *request->etag)
        return HTTP_NOT_MODIFIED;
    /* The write error comes from on_body(), which stops reading an unsuccessful reply once it has enough of it. */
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
        curl_off_t elapsed_us = 0;
        curl_easy_getinfo(transfer->easy, CURLINFO_TOTAL_TIME_T, &elapsed_us);
        bool has_stalled = request->stall_ms && elapsed_us / 1000 < request->timeout_ms;
        error_set(&request->error, ERROR_SYSTEM,
                  has_stalled ? "timed out: next to nothing came for %s" : "timed out after %s",
                  duration_label(has_stalled ? request->stall_ms : request->timeout_ms).text);
        return HTTP_TIMEOUT;
    }
    describe_failure(transfer, code);
    return code == CURLE_TOO_MANY_REDIRECTS ? HTTP_BAD_STATUS : HTTP_UNREACHABLE;
}

/* Starting and ending a transfer. */

/* Sets the options that do not come from `request->settings`. */
static void configure(struct transfer *transfer)
{
    struct http_request *request = transfer->request;
    CURL *easy = transfer->easy;

    if (*request->etag) {
        char header[sizeof request->etag + 32];
        snprintf(header, sizeof header, "If-None-Match: %s", request->etag);
        append(transfer, &transfer->headers, header);
    }
    for (size_t i = 0; i < COUNT_OF(request->headers); i++)
        if (request->headers[i])
            append(transfer, &transfer->headers, request->headers[i]);
    if (request->post.data) {
        append(transfer, &transfer->headers, "Expect:"); /* Do not wait for "100 Continue". */
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->post.size);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request->post.data);
        /* A redirected POST must stay a POST. As a GET, it could succeed with nothing delivered. */
        curl_easy_setopt(easy, CURLOPT_POSTREDIR, (long)CURL_REDIR_POST_ALL);
    }
    if (request->stall_ms) {
        curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)request->stall_ms);
        curl_easy_setopt(easy, CURLOPT_LOW_SPEED_TIME, (long)divide_up(request->stall_ms, SECOND_MS));
        curl_easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, STALL_BYTES_PER_SECOND);
    }
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, transfer->headers);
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

static curl_socket_t give_connection(void *context, curlsocktype purpose, struct curl_sockaddr *address)
{
    struct transfer *transfer = context;
    int connection = transfer->connection;

    transfer->connection = -1;
    return connection;
}

static int skip_connecting(void *context, curl_socket_t fd, curlsocktype purpose)
{
    return CURL_SOCKOPT_ALREADY_CONNECTED;
}

/* The same address can stand for different processes in different namespaces, so the connection is never shared. A
 * redirect is not followed, since it could lead away from the process. */
static void use_given_connection(struct transfer *transfer)
{
    CURL *easy = transfer->easy;

    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, give_connection);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, skip_connecting);
    curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, 1L);
    curl_easy_setopt(easy, CURLOPT_FORBID_REUSE, 1L);
    curl_easy_setopt(easy, CURLOPT_FOLLOWLOCATION, 0L);
}

void http_transfer_free(struct http_request *request)
{
    struct transfer *transfer = request->transfer;

    if (!transfer)
        return;
    curl_multi_remove_handle(transfer->multi, transfer->easy);
    curl_easy_cleanup(transfer->easy);
    if (transfer->connection >= 0)
        close(transfer->connection);
    curl_slist_free_all(transfer->headers);
    curl_slist_free_all(transfer->connect_to);
    free(transfer);
    request->transfer = NULL;
}

static void reset_results(struct http_request *request, enum http_outcome outcome)
{
    request->outcome = outcome;
    request->cause = HTTP_CAUSE_OTHER;
    request->status = 0;
    request->retry_after_ms = 0;
    request->is_posted = request->has_wanted_header = false;
}

void http_transfer_refuse(struct http_request *request, const struct error *cause)
{
    reset_results(request, HTTP_UNREACHABLE);
    request->cause = HTTP_CAUSE_NO_CONNECTION_GIVEN;
    request->error = *cause;
}

bool http_transfer_start(CURLM *multi, struct http_request *request, int connection)
{
    struct transfer *transfer = calloc(1, sizeof *transfer);

    reset_results(request, HTTP_OK);
    request->transfer = transfer;
    if (!transfer && connection >= 0)
        close(connection);
    if (transfer) {
        *transfer = (struct transfer){multi, request, curl_easy_init(), connection};
        if (!apply_settings(transfer, &request->error)) {
            request->outcome = HTTP_NO_SECRET;
            http_transfer_free(request);
            return false;
        }
        configure(transfer);
        if (connection >= 0)
            use_given_connection(transfer);
        if (!transfer->is_incomplete && curl_multi_add_handle(multi, transfer->easy) == CURLM_OK)
            return true;
    }
    request->outcome = HTTP_SINK_FAILED;
    http_transfer_free(request);
    return error_set(&request->error, ERROR_SYSTEM, "out of memory");
}

void http_transfer_finish(struct http_request *request, CURLcode code)
{
    CURL *easy = request->transfer->easy;
    curl_off_t posted_bytes = 0, retry_after_s = 0;
    struct curl_header *header;

    curl_easy_getinfo(easy, CURLINFO_SIZE_UPLOAD_T, &posted_bytes);
    request->is_posted = request->post.size && (size_t)posted_bytes >= request->post.size;
    request->has_wanted_header = request->wanted_header && curl_easy_header(easy, request->wanted_header, 0,
                                                                            CURLH_HEADER, -1, &header) == CURLHE_OK;
    curl_easy_getinfo(easy, CURLINFO_RETRY_AFTER, &retry_after_s);
    request->retry_after_ms = MIN(MAX(retry_after_s, 0), INT32_MAX) * SECOND_MS;
    request->status = status_of(request->transfer);
    if (request->outcome == HTTP_OK) /* Otherwise one of our callbacks has ended the transfer, and said why. */
        request->outcome = classify(request->transfer, code);
    http_transfer_free(request);
}

void http_transfer_empty_name_cache(struct http_request *request)
{
    curl_easy_setopt(request->transfer->easy, CURLOPT_DNS_CACHE_TIMEOUT, 0L);
}
