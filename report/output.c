/* report/output.c: the table of formats, and the spelling of values. A value is scaled only if --unit names a unit of
 * its own family, so a count keeps its form beside a column of bytes. */
#include "report/output.h"

#include <inttypes.h>
#include <math.h>

#include "core/text.h"

const struct output_format_type output_formats[OUTPUT_FORMAT_COUNT] = {
    [AS_TEXT] = {"text", "text/plain; charset=utf-8"},
    [AS_JSON] = {"json", "application/json"},
    [AS_CSV] = {"csv", "text/csv; charset=utf-8"},
    [AS_DOT] = {"dot", "text/vnd.graphviz; charset=utf-8"},
    [AS_SVG] = {"svg", .api_refusal = "the server does not run Graphviz; ask for dot"},
    [AS_HTML] = {"html", "text/html; charset=utf-8", .avoids_terminal = true},
    [AS_PPROF] = {"pprof", "application/octet-stream", .avoids_terminal = true},
    [AS_OTLP] = {"otlp", "application/x-protobuf", .avoids_terminal = true},
    [AS_DB] = {"db", .api_refusal = "only the command line writes a database", .is_written_by_path = true},
};

void output_write_rest(const struct output *output, size_t count)
{
    if (count)
        fprintf(output->out, "and %zu more; --limit 0 shows all\n", count);
}

void output_write_omitted(const struct output *output, size_t count)
{
    output_write_rest(output, count - output_row_count(output, count));
}

static bool is_scaled(const struct output *output, const char *unit)
{
    const struct unit *wanted = unit_find(output->unit), *given = unit_find(unit);

    return wanted && given && wanted->family == given->family;
}

struct label output_label(const struct output *output, const char *unit, int64_t value)
{
    return unit_label((double)value, unit, is_scaled(output, unit) ? output->unit : "auto");
}

struct label output_number(const struct output *output, const char *unit, int64_t value)
{
    struct label number;
    const char *suffix;

    if (!is_scaled(output, unit) || unit_find(output->unit) == unit_find(unit)) {
        snprintf(number.text, sizeof number.text, "%" PRId64, value);
        return number;
    }
    /* Tools that read collapsed stacks accept no exponent, so this prints decimals and then trims the zeros. */
    int length =
        snprintf(number.text, sizeof number.text, "%.9f", unit_scale((double)value, unit, output->unit, &suffix));
    while (number.text[length - 1] == '0')
        length--;
    if (number.text[length - 1] == '.')
        length--;
    number.text[length] = '\0';
    return number;
}

const char *output_unit(const struct output *output, const char *unit)
{
    return is_scaled(output, unit) ? unit_find(output->unit)->label : unit;
}

double output_rate(const char *unit, double rate)
{
    return strcmp(unit, UNIT_NS) == 0 ? rate / 1e9 : rate;
}

const char *output_rate_unit(const struct scope *scope)
{
    const char *unit = scope_rate_unit(scope);

    if (strcmp(unit, UNIT_NS) == 0)
        return scope->rate_is_cores ? "cores" : "s/s";
    return strcmp(unit, UNIT_BYTES) == 0 ? "bytes/s" : "/s";
}

struct label output_rate_label(const struct scope *scope, double rate)
{
    const char *unit = scope_rate_unit(scope), *suffix = output_rate_unit(scope);
    struct label label;

    rate = output_rate(unit, rate);
    if (strcmp(unit, UNIT_BYTES) == 0)
        snprintf(label.text, sizeof label.text, "%.48s/s", unit_label(rate, UNIT_BYTES, "auto").text);
    else
        snprintf(label.text, sizeof label.text, fabs(rate) < 100 ? "%.3g%s%s" : "%.0f%s%s", rate,
                 *suffix == '/' ? "" : " ", suffix);
    return label;
}

struct label output_time(int64_t time_ms)
{
    struct label label;

    snprintf(label.text, sizeof label.text, "%.3f", (double)time_ms / 1000);
    return label;
}

void csv_write_field(FILE *out, const char *text)
{
    const char *first = text + strspn(text, " \t\r\n");

    fputs(*first && strchr("=+-@", *first) ? "\"'" : "\"", out);
    for (struct bytes rest = bytes_of(text); rest.size;) {
        struct bytes character = text_take_printable(&rest);
        if (*character.data == '"')
            fputc_unlocked('"', out);
        fwrite_unlocked(character.data, 1, character.size, out);
    }
    fputc_unlocked('"', out);
}

size_t output_rows_per_group(const struct output *output, size_t group_count)
{
    enum { LEAST_IN_TEXT = 3, USUAL_IN_JSON = 10 };

    if (output->format != AS_TEXT)
        return output->limit ? output->limit : USUAL_IN_JSON;
    if (output->has_default_limit)
        return MAX(DEFAULT_TEXT_ROWS / MAX(group_count, 1), LEAST_IN_TEXT);
    return output->limit ? output->limit : SIZE_MAX;
}

void output_group_json(struct json_writer *json, const struct grouping *grouping, uint32_t group)
{
    json_t *values = json_object();

    for (size_t i = 0; i < grouping->options->key_count; i++)
        json_object_set_new(values, grouping->options->keys[i], json_string(group_value(grouping, group, i)));
    json_write_string(json, "name", group_name(grouping, group));
    json_write_value(json, "values", values);
    json_decref(values);
}
