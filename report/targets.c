#include "report/targets.h"

#include <inttypes.h>

#include "report/output.h"

void health_write_gaps(gap_array gaps, FILE *out)
{
    fputc('[', out);
    for (size_t i = 0; i < gaps.count; i++) {
        const struct gap *gap = &gaps.items[i];
        fprintf(out, "%s\n{\"start_time\":%s,\"end_time\":%s,\"count\":%" PRId64, comma(i),
                output_time(gap->start_ms).text, output_time(gap->end_ms).text, gap->count);
        json_write_member(out, ",", "service", gap->service);
        json_write_member(out, ",", "instance", gap->instance);
        json_write_member(out, ",", "event", gap->event);
        json_write_member(out, ",", "reason", gap->reason);
        json_write_member(out, ",", "detail", gap->detail);
        fputc('}', out);
    }
    fputc(']', out);
}

void health_write_targets(target_status_array targets, FILE *out)
{
    fputc('[', out);
    for (size_t i = 0; i < targets.count; i++) {
        const struct target_status *target = &targets.items[i];
        json_write_member(out, i ? ",\n{" : "\n{", "service", target->service);
        json_write_member(out, ",", "instance", target->instance);
        json_write_member(out, ",", "source", target->source);
        json_write_member(out, ",", "state", target->state);
        json_write_member(out, ",", "last_error", target->last_error);
        fprintf(out, ",\"last_success\":%s}",
                target->last_success_ms ? output_time(target->last_success_ms).text : "null");
    }
    fputc(']', out);
}
