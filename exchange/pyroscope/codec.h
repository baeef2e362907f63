/* exchange/pyroscope/codec.h: the messages of messages.proto, in the two encodings of the Connect protocol. */
#pragma once

#include "core/arena.h"
#include "exchange/pyroscope/messages.pb-c.h"

enum encoding { ENCODING_PROTO, ENCODING_JSON };

/* All results live in `arena`. Those that are pointers are NULL on failure. */
void *message_new(const ProtobufCMessageDescriptor *type, struct arena *arena);
void *message_decode(const ProtobufCMessageDescriptor *type, struct bytes input, enum encoding encoding,
                     struct arena *arena, struct error *err);
bool message_encode(const ProtobufCMessage *message, enum encoding encoding, struct arena *arena, struct bytes *out,
                    struct error *err);

/* Borrows its text. */
Pyro__Label *label_new(const char *name, const char *value, struct arena *arena);
