/* exchange/pyroscope/codec.h: the messages of messages.proto, in the two encodings of the Connect protocol. A call of
 * that protocol is a plain POST with one message as its body. These functions keep no state, and suit any thread. */
#pragma once

#include "decoders/protobuf/codec.h"
#include "exchange/pyroscope/messages.pb-c.h"

#define PYROSCOPE_PUSH_PATH "/push.v1.PusherService/Push"
#define PROTO_TYPE "application/proto"

/* Refuses a Content-Type that is NULL or names neither encoding. */
bool encoding_check_content_type(const char *content_type, struct error *err);
/* `content_type` must have passed that check. */
enum encoding encoding_of(const char *content_type);
const char *encoding_content_type(enum encoding encoding);

/* The label lives in `arena`, and borrows `name` and `value`. Returns NULL on failure. */
Pyro__Label *label_new(const char *name, const char *value, struct arena *arena);
