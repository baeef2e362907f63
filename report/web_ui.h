/* report/web_ui.h: the files of the web UI, which are bundled from web/ and compiled in. They are constant, so any
 * thread may read them. */
#pragma once

#include "report/tree.h"

struct web_ui_file {
    const char *path, *content_type, *text;
};

/* These explain a request that was refused, for lack of the token or for its Host header. They load nothing else. */
extern const struct web_ui_file web_ui_sign_in_page, web_ui_wrong_host_page;

/* Returns NULL if the web UI has no file at that path. */
const struct web_ui_file *web_ui_find(const char *path);
/* Writes a flame graph and its table as one HTML file that loads nothing else. */
bool web_ui_write_standalone(const struct drawn_tree *tree, const struct output *output, struct error *err);
