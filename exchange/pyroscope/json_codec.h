/* exchange/pyroscope/json_codec.h: proto3's JSON mapping, for the types of field that messages.proto has. Only codec.c
 * uses it. */
#pragma once

#include "exchange/pyroscope/codec.h"

/* The message lives in `arena`. Returns NULL and sets `err` on failure. */
void *message_from_json(const ProtobufCMessageDescriptor *type, struct bytes input, struct arena *arena,
                        struct error *err);
/* The text in `out` lives in `arena`. */
bool message_to_json(const ProtobufCMessage *message, struct arena *arena, struct bytes *out, struct error *err);
