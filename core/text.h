/* core/text.h: makes text from outside valid, and safe to show. */
#pragma once

#include <stdio.h>

#include "core/arena.h"

/* The longest name, path or label value that is kept. A longer one is cut at a character. */
#define TEXT_MAX_BYTES (16 * KIB)

/* True for UTF-8 that has no NUL and is within TEXT_MAX_BYTES. */
bool text_is_valid(struct bytes text);
/* Appends a valid form of `text`: U+FFFD for each byte that is not UTF-8, and a space for NUL. */
void text_append_valid(struct arena *arena, byte_array *out, struct bytes text);
void text_append_code_point(struct arena *arena, byte_array *out, uint32_t code_point);

/* A frame's name as it stands in a collapsed stack: ':' for ';', and a space for a control character.
 * Returns `name` itself if that needs no change. */
const char *text_collapsed(struct arena *arena, const char *name);
/* Takes one character off `text`, which is not empty. Returns it, a space for a control character, or U+FFFD. */
struct bytes text_take_printable(struct bytes *text);
/* Copies to `out` one valid line with no control characters, cut to fit. */
void text_printable(char *out, size_t out_size, struct bytes text);
/* Writes `text` so that it cannot drive a terminal, then spaces up to `width` characters. */
void text_print(FILE *out, const char *text, size_t width);
/* The number of characters in valid text. */
size_t text_width(const char *text);

/* The fewest letters to add, drop or change to get from one to the other, case aside. Only their starts count. */
size_t text_distance(const char *a, const char *b);
bool text_ends_with(const char *text, const char *suffix);
/* What follows the last slash. */
const char *text_base_name(const char *path);
/* Appends `word` to a NUL-terminated list, after `separator` unless it is the first. Cuts to fit. */
void text_join(char *list, size_t list_size, const char *separator, const char *word);
/* The whole of `text` as a decimal number within the bounds. */
bool text_parse_integer(const char *text, int64_t least, int64_t most, int64_t *out, struct error *err);
