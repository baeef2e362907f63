/* remote/symbols/endpoint.c: the client side of pprof's symbol protocol.
 *
 * A request is a list of addresses such as "0x1a+0x2b", and the reply has a line of "0x1a name" for each address that
 * the server knows. Servers differ, so the resolver adapts: it changes from POST to GET if POST is not allowed, and
 * halves its batches while they are refused as too large. */
#include "remote/symbols/endpoint.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/demangle.h"
#include "core/gap.h"
#include "core/scanner.h"
#include "core/threads.h"
#include "remote/http_client.h"

#define POST_ADDRESSES 4096
#define GET_ADDRESSES 256 /* Servers commonly allow a request line 8 kB. */
#define REPLY_MAX_BYTES (16 * MIB)

/* One request, which asks for the lookup's offsets from index `first` up to `end`. */
struct http_call {
    struct byte_sink sink;
    struct lookup *lookup;
    size_t first, end;
    struct arena arena;
    byte_array reply;
    struct http_request request;
};

static bool keep_reply(struct byte_sink *sink, struct bytes bytes, struct error *err)
{
    struct http_call *call = (struct http_call *)sink;

    byte_array_append(&call->arena, &call->reply, bytes.data, bytes.size);
    return arena_check(&call->arena, err);
}

/* Go accepts only "+" between addresses, and nothing after the last. */
static const char *list_addresses(struct http_call *call)
{
    const struct lookup *lookup = call->lookup;
    byte_array list = {0};

    for (size_t i = call->first; i < call->end; i++) {
        char address[24];
        int size = snprintf(address, sizeof address, "%s0x%" PRIx64, list.count ? "+" : "",
                            module_address(lookup->module, lookup->offsets[i]));
        byte_array_append(&call->arena, &list, address, (size_t)size);
    }
    byte_array_append(&call->arena, &list, "", 1);
    return call->arena.failure ? "" : (const char *)list.items;
}

/* jeprof joins the names of inlined frames with "--", the outermost first. Returns the last such separator, or NULL.
 * The dashes of C++'s "operator--" are not one. */
static const uint8_t *find_last_separator(struct bytes names)
{
    for (size_t at = names.size; at-- > 3;) {
        bool is_operator = at >= 10 && memcmp(names.data + at - 10, "operator", 8) == 0;
        if (memcmp(names.data + at - 2, "--", 2) == 0 && !is_operator)
            return names.data + at - 2;
    }
    return NULL;
}

/* Converts a server's answer to the form of `frames` in struct symbol, with no files and no lines. */
static const char *frames_of(struct bytes names, struct arena *arena)
{
    const char *frames = "";

    for (size_t count = 0; names.size && count < SYMBOL_MAX_FRAMES; count++) {
        const uint8_t *separator = find_last_separator(names), *start = separator ? separator + 2 : names.data;
        struct demangled name, demangled;
        text_printable(name.text, sizeof name.text, (struct bytes){start, (size_t)(names.data + names.size - start)});
        frames = arena_printf(arena, "%s%s\t\t0\t0\n", frames, demangle(name.text, &demangled));
        names.size = separator ? (size_t)(separator - names.data) : 0;
    }
    return frames;
}

static int compare_offsets(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static void store_answer(struct http_call *call, uint64_t address, struct bytes name)
{
    struct lookup *lookup = call->lookup;
    uint64_t offset = address - module_address(lookup->module, 0);
    const uint64_t *asked =
        bsearch(&offset, lookup->offsets + call->first, call->end - call->first, sizeof offset, compare_offsets);

    /* Some servers answer an unknown address with itself. */
    if (asked && !bytes_start_with(name, "0x") && !bytes_start_with(name, "??"))
        lookup->answers[asked - lookup->offsets] = frames_of(name, lookup->arena);
}

/* If any line is malformed, the answers of the whole reply are discarded: it may not come from a symbol handler. */
static bool parse_reply(struct http_call *call, struct error *err)
{
    struct bytes text = byte_array_view(&call->reply);

    for (struct bytes line; scan_line(&text, &line);) {
        struct bytes name = line, number = scan_word(&name);
        uint64_t address;
        if (!line.size || bytes_start_with(line, "num_symbols:"))
            continue;
        if (bytes_start_with(number, "0x") && scan_hex(&number, &address) && !number.size) {
            scan_end(&name);
            store_answer(call, address, name);
            continue;
        }
        char shown[48];
        text_printable(shown, sizeof shown, line);
        memset(call->lookup->answers + call->first, 0, (call->end - call->first) * sizeof(char *));
        return error_set(err, ERROR_INPUT, "its reply is not a list of symbols: \"%s\"", shown);
    }
    return arena_check(call->lookup->arena, err);
}

static void send_request(const struct endpoint_resolver *endpoint, struct http_call *call)
{
    const char *addresses = list_addresses(call), *url = endpoint->address->url;

    call->request = (struct http_request){
        .url = endpoint->uses_get ? arena_printf(&call->arena, "%s?%s", url, addresses) : url,
        .settings = endpoint->http,
        .post = endpoint->uses_get ? (struct bytes){0} : bytes_of(addresses),
        .headers = {endpoint->uses_get ? NULL : "Content-Type: application/octet-stream"},
        .timeout_ms = endpoint->settings->timeout_ms,
        .max_bytes = REPLY_MAX_BYTES,
        .body = &call->sink,
    };
    http_perform(&call->request, call->lookup->cancelled);
}

/* Changes the method or the batch size if the status calls for it. Returns whether it did, so that a retry may work. */
static bool adapt(struct endpoint_resolver *endpoint, long status, size_t asked_count)
{
    bool is_too_large = status == 413 || status == 414 || status == 431;

    if (status == 405 && !endpoint->uses_get) {
        endpoint->uses_get = true;
        endpoint->batch_count = GET_ADDRESSES;
        return true;
    }
    if (is_too_large && asked_count > 1)
        endpoint->batch_count = asked_count / 2;
    return is_too_large && asked_count > 1;
}

/* Sends as many requests as the lookup needs. Sets `status` to the HTTP status of the last reply. */
static bool ask_for_all(struct endpoint_resolver *endpoint, struct lookup *lookup, long *status, struct error *err)
{
    bool ok = true;

    for (size_t first = 0; ok && first < lookup->count;) {
        struct http_call call = {
            .sink.write = keep_reply,
            .lookup = lookup,
            .first = first,
            .end = MIN(first + endpoint->batch_count, lookup->count),
        };
        send_request(endpoint, &call);
        *status = call.request.status;
        if (call.request.outcome == HTTP_OK) {
            ok = parse_reply(&call, err);
            first = call.end;
        } else if (!adapt(endpoint, *status, call.end - first)) {
            *err = call.request.error;
            ok = false;
        }
        arena_release(&call.arena);
    }
    return ok;
}

static bool prepare(struct resolver *resolver, struct lookup *lookup, struct error *err)
{
    struct endpoint_resolver *endpoint = (struct endpoint_resolver *)resolver;
    int64_t expiry_ms = endpoint->settings->miss_expiry_ms;
    long status = 0;

    ASSERT_MAY_BLOCK();
    /* Due times are shared by all processes of a build. Unless this endpoint answers, the addresses stay due, so that
     * its failure does not hold back another endpoint. */
    lookup->due_ms = time_now_ms();
    if (!backoff_is_due(&endpoint->backoff))
        return true;
    if (ask_for_all(endpoint, lookup, &status, err)) {
        endpoint->backoff = (struct backoff){0};
        lookup->due_ms = time_now_ms() + expiry_ms;
        return true;
    }
    endpoint->uses_get = false; /* The next answer may come from another version of the server. */
    endpoint->batch_count = POST_ADDRESSES;
    if (endpoint->address->is_guess && (status == 404 || status == 501)) { /* Many services have no endpoint. */
        backoff_fail(&endpoint->backoff, RETRY_FIRST_MS, expiry_ms);
        return true;
    }
    backoff_fail(&endpoint->backoff, RETRY_FIRST_MS, RETRY_LONGEST_MS);
    return error_wrap(err, "symbol endpoint %s", endpoint->address->shown);
}

struct endpoint_resolver endpoint_resolver_make(const struct symbol_endpoint *address,
                                                const struct symbol_settings *settings)
{
    return (struct endpoint_resolver){
        .resolver = {prepare, GAP_SYMBOL_ENDPOINT},
        .address = address,
        .settings = settings,
        .batch_count = POST_ADDRESSES,
    };
}
