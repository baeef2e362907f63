/* core/units.h: units of profile values, spelled and scaled the way that pprof's users know them. */
#pragma once

#include "core/bytes.h"
#include "core/error.h"

enum unit_family { UNIT_FAMILY_SIZE, UNIT_FAMILY_TIME, UNIT_FAMILY_GCU };

struct unit {
    const char *label;
    const char *aliases[3];
    enum unit_family family;
    double factor; /* In bytes, nanoseconds or nano-GCU. */
};

/* Returned by value, so that it can stand in the arguments of printf(). */
struct label {
    char text[64];
};

/* Ignores case and a plural "s". NULL for a name that is in no family. */
const struct unit *unit_find(const char *name);
/* The finer of two units, so that both convert to it without loss. Fails, naming both, if they have none in common. */
bool unit_finest(const char *a, const char *b, const char **finest, struct error *err);
/* Between units for which unit_finest() gives `to`. Fails on overflow. */
bool unit_convert(int64_t value, const char *from, const char *to, int64_t *out);
/* "ns" for a time, "bytes" for a size, and any other name as it is. */
const char *unit_stored(const char *name);

/* `to` may be "auto", for the largest unit in which the value is at least 1. Sets `label` to the unit chosen. */
double unit_scale(double value, const char *from, const char *to, const char **label);
/* Such as "1.50kB". */
struct label unit_label(double value, const char *from, const char *to);
struct label size_label(int64_t bytes);
/* Six characters, such as "33.33%". */
struct label unit_percentage(int64_t value, int64_t total);

/* A size that a person wrote: "256MiB", "2 GB", "1.5G". kB, MB and GB are powers of 1000; the others, of 1024. */
bool unit_parse_size(const char *text, int64_t *bytes, struct error *err);
