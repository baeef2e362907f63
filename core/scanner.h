/* core/scanner.h: takes lines, words and numbers off the front of text. What fails takes nothing but blanks. */
#pragma once

#include "core/bytes.h"

/* False at the end of `text`. The line has no blanks at either end, and no line break. */
bool scan_line(struct bytes *text, struct bytes *line);
/* Takes all up to the first `separator`, and that too. If there is none it takes the rest. */
struct bytes scan_until(struct bytes *text, char separator);

/* These skip blanks first. */
struct bytes scan_word(struct bytes *text);
bool scan_literal(struct bytes *text, const char *literal);
/* Digits only, within 63 bits. */
bool scan_decimal(struct bytes *text, int64_t *value);
/* With or without "0x", within 64 bits. */
bool scan_hex(struct bytes *text, uint64_t *value);
/* Whether only blanks were left. */
bool scan_end(struct bytes *text);
