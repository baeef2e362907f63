#include "report/options.h"

#define FLAG(member) NULL, OPTION_FLAG, offsetof(struct report_options, member)
#define TEXT(value_name, member) value_name, OPTION_TEXT, offsetof(struct report_options, member)

const struct option report_option_table[] = {
    {OPTIONS_REPORT, "--event", TEXT("NAME", event),
     "cpu, wall, alloc, heap, lock, park, block, goroutine or a JFR type"},
    {OPTIONS_REPORT, "--service", TEXT("NAME", service), "only this service"},
    {OPTIONS_REPORT, "--select", TEXT("SELECTOR", select),
     "only series with these labels: '{env=\"prod\",instance=~\"a.*\"}'"},
    {OPTIONS_REPORT, "--from", TEXT("TIME", from), "only data that ends after this time"},
    {OPTIONS_REPORT, "--to", TEXT("TIME", to), "only data that ends at or before this time"},
    {OPTIONS_REPORT, "--last", TEXT("DURATION", last), "only this long before now, such as 15m"},
    {OPTIONS_REPORT, "--sample-index", TEXT("NAME|N", sample_index), "a pprof sample type, such as alloc_objects"},
    {OPTIONS_DIFF, "--base-from", TEXT("TIME", base_from), "compare with the range that starts here"},
    {OPTIONS_DIFF, "--base-to", TEXT("TIME", base_to), "and ends here (default: at --from)"},
    {OPTIONS_DIFF, "--base-select", TEXT("SELECTOR", base_select), "compare with the series that have these labels"},
    {OPTIONS_DIFF, "--base-service", TEXT("NAME", base_service), "compare with this service"},

    {OPTIONS_REPORT, "--by", TEXT("DETAIL", by), "function, line or address (default: function)"},
    {OPTIONS_REPORT, "--focus", TEXT("REGEX", focus), "only stacks with a function or file that matches"},
    {OPTIONS_REPORT, "--ignore", TEXT("REGEX", ignore), "only stacks with none that matches"},
    {OPTIONS_REPORT, "--hide", TEXT("REGEX", hide), "take the frames that match out of their stacks"},
    {OPTIONS_REPORT, "--short-names", FLAG(short_names), "leave out directories, packages and namespaces"},
    {OPTIONS_REPORT, "--mean", FLAG(mean), "divide each value by its number of samples"},
    {OPTIONS_REPORT, "--unit", TEXT("UNIT", unit), "give values in ms, s, kB, MB and so on"},
    {OPTIONS_REPORT, "--format", TEXT("FORMAT", format), "one of those above"},
    {OPTIONS_TOP | OPTIONS_DIFF, "--sort", TEXT("self|cum", sort), "what to rank by (default: self)"},
    {OPTIONS_TOP | OPTIONS_DIFF | OPTIONS_GRAPH, "--limit", TEXT("N", limit),
     "at most this many functions; 0 for all (default: 30 in text, else all)"},
    {OPTIONS_TOP, "--group-by", TEXT("KEY", group_by), "split by service, instance, thread or a label"},
    {OPTIONS_TOP, "--heap-columns", FLAG(heap_columns), "live and allocated objects and bytes, side by side"},
    {OPTIONS_GRAPH, "--node-fraction", TEXT("F", node_fraction),
     "drop functions under this part of the total (default: 0.005)"},
    {OPTIONS_GRAPH, "--edge-fraction", TEXT("F", edge_fraction),
     "drop calls under this part of the total (default: 0.001)"},
    {OPTIONS_TIMELINE, "--function", TEXT("NAME", function), "only this function and what it calls"},
    {OPTIONS_TIMELINE, "--step", TEXT("DURATION", step), "the time that each point covers"},
    {0},
};

const struct option *option_find(const struct option *table, unsigned groups, struct bytes name)
{
    for (; table->name; table++)
        if (table->groups & groups && bytes_equal(bytes_of(table->name), name))
            return table;
    return NULL;
}
