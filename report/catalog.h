/* report/catalog.h: tells the user which services, events and times have data. */
#pragma once

#include <stdio.h>

#include "core/profile.h"

/* Lists what could be selected, for a user whose selection was empty. */
void catalog_explain_empty(const struct profile *catalog, FILE *out);
