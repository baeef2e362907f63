/* sources/check.h: what the `check` functions of the source types share. They print to standard output, for
 * `stackwell check`, and they block. */
#pragma once

#include "core/byte_source.h"
#include "core/profile.h"
#include "remote/http_client.h"

/* Prints one line of findings. Any text is safe in it. */
void check_say(const char *format, ...) PRINTF_LIKE(1);
/* Prints one line on what to do about the finding before it. */
#define check_advise(...) check_say("  -> " __VA_ARGS__)
/* Prints `name`, and the profile's events with their counts. Returns whether it has samples of CPU or wall time. */
bool check_say_events(const char *name, const struct profile *profile);

/* Makes the request, and has `describe` print what its body holds. If either fails, it prints why, after `name`. */
bool check_request(const char *name, struct http_request *request,
                   bool (*describe)(const struct byte_source *body, void *context, struct error *err), void *context);
/* Prints advice on a failed request, if the failure is one that any HTTP target can have. Returns whether it was. */
bool check_advise_on_request(const struct http_request *request);
/* Whether the failed request's message quotes these words of the server, or of the TLS library. Only use it for a
 * failure that neither of them gives a code for. */
bool check_peer_said(const struct http_request *request, const char *words);
