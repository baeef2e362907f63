/* exchange/pyroscope/codec.h: the messages of messages.proto, in the two encodings of the Connect protocol. A call of
 * that protocol is a plain POST with one message as its body. These functions keep no state, and suit any thread. */
#pragma once

#include "core/arena.h"
#include "exchange/pyroscope/messages.pb-c.h"

#define PYROSCOPE_PUSH_PATH "/push.v1.PusherService/Push"
#define PROTO_TYPE "application/proto"

enum encoding { ENCODING_PROTO, ENCODING_JSON };

/* Refuses a Content-Type that is NULL or names neither encoding. */
bool encoding_check_content_type(const char *content_type, struct error *err);
/* `content_type` must have passed that check. */
enum encoding encoding_of(const char *content_type);
const char *encoding_content_type(enum encoding encoding);

/* All results live in `arena`. The functions that return a pointer return NULL on failure. */
void *message_new(const ProtobufCMessageDescriptor *type, struct arena *arena);
void *message_decode(const ProtobufCMessageDescriptor *type, struct bytes input, enum encoding encoding,
                     struct arena *arena, struct error *err);
/* It fails if `arena` has failed before, so the code that builds a message need not check each allocation. */
bool message_encode(const ProtobufCMessage *message, enum encoding encoding, struct arena *arena, struct bytes *out,
                    struct error *err);
/* The label borrows `name` and `value`. */
Pyro__Label *label_new(const char *name, const char *value, struct arena *arena);
