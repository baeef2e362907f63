/* report/web_ui.c: maps paths to the embedded files. The standalone file inlines the style sheet, the call tree as
 * JSON, and the script that draws it. */
#include "report/web_ui.h"

#include "report/web_files.h"

#define HTML_TYPE "text/html; charset=utf-8"

static const struct web_ui_file files[] = {
    {"/", HTML_TYPE, web_index},
    {"/app.js", "text/javascript; charset=utf-8", web_app},
    {"/style.css", "text/css; charset=utf-8", web_style},
    {"/icon.svg", "image/svg+xml", web_icon},
};

const struct web_ui_file web_ui_sign_in_page = {.content_type = HTML_TYPE, .text = web_sign_in};
const struct web_ui_file web_ui_wrong_host_page = {.content_type = HTML_TYPE, .text = web_wrong_host};

const struct web_ui_file *web_ui_find(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (strcmp(files[i].path, path) == 0)
            return &files[i];
    return NULL;
}

/* esbuild escapes any text in a script or a style sheet that would end its element. */
bool web_ui_write_standalone(const struct drawn_tree *tree, const struct output *output, struct error *err)
{
    FILE *out = output->out;

    fprintf(out,
            "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
            "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
            "<meta http-equiv=\"Content-Security-Policy\" "
            "content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
            "<title>Stackwell</title>\n<style>\n%s</style>\n<div id=\"page\"></div>\n"
            "<script type=\"application/json\" id=\"profile\">",
            web_style);
    if (!tree_write_json(tree, output, err))
        return false;
    fprintf(out, "</script>\n<script type=\"module\">\n%s</script>\n</html>\n", web_standalone);
    return true;
}
