/* report/web_ui.h: the files of web/, which are compiled in. */
#pragma once

#include "query/summary.h"

struct web_ui_file {
    const char *path, *content_type, *text;
};

/* NULL if the page has no such path. */
const struct web_ui_file *web_ui_find(const char *path);
/* A flame graph and its table in one HTML file that loads nothing. */
void web_ui_write_standalone(const struct summary *summary, const struct output *output);
