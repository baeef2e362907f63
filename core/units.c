/* core/units.c: one table of units, in families whose members convert into each other. The names, the factors and the
 * rounding follow pprof, so that reports print the same numbers as it does. That is why a kB is 1024 bytes here, though
 * it is 1000 in a size that a person writes (unit_parse_size()). */
#include "core/units.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "core/events.h"
#include "core/text.h"

/* Each family runs from its finest unit to its coarsest. */
static const struct unit units[] = {
    {"B", {"b", "byte"}, UNIT_FAMILY_SIZE, 1},
    {"kB", {"kb", "kbyte", "kilobyte"}, UNIT_FAMILY_SIZE, 0x1p10},
    {"MB", {"mb", "mbyte", "megabyte"}, UNIT_FAMILY_SIZE, 0x1p20},
    {"GB", {"gb", "gbyte", "gigabyte"}, UNIT_FAMILY_SIZE, 0x1p30},
    {"TB", {"tb", "tbyte", "terabyte"}, UNIT_FAMILY_SIZE, 0x1p40},
    {"PB", {"pb", "pbyte", "petabyte"}, UNIT_FAMILY_SIZE, 0x1p50},
    {"ns", {"ns", "nanosecond"}, UNIT_FAMILY_TIME, 1},
    {"us", {"us", "microsecond"}, UNIT_FAMILY_TIME, 1e3},
    {"ms", {"ms", "millisecond"}, UNIT_FAMILY_TIME, 1e6},
    {"s", {"s", "sec", "second"}, UNIT_FAMILY_TIME, 1e9},
    {"hrs", {"hr", "hour"}, UNIT_FAMILY_TIME, 3600e9},
    {"n*GCU", {"nanogcu"}, UNIT_FAMILY_GCU, 1},
    {"u*GCU", {"microgcu"}, UNIT_FAMILY_GCU, 1e3},
    {"m*GCU", {"milligcu"}, UNIT_FAMILY_GCU, 1e6},
    {"GCU", {"gcu"}, UNIT_FAMILY_GCU, 1e9},
    {"k*GCU", {"kilogcu"}, UNIT_FAMILY_GCU, 1e12},
    {"M*GCU", {"megagcu"}, UNIT_FAMILY_GCU, 1e15},
    {"G*GCU", {"gigagcu"}, UNIT_FAMILY_GCU, 1e18},
    {"T*GCU", {"teragcu"}, UNIT_FAMILY_GCU, 1e21},
    {"P*GCU", {"petagcu"}, UNIT_FAMILY_GCU, 1e24},
};

/* For each family, the unit that is used if the requested one is unknown or of another family. */
static const char *const family_defaults[] = {"b", "s", "gcu"};

const struct unit *unit_find(const char *name)
{
    size_t length = strlen(name);

    if (length > 2 && (name[length - 1] == 's' || name[length - 1] == 'S')) /* "ms" is not a plural. */
        length--;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        for (size_t j = 0; j < COUNT_OF(units[i].aliases) && units[i].aliases[j]; j++) {
            const char *alias = units[i].aliases[j];
            if (strlen(alias) == length && strncasecmp(alias, name, length) == 0)
                return &units[i];
        }
    }
    return NULL;
}

bool unit_finest(const char *a, const char *b, const char **finest, struct error *err)
{
    const struct unit *first = unit_find(a), *second = unit_find(b);

    if (first && second && first->family == second->family)
        *finest = second->factor < first->factor ? b : a;
    else if (strcmp(a, b) == 0)
        *finest = a;
    else
        return error_set(err, ERROR_INPUT, "values in %s and in %s cannot be added up", *a ? a : "no unit",
                         *b ? b : "no unit");
    return true;
}

bool unit_convert(int64_t value, const char *from, const char *to, int64_t *out)
{
    const struct unit *source = unit_find(from), *target = unit_find(to);
    double ratio = source && target ? round(source->factor / target->factor) : 1;

    return ratio < 0x1p63 && !__builtin_mul_overflow(value, (int64_t)ratio, out);
}

int64_t unit_period_ns(int64_t value, const char *unit)
{
    bool is_time = strcmp(unit_stored(unit), UNIT_NS) == 0;
    int64_t period_ns;

    return value > 0 && is_time && unit_convert(value, unit, UNIT_NS, &period_ns) ? period_ns : 0;
}

const char *unit_stored(const char *name)
{
    const struct unit *unit = unit_find(name);

    if (!unit || unit->family == UNIT_FAMILY_GCU)
        return name;
    return unit->family == UNIT_FAMILY_TIME ? UNIT_NS : UNIT_BYTES;
}

/* The largest unit of `family` in which the value is at least 1, or NULL. */
static const struct unit *largest_fitting(enum unit_family family, double base_value)
{
    const struct unit *largest = NULL;

    /* The most negative integer has no positive twin, and pprof leaves it unscaled. */
    if (base_value == -0x1p63)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (units[i].family == family && fabs(base_value) >= units[i].factor)
            largest = &units[i];
    return largest;
}

double unit_scale(double value, const char *from, const char *to, const char **label)
{
    static const char *unlabelled[] = {"auto", "count", "sample", UNIT_SAMPLES, "unit"};
    const struct unit *source = unit_find(from);

    if (!source) {
        *label = string_list_has((struct string_list){unlabelled, COUNT_OF(unlabelled)}, to) ? "" : to;
        return value;
    }
    value *= source->factor;
    const struct unit *target = strcmp(to, "auto") == 0 ? largest_fitting(source->family, value) : unit_find(to);
    if (!target || target->family != source->family)
        target = unit_find(family_defaults[source->family]);
    *label = target->label;
    return value / target->factor;
}

struct label unit_label(double value, const char *from, const char *to)
{
    struct label label;
    const char *suffix;

    snprintf(label.text, sizeof label.text, "%.2f", unit_scale(value, from, to, &suffix));
    if (text_ends_with(label.text, ".00"))
        label.text[strlen(label.text) - 3] = '\0';
    if (strcmp(label.text, "0") == 0 || strcmp(label.text, "-0") == 0)
        return (struct label){"0"};
    text_join(label.text, sizeof label.text, "", suffix);
    return label;
}

struct label unit_percentage(int64_t value, int64_t total)
{
    double percent = total ? fabs((double)value / (double)total) * 100 : 0;
    struct label label = {"  100%"};

    if (percent < 99.95 || percent > 100.05)
        snprintf(label.text, sizeof label.text, percent >= 1 ? "%5.2f%%" : "%5.2g%%", percent);
    return label;
}

bool unit_parse_size(const char *text, int64_t *bytes, struct error *err)
{
    static const struct {
        const char *name;
        double factor;
    } suffixes[] = {
        {"B", 1},      {"kB", 1e3},   {"MB", 1e6},     {"GB", 1e9},     {"TB", 1e12},    {"K", 0x1p10},   {"M", 0x1p20},
        {"G", 0x1p30}, {"T", 0x1p40}, {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40},
    };
    size_t digits = strspn(text, "0123456789.");
    const char *suffix = text + digits + strspn(text + digits, " ");
    char *end;
    double number = strtod(text, &end);

    if (digits && end == text + digits) {
        if (!*suffix)
            return error_set(err, ERROR_INPUT, "\"%s\" has no unit; write %sMiB or %sGiB", text, text, text);
        for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
            if (strcasecmp(suffix, suffixes[i].name) == 0 && number * suffixes[i].factor < 0x1p62) {
                *bytes = (int64_t)(number * suffixes[i].factor);
                return true;
            }
        }
    }
    return error_set(err, ERROR_INPUT, "\"%s\" is not a size; write it like 256MiB or 2GiB", text);
}

struct label size_label(int64_t bytes)
{
    return unit_label((double)bytes, "bytes", "auto");
}
