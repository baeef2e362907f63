/* exchange/pyroscope/json_codec.h: proto3's JSON mapping, for the types of field that messages.proto has. Private to
 * codec.c. */
#pragma once

#include "exchange/pyroscope/codec.h"

void *message_from_json(const ProtobufCMessageDescriptor *type, struct bytes input, struct arena *arena,
                        struct error *err);
bool message_to_json(const ProtobufCMessage *message, struct arena *arena, struct bytes *out, struct error *err);
