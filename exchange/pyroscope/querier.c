/* exchange/pyroscope/querier.c: the table of calls, and the check that all requests get. The answers are in:
 *
 *     querier_lists.c    profile types, labels and series, from the catalog alone
 *     querier_charts.c   series over time and heatmaps, with their exemplars
 *     querier_stacks.c   flame graphs, differences and call graphs
 *     querier_pprof.c    pprof profiles
 *
 * All but the first choose their data through querier_choice.c, and then read it as a report would. */
#include "exchange/pyroscope/querier.h"

#include "exchange/pyroscope/querier_charts.h"
#include "exchange/pyroscope/querier_lists.h"
#include "exchange/pyroscope/querier_pprof.h"
#include "exchange/pyroscope/querier_stacks.h"

#define TYPES(request, reply) &pyro__##request##__descriptor, &pyro__##reply##__descriptor

const struct querier_call querier_calls[] = {
    {QUERIER_PREFIX "ProfileTypes", TYPES(types_request, types_reply), answer_types},
    {QUERIER_PREFIX "LabelNames", TYPES(names_request, names_reply), answer_names},
    {QUERIER_PREFIX "LabelValues", TYPES(values_request, names_reply), answer_values},
    {QUERIER_PREFIX "Series", TYPES(label_sets_request, label_sets_reply), answer_label_sets},
    {QUERIER_PREFIX "GetProfileStats", TYPES(empty, stats_reply), answer_stats},
    {QUERIER_PREFIX "SelectSeries", TYPES(series_request, series_reply), answer_series},
    {QUERIER_PREFIX "SelectHeatmap", TYPES(heatmap_request, heatmap_reply), answer_heatmap},
    {QUERIER_PREFIX "SelectMergeStacktraces", TYPES(flame_request, flame_reply), answer_stacks},
    {QUERIER_PREFIX "SelectMergeSpanProfile", TYPES(span_request, span_reply), answer_spans},
    {QUERIER_PREFIX "SelectMergeProfile", TYPES(profile_request, profile), answer_profile},
    {QUERIER_PREFIX "Diff", TYPES(diff_request, diff_reply), answer_diff},
    /* Stackwell stores no settings for Drilldown, and has none of the optional features. Empty lists say so. */
    {"/settings.v1.SettingsService/Get", TYPES(empty, empty)},
    {"/capabilities.v1.FeatureFlagsService/GetFeatureFlags", TYPES(empty, empty)},
};
const size_t querier_call_count = COUNT_OF(querier_calls);

const struct querier_call *querier_find(const char *path)
{
    for (size_t i = 0; i < querier_call_count; i++)
        if (strcmp(querier_calls[i].path, path) == 0)
            return &querier_calls[i];
    return NULL;
}

/* messages.proto gives a negative number to a value that is known only by its name. */
static bool check_enum(const ProtobufCFieldDescriptor *field, int number, struct error *err)
{
    const ProtobufCEnumValue *value = protobuf_c_enum_descriptor_get_value(field->descriptor, number);

    if (!value)
        return error_set(err, ERROR_INPUT, "%s: Stackwell does not implement the value %d", field->name, number);
    return number >= 0 || error_set(err, ERROR_INPUT, "%s: Stackwell does not implement %s", field->name, value->name);
}

static bool check_field(const ProtobufCFieldDescriptor *field, const char *message, struct error *err)
{
    const void *member = message + field->offset;
    bool is_list = field->label == PROTOBUF_C_LABEL_REPEATED;

    if (field->type == PROTOBUF_C_TYPE_ENUM) /* No request has a list of these. */
        return check_enum(field, *(const int *)member, err);
    if (field->type != PROTOBUF_C_TYPE_MESSAGE)
        return true;
    const ProtobufCMessage *const *items = is_list ? *(const ProtobufCMessage *const *const *)member : member;
    size_t count = is_list ? *(const size_t *)(message + field->quantifier_offset) : 1;
    for (size_t i = 0; i < count; i++)
        if (items[i] && !querier_check_request(items[i], err))
            return error_wrap(err, "%s", field->name);
    return true;
}

bool querier_check_request(const ProtobufCMessage *request, struct error *err)
{
    const ProtobufCMessageUnknownField *unknown = request->unknown_fields;

    if (request->n_unknown_fields && unknown->tag)
        return error_set(err, ERROR_INPUT, "Stackwell does not implement the field with the number %u", unknown->tag);
    if (request->n_unknown_fields)
        return error_set(err, ERROR_INPUT, "Stackwell does not implement the field \"%.*s\"",
                         (int)MIN(unknown->len, 64), (const char *)unknown->data);
    for (unsigned i = 0; i < request->descriptor->n_fields; i++)
        if (!check_field(&request->descriptor->fields[i], (const char *)request, err))
            return false;
    return true;
}
