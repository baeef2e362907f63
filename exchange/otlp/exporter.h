/* exchange/otlp/exporter.h: the exporter for OTLP over HTTP, which an OpenTelemetry Collector or another Stackwell
 * accepts. It keeps no state. */
#pragma once

#include "exchange/protocols.h"

extern const struct exporter otlp_exporter;
