/* core/json.h: the one way to write JSON. A writer streams a document to a file, so a document of any size takes no
 * more memory than its longest string. The text is safe inside an HTML script element, and on a terminal.
 *
 * Each function that writes a value takes the `key` of the member. The key is NULL for an item of an array and for the
 * outermost value. Keys are written as they are, so they must be our own words. An object whose keys come from outside
 * goes through json_write_value().
 *
 * A writer serves one thread. Failure sticks, and json_check() reports it. The caller checks the file for errors. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "core/bytes.h"
#include "core/error.h"

/* Start with `out` set, and the rest zero. */
struct json_writer {
    FILE *out;
    size_t depth;     /* This many objects and arrays are open. */
    bool needs_comma; /* The innermost of them already has a value. */
    bool has_failed;
};

void json_open_object(struct json_writer *json, const char *key);
/* Opens an object as the next item of an array, on a new line, so that a long array can be read with grep or less. */
void json_open_row(struct json_writer *json);
void json_close_object(struct json_writer *json);
void json_open_array(struct json_writer *json, const char *key);
void json_close_array(struct json_writer *json);

/* Writes null if `text` is NULL. A byte that is not UTF-8 becomes U+FFFD. */
void json_write_string(struct json_writer *json, const char *key, const char *text);
void json_write_integer(struct json_writer *json, const char *key, int64_t number);
/* Writes at most `digits` significant digits, and no trailing zeros. */
void json_write_real(struct json_writer *json, const char *key, double number, int digits);
/* Writes a number that the caller has already formatted, or null if `number` is NULL. */
void json_write_number(struct json_writer *json, const char *key, const char *number);
void json_write_bool(struct json_writer *json, const char *key, bool value);
void json_write_null(struct json_writer *json, const char *key);
/* Writes a value that Jansson holds. It borrows `value`, and fails if that is NULL. */
void json_write_value(struct json_writer *json, const char *key, const json_t *value);

/* Call this when the document is complete. Returns false if memory ran out, which leaves the document invalid. */
bool json_check(const struct json_writer *json, struct error *err);
/* Closes the outermost object, ends the line, and returns the result of json_check(). */
bool json_finish(struct json_writer *json, struct error *err);
