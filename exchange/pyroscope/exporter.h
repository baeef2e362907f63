/* exchange/pyroscope/exporter.h: the exporter for Pyroscope's Push call, which another Stackwell accepts too. It keeps
 * no state, and its requests fit Pyroscope's default limits. */
#pragma once

#include "exchange/protocols.h"

extern const struct exporter pyroscope_exporter;
