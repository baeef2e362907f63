/* core/scanner.h: parses text by removing lines, words and numbers from the front of a view. Results point into the
 * text. A function that fails removes nothing but leading blanks. */
#pragma once

#include "core/bytes.h"

/* Removes the next line, and yields it without its line break and without blanks at its ends. Returns false if `text`
 * is empty. */
bool scan_line(struct bytes *text, struct bytes *line);
/* Returns the text before the first `separator`, and removes both. If there is no separator, that is all of the
 * text. */
struct bytes scan_until(struct bytes *text, char separator);

/* Each of the following functions skips leading blanks first. */

/* Removes and returns the text up to the next blank. */
struct bytes scan_word(struct bytes *text);
bool scan_literal(struct bytes *text, const char *literal);
/* Accepts a number with no sign that fits in 63 bits. */
bool scan_decimal(struct bytes *text, int64_t *value);
/* Accepts a number, with or without "0x", that fits in 64 bits. */
bool scan_hex(struct bytes *text, uint64_t *value);
/* Returns whether nothing but blanks was left. */
bool scan_end(struct bytes *text);
