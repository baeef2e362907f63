/* report/columns.c: keeps all cells until the table is written. One pass then measures the columns, and a second pads
 * them. */
#include "report/columns.h"

#include <assert.h>

#include "core/text.h"

void columns_add(struct columns *table, const char *const *cells, size_t count)
{
    for (size_t i = 0; i < count; i++)
        array_add(table->arena, &table->cells, cells[i]);
}

void columns_write(const struct columns *table, FILE *out)
{
    size_t count = strlen(table->alignments), widths[COLUMNS_MAX] = {0};

    assert(count > 0 && count <= COLUMNS_MAX);
    for (size_t i = 0; i < table->cells.count; i++)
        widths[i % count] = MAX(widths[i % count], text_width(table->cells.items[i]));
    /* Spaces are written only when text follows them, so that no line ends in any. */
    for (size_t i = 0, spaces = 0; i < table->cells.count; i++) {
        const char *cell = table->cells.items[i];
        size_t column = i % count, padding = widths[column] - text_width(cell);
        bool is_right = table->alignments[column] == 'r';
        spaces += is_right ? padding : 0;
        if (*cell) {
            text_print(out, "", spaces);
            text_print(out, cell, 0);
            spaces = 0;
        }
        spaces += 2 + (is_right ? 0 : padding);
        if (column + 1 == count) {
            fputc('\n', out);
            spaces = 0;
        }
    }
}
