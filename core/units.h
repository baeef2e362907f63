/* core/units.h: the units of profile values, spelled and scaled as pprof does. Callable from any thread. */
#pragma once

#include "core/bytes.h"
#include "core/error.h"

/* Units of one family convert into each other. GCU is Google's compute unit, which pprof knows. */
enum unit_family { UNIT_FAMILY_SIZE, UNIT_FAMILY_TIME, UNIT_FAMILY_GCU };

struct unit {
    const char *label;
    const char *aliases[3];
    enum unit_family family;
    double factor; /* The size of the unit in bytes, nanoseconds or nano-GCU. */
};

/* A short formatted text. It is returned by value, so that a call can stand in the arguments of printf(). */
struct label {
    char text[64];
};

/* Finds a unit by an alias, ignoring case and a plural "s". Returns NULL for an unknown name. */
const struct unit *unit_find(const char *name);
/* Yields the finer of two units, to which both convert without loss. Fails, naming both, if they do not convert. */
bool unit_finest(const char *a, const char *b, const char **finest, struct error *err);
/* Converts to a unit that is at least as fine, such as the one that unit_finest() chose. Returns false on overflow. */
bool unit_convert(int64_t value, const char *from, const char *to, int64_t *out);
/* Converts a sampling period or another length of time to nanoseconds. Returns 0 if `value` is not positive, if `unit`
 * is not a unit of time, or on overflow. */
int64_t unit_period_ns(int64_t value, const char *unit);
/* The unit in which such values are stored: "ns" for a time, "bytes" for a size, and otherwise `name` itself. */
const char *unit_stored(const char *name);

/* Converts a value for display, and sets `label` to the unit chosen. If `to` is "auto", that is the largest unit in
 * which the value is at least 1. */
double unit_scale(double value, const char *from, const char *to, const char **label);
/* Formats the result of unit_scale(), such as "1.50kB". */
struct label unit_label(double value, const char *from, const char *to);
struct label size_label(int64_t bytes);
/* Formats the magnitude of a share, padded to six characters, such as "33.33%". */
struct label unit_percentage(int64_t value, int64_t total);

/* Parses a size that a person wrote, such as "256MiB", "2 GB" or "1.5G". kB, MB, GB and TB are powers of 1000, and the
 * other units are powers of 1024. */
bool unit_parse_size(const char *text, int64_t *bytes, struct error *err);
