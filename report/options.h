/* report/options.h: options as data. The command line, its help and the HTTP API all read the same tables.
 *
 * The options that reports share are in report_option_table. A report lists its own options in its own file. */
#pragma once

#include "core/bytes.h"
#include "core/error.h"

/* A command takes the options of the groups that it names. */
enum option_group {
    OPTIONS_RUN = 1 << 0,
    OPTIONS_IMPORT = 1 << 1,
    OPTIONS_DATABASE = 1 << 2,
    OPTIONS_FILES = 1 << 3, /* Every report takes these on the command line, and none over HTTP. */
    OPTIONS_DECODING = 1 << 4,
    OPTIONS_REPORT = 1 << 5, /* Every report takes these. */
    OPTIONS_SORT = 1 << 6,
    OPTIONS_LIMIT = 1 << 7,
    OPTIONS_BASE = 1 << 8, /* These choose what a report compares its selection with. */
    OPTIONS_FAIL_ABOVE = 1 << 9,
    OPTIONS_COMPACT = 1 << 10,
    OPTIONS_CHECK = 1 << 11,
    OPTIONS_DELETE = 1 << 12,
    OPTIONS_GROUPS = 1 << 13,
    OPTIONS_PRUNING = 1 << 14,
    OPTIONS_TREE = 1 << 15, /* These choose which tree of a selection is shown. */
    OPTIONS_API = 1 << 16,  /* Every report takes these over HTTP. The command line has its own ways for them. */
    OPTIONS_DISCOVER = 1 << 17,
    OPTIONS_ATTACH = 1 << 18,
    OPTIONS_VALUES = 1 << 19, /* These choose how one event is shown. Every report that is about one takes them. */
};

enum option_type {
    OPTION_FLAG, /* It sets a bool. */
    OPTION_TEXT, /* It sets a const char *. */
    OPTION_LIST, /* It adds to a struct string_list. Reports have no such options. */
};

/* A table of options ends with one that has no name. */
struct option {
    unsigned groups;
    const char *name;
    const char *value_name; /* It stands for the value in the help, and is NULL for a flag. */
    enum option_type type;
    size_t offset; /* The value goes to the member at this offset. */
    const char *help;
};

#define REPORT_MAX_OWN_OPTIONS 8

/* The options of a report, as they were given. One that was not given is zero. */
struct report_options {
    const char *event, *service, *select, *from, *to, *last, *sample_index;
    const char *base_from, *base_to, *base_shift, *base_select, *base_service;
    const char *by, *unit, *focus, *ignore, *hide, *format, *limit, *sort, *group_by;
    const char *function, *max_nodes, *path, *zone;
    bool mean, short_names, skip_runtime, skip_idle, threads, inverted, prefer_time;
    /* These hold the options that only one report has. That report numbers them with an enum of its own. */
    const char *own_text[REPORT_MAX_OWN_OPTIONS];
    bool own_flags[REPORT_MAX_OWN_OPTIONS];
};

static inline bool report_options_name_base(const struct report_options *options)
{
    return options->base_from || options->base_to || options->base_shift || options->base_select ||
           options->base_service;
}

/* In a row of a report's options, these stand for the value's name, type and offset. */
#define REPORT_TEXT(value_name, member) value_name, OPTION_TEXT, offsetof(struct report_options, member)
#define REPORT_FLAG(member) NULL, OPTION_FLAG, offsetof(struct report_options, member)

extern const struct option report_option_table[];

/* Returns NULL if none of the options in `groups` has that name, or if `table` is NULL. */
const struct option *option_find(const struct option *table, unsigned groups, struct bytes name);
/* Makes `err` a usage error about that option. Returns false. */
#define option_error(name, err) ((err)->kind = ERROR_USAGE, error_wrap(err, "%s", name))
