/* cli/graphviz.h: has Graphviz draw a graph. */
#pragma once

#include <stdio.h>

#include "core/error.h"

/* Reads `dot` from its start, and writes to `svg`. Both must have file descriptors. It blocks until Graphviz exits. */
bool graphviz_draw(FILE *dot, FILE *svg, struct error *err);
