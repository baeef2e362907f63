/* report/options.c: the table of the options that reports share, in the order in which --help lists them. */
#include "report/options.h"

const struct option report_option_table[] = {
    {OPTIONS_REPORT, "--event", REPORT_TEXT("NAME", event),
     "cpu, wall, alloc, heap, lock, io and so on, or a JFR type; lock,io adds up"},
    {OPTIONS_REPORT, "--service", REPORT_TEXT("NAME", service), "only this service"},
    {OPTIONS_REPORT, "--select", REPORT_TEXT("SELECTOR", select),
     "only these labels, attributes or threads: '{env=\"prod\",instance=~\"a.*\"}'"},
    {OPTIONS_REPORT, "--from", REPORT_TEXT("TIME", from), "only data that ends after this time"},
    {OPTIONS_REPORT, "--to", REPORT_TEXT("TIME", to), "only data that ends at or before this time"},
    {OPTIONS_REPORT, "--last", REPORT_TEXT("DURATION", last), "only this long before now, such as 15m"},
    {OPTIONS_VALUES, "--sample-index", REPORT_TEXT("NAME|N", sample_index),
     "a pprof sample type, such as alloc_objects"},
    {OPTIONS_BASE, "--base-from", REPORT_TEXT("TIME", base_from), "compare with the range that starts here"},
    {OPTIONS_BASE, "--base-to", REPORT_TEXT("TIME", base_to), "and ends here (default: at --from)"},
    {OPTIONS_BASE, "--base-shift", REPORT_TEXT("DURATION", base_shift),
     "compare with the same range this much earlier, such as 7d"},
    {OPTIONS_BASE, "--base-select", REPORT_TEXT("SELECTOR", base_select),
     "compare with the series that have these labels"},
    {OPTIONS_BASE, "--base-service", REPORT_TEXT("NAME", base_service), "compare with this service"},

    {OPTIONS_VALUES, "--by", REPORT_TEXT("DETAIL", by), "function, line or address (default: function)"},
    {OPTIONS_REPORT, "--focus", REPORT_TEXT("REGEX", focus), "only stacks with a function or file that matches"},
    {OPTIONS_REPORT, "--ignore", REPORT_TEXT("REGEX", ignore), "only stacks with none that matches"},
    {OPTIONS_REPORT, "--hide", REPORT_TEXT("REGEX", hide), "take the frames that match out of their stacks"},
    {OPTIONS_REPORT, "--skip-runtime", REPORT_FLAG(skip_runtime),
     "charge each stack to its last frame outside the runtime"},
    {OPTIONS_REPORT, "--skip-idle", REPORT_FLAG(skip_idle), "leave out the threads of pools that wait for work"},
    {OPTIONS_API, "--threads", REPORT_FLAG(threads), "start each stack with its thread"},
    {OPTIONS_API, "--zone", REPORT_TEXT("OFFSET", zone), "read and write times at this offset from UTC"},
    {OPTIONS_API, "--prefer-time", REPORT_FLAG(prefer_time), "give samples as time, if their periods are known"},
    {OPTIONS_GROUPS, "--group-by", REPORT_TEXT("KEY,...", group_by),
     "split by service, instance, thread, thread_pool, a label or an attribute"},
    {OPTIONS_PRUNING, "--max-nodes", REPORT_TEXT("N", max_nodes),
     "keep the N widest frames, and put the rest under [other]; 0 for all"},
    {OPTIONS_TREE, "--inverted", REPORT_FLAG(inverted), "start at the leaves, and go on to their callers"},
    {OPTIONS_TREE, "--function", REPORT_TEXT("NAME", function),
     "start at this function: its callees, or with --inverted its callers"},
    {OPTIONS_TREE, "--path", REPORT_TEXT("A;B;C", path), "only the subtree at this path from the root"},
    {OPTIONS_REPORT, "--short-names", REPORT_FLAG(short_names), "leave out directories, packages and namespaces"},
    {OPTIONS_VALUES, "--mean", REPORT_FLAG(mean), "divide each value by its number of samples"},
    {OPTIONS_VALUES, "--unit", REPORT_TEXT("UNIT", unit), "give values in ms, s, kB, MB and so on"},
    {OPTIONS_REPORT, "--format", REPORT_TEXT("FORMAT", format), "one of those above"},
    {OPTIONS_SORT, "--sort", REPORT_TEXT("self|cum", sort), "what to rank by (default: self)"},
    {OPTIONS_LIMIT, "--limit", REPORT_TEXT("N", limit),
     "at most this many functions; 0 for all (default: 30 in text, else all)"},
    {0},
};

const struct option *option_find(const struct option *table, unsigned groups, struct bytes name)
{
    for (; table && table->name; table++)
        if (table->groups & groups && bytes_equal(bytes_of(table->name), name))
            return table;
    return NULL;
}
