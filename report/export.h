/* report/export.h: writes a selection of a database as a database of its own, all plain. Calls block. */
#pragma once

#include "query/dataset.h"

/* With no event in the selection it takes them all. The file at `path` is replaced only once the new one is whole. */
bool export_database(struct dataset *from, const struct selection *selection, const char *path, size_t *window_count,
                     struct error *err);
