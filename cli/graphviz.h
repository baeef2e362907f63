/* cli/graphviz.h: has Graphviz draw a graph. */
#pragma once

#include <stdio.h>

#include "core/error.h"

/* Reads `dot` from its start, and writes to `svg`. Both are files with descriptors. */
bool graphviz_draw(FILE *dot, FILE *svg, struct error *err);
