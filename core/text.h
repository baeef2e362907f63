/* core/text.h: makes untrusted text valid to store and safe to show, and has a few small string functions. Callable
 * from any thread. */
#pragma once

#include <stdio.h>

#include "core/arena.h"

/* The longest name, path or label value that is kept. A longer one is cut between two characters. */
#define TEXT_MAX_BYTES (16 * KIB)

/* Whether `text` is UTF-8 with no NUL, and is no longer than TEXT_MAX_BYTES. */
bool text_is_valid(struct bytes text);
/* Appends a valid form of `text`: U+FFFD for each byte that is not UTF-8, and a space for NUL. */
void text_append_valid(struct arena *arena, byte_array *out, struct bytes text);
/* Appends a character as UTF-8. A surrogate, or a number beyond Unicode's range, becomes U+FFFD. */
void text_append_code_point(struct arena *arena, byte_array *out, uint32_t code_point);

/* A frame's name as it stands in a collapsed stack: ':' for ';', and a space for a control character.
 * Returns `name` itself if that needs no change. */
const char *text_collapsed(struct arena *arena, const char *name);
/* Removes one character from `text`, which must not be empty, and returns it. A control character is returned as a
 * space, and a byte that is not UTF-8 as U+FFFD. */
struct bytes text_take_printable(struct bytes *text);
/* Copies to `out` one valid line with no control characters, cut to fit. */
void text_printable(char *out, size_t out_size, struct bytes text);
/* Writes `text` so that it cannot drive a terminal, then spaces up to `width` characters. */
void text_print(FILE *out, const char *text, size_t width);
/* Returns `text` as one word of a shell command, in single quotes unless it needs none. */
const char *text_shell_word(struct arena *arena, const char *text);
/* The number of characters in valid text. */
size_t text_width(const char *text);

/* The edit distance, ignoring case: the fewest letters to add, drop or change to turn one string into the other. Only
 * the first 63 bytes of each count. */
size_t text_distance(const char *a, const char *b);
/* Compares two pointers to strings, for qsort(). */
int text_compare_pointers(const void *left, const void *right);
bool text_starts_with_any(const char *text, const char *const *prefixes, size_t count);
bool text_ends_with(const char *text, const char *suffix);
/* Returns the part of `path` after its last slash, or all of it if it has none. */
const char *text_base_name(const char *path);
/* Appends `word` to a NUL-terminated list, after `separator` unless it is the first. Cuts to fit. */
void text_join(char *list, size_t list_size, const char *separator, const char *word);
/* Parses all of `text` as a decimal number from `least` to `most`. */
bool text_parse_integer(const char *text, int64_t least, int64_t most, int64_t *out, struct error *err);
