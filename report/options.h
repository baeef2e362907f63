/* report/options.h: the options of reports. One table serves the command line, its help and the HTTP API. */
#pragma once

#include "core/bytes.h"
#include "core/error.h"

/* A command takes the options of the groups that it names. */
enum option_group {
    OPTIONS_RUN = 1 << 0,
    OPTIONS_IMPORT = 1 << 1,
    OPTIONS_DATABASE = 1 << 2,
    OPTIONS_FILES = 1 << 3, /* Of a report, on the command line. */
    OPTIONS_DECODING = 1 << 4,
    OPTIONS_REPORT = 1 << 5,
    OPTIONS_TOP = 1 << 6,
    OPTIONS_GRAPH = 1 << 7,
    OPTIONS_TIMELINE = 1 << 8,
    OPTIONS_DIFF = 1 << 9,
    OPTIONS_DIFF_FILES = 1 << 10,
    OPTIONS_COMPACT = 1 << 11,
    OPTIONS_CHECK = 1 << 12,
};

enum option_type { OPTION_FLAG, OPTION_TEXT, OPTION_LIST }; /* bool, const char * and struct string_list */

/* A table of options ends with one that has no name. */
struct option {
    unsigned groups;
    const char *name;
    const char *value_name;
    enum option_type type;
    size_t offset;
    const char *help;
};

/* As they were given. What was not is zero. */
struct report_options {
    const char *event, *service, *select, *from, *to, *last, *sample_index;
    const char *by, *unit, *focus, *ignore, *hide, *format, *limit, *sort;
    bool mean, short_names;
    const char *group_by;
    bool heap_columns;
    const char *node_fraction, *edge_fraction;
    const char *function, *step;
    const char *base_from, *base_to, *base_select, *base_service;
};

/* Offsets are in struct report_options. */
extern const struct option report_option_table[];

/* NULL if there is none of that name among `groups`. */
const struct option *option_find(const struct option *table, unsigned groups, struct bytes name);
/* Makes `err` a usage error about that option. Returns false. */
#define option_error(name, err) ((err)->kind = ERROR_USAGE, error_wrap(err, "%s", name))
