/* decoders/otlp/otlp.h: reads OpenTelemetry's profiles signal, of release 1.10 of OTLP and later. These are the
 * functions of its two rows in decoders/format.h. They keep no state. */
#pragma once

#include "decoders/format.h"

bool otlp_sniff(const struct format_probe *probe);
format_split_function otlp_split;

bool otlp_json_sniff(const struct format_probe *probe);
format_split_function otlp_json_split;
