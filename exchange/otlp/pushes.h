/* exchange/otlp/pushes.h: receives OTLP profiles over HTTP, in binary or JSON. */
#pragma once

#include "exchange/protocols.h"

#define OTLP_PATH "/v1development/profiles"
#define OTLP_PROTO_TYPE "application/x-protobuf"

extern const struct push_protocol otlp_push_protocol;
