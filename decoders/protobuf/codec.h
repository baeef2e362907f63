/* decoders/protobuf/codec.h: reads and writes the messages that protobuf-c has compiled, in binary and in JSON. The
 * functions keep no state, and suit any thread. Both decoders recurse, so no message type may contain itself. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "core/arena.h"

enum encoding { ENCODING_PROTO, ENCODING_JSON };

/* All results live in `arena`. The functions that return a pointer return NULL on failure. */
void *message_new(const ProtobufCMessageDescriptor *type, struct arena *arena);
/* A message lists the fields that its type lacks in `unknown_fields`. In JSON, such a field has the tag 0, and its name
 * as its data. */
void *message_decode(const ProtobufCMessageDescriptor *type, struct bytes input, enum encoding encoding,
                     struct arena *arena, struct error *err);
/* It fails if `arena` has failed before, so the code that builds a message need not check each allocation. */
bool message_encode(const ProtobufCMessage *message, enum encoding encoding, struct arena *arena, struct bytes *out,
                    struct error *err);
