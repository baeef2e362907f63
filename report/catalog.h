/* report/catalog.h: which services, events and times exist. */
#pragma once

#include <stdio.h>

#include "core/profile.h"

/* Says that a selection is empty, and what could be selected. */
void catalog_explain_empty(const struct profile *catalog, FILE *out);
/* Every series, with its labels and times. */
void catalog_write_json(const struct profile *catalog, FILE *out);
