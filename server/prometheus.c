/* server/prometheus.c: version 0.0.4 of the text format. A metric is a HELP line, a TYPE line, and one line for each
 * sample, such as `name{label="value"} 1`. */
#include "server/prometheus.h"

#include "core/text.h"

void prometheus_write_heading(FILE *out, const struct metric *metric)
{
    fprintf(out, "# HELP %s %s\n", metric->name, metric->help);
    fprintf(out, "# TYPE %s %s\n", metric->name, text_ends_with(metric->name, "_total") ? "counter" : "gauge");
}

/* The format needs valid UTF-8 on one line, so other bytes are replaced. Quotes and backslashes are escaped. */
static void write_label(FILE *out, const struct metric_label *label)
{
    fprintf(out, "%s=\"", label->name);
    for (struct bytes text = bytes_of(label->value); text.size;) {
        struct bytes character = text_take_printable(&text);
        if (*character.data == '"' || *character.data == '\\')
            fputc('\\', out);
        fwrite(character.data, 1, character.size, out);
    }
    fputc('"', out);
}

void prometheus_write_sample(FILE *out, const struct metric *metric, const struct metric_label *labels,
                             size_t label_count, double value)
{
    fputs(metric->name, out);
    for (size_t i = 0; i < label_count; i++) {
        fputc(i == 0 ? '{' : ',', out);
        write_label(out, &labels[i]);
    }
    fprintf(out, "%s %.15g\n", label_count ? "}" : "", value); /* Counts of up to 15 digits are written in full. */
}

void prometheus_write_single(FILE *out, const char *name, const char *help, double value)
{
    struct metric metric = {name, help};

    prometheus_write_heading(out, &metric);
    prometheus_write_sample(out, &metric, NULL, 0, value);
}
