/* report/web_ui.c: maps paths to the embedded files. The standalone file inlines the style sheet, the call tree as
 * JSON, and the script modules that draw it, each after the modules that it imports. */
#include "report/web_ui.h"

#include "report/web_files.h"

#define SCRIPT(name)                                                  \
    {                                                                 \
        "/" #name ".js", "text/javascript; charset=utf-8", web_##name \
    }

static const struct web_ui_file files[] = {
    {"/", "text/html; charset=utf-8", web_index},
    {"/style.css", "text/css; charset=utf-8", web_style},
    {"/icon.svg", "image/svg+xml", web_icon},
    SCRIPT(api),
    SCRIPT(app),
    SCRIPT(controls),
    SCRIPT(diff),
    SCRIPT(dom),
    SCRIPT(explorer),
    SCRIPT(flame),
    SCRIPT(format),
    SCRIPT(state),
    SCRIPT(table),
    SCRIPT(targets),
    SCRIPT(timeline),
    SCRIPT(tree),
};

const struct web_ui_file *web_ui_find(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (strcmp(files[i].path, path) == 0)
            return &files[i];
    return NULL;
}

/* The modules are joined into one script by leaving out their imports. For that to work, each import must be on one
 * line, and no two modules may define the same name. */
static void write_without_imports(const char *module, FILE *out)
{
    for (const char *line = module, *end; *line; line = end + (*end == '\n')) {
        end = strchrnul(line, '\n');
        if (strncmp(line, "import ", strlen("import ")) != 0)
            fprintf(out, "%.*s\n", (int)(end - line), line);
    }
}

bool web_ui_write_standalone(const struct drawn_tree *tree, const struct output *output, struct error *err)
{
    const char *const modules[] = {web_dom,   web_format, web_state,    web_tree,
                                   web_table, web_flame,  web_explorer, web_standalone};
    FILE *out = output->out;

    fprintf(out,
            "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
            "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
            "<meta http-equiv=\"Content-Security-Policy\" "
            "content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
            "<title>Stackwell</title>\n<style>\n%s</style>\n<main></main>\n<script type=\"application/json\" "
            "id=\"profile\">",
            web_style);
    if (!tree_write_json(tree, output, err))
        return false;
    fputs("</script>\n<script type=\"module\">\n", out);
    for (size_t i = 0; i < COUNT_OF(modules); i++)
        write_without_imports(modules[i], out);
    fputs("</script>\n</html>\n", out);
    return true;
}
