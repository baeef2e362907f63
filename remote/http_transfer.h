/* remote/http_transfer.h: one request under way, inside a libcurl multi handle that remote/http_client.c drives. It is
 * private to this folder. Only the thread that drives the multi handle may make these calls. */
#pragma once

#include "remote/curl.h"
#include "remote/http_client.h"

/* Adds a transfer for `request` to `multi`. On failure it sets the outcome, and leaves no transfer behind. The private
 * pointer of the transfer's easy handle is `request`. If `connection` is not -1, the transfer owns it, and uses no
 * other. */
bool http_transfer_start(CURLM *multi, struct http_request *request, int connection);
/* Sets the outcome of a request that got no connection from the helper. */
void http_transfer_refuse(struct http_request *request, const struct error *cause);
/* Makes libcurl forget all the names that it has resolved, when this transfer ends. */
void http_transfer_empty_name_cache(struct http_request *request);
/* Sets the request's outcome from libcurl's result, and frees the transfer. */
void http_transfer_finish(struct http_request *request, CURLcode code);
/* Ends the transfer with no outcome. Does nothing to a request that has none. */
void http_transfer_free(struct http_request *request);
