/* decoders/protobuf/json.h: proto3's JSON mapping. Most callers want decoders/protobuf/codec.h instead. */
#pragma once

#include "core/json_reader.h"
#include "decoders/protobuf/codec.h"

/* Reads the next value of `json` as a message, which lives in `arena`. Returns NULL and sets `err` on failure. */
void *message_read_json(const ProtobufCMessageDescriptor *type, struct json_reader *json, struct arena *arena,
                        struct error *err);
/* The text in `out` lives in `arena`. */
bool message_to_json(const ProtobufCMessage *message, struct arena *arena, struct bytes *out, struct error *err);
