#include "report/output.h"

#include <inttypes.h>
#include <math.h>

#include "core/text.h"

const char *const output_format_names[OUTPUT_FORMAT_COUNT] = {"text", "json", "csv",   "dot",
                                                              "svg",  "html", "pprof", "db"};

void output_write_omitted(const struct output *output, size_t count)
{
    if (output_row_count(output, count) < count)
        fprintf(output->out, "and %zu more; --limit 0 shows all\n", count - output_row_count(output, count));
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
    /* No exponent, which the readers of collapsed stacks would not take. */
    int length =
        snprintf(number.text, sizeof number.text, "%.9f", unit_scale((double)value, unit, output->unit, &suffix));
    while (number.text[length - 1] == '0')
        length--;
    number.text[length - (number.text[length - 1] == '.')] = '\0';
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

const char *output_rate_unit(const char *event, const char *unit)
{
    if (strcmp(unit, UNIT_NS) == 0)
        return strcmp(event, EVENT_CPU) == 0 ? "cores" : "s/s";
    return strcmp(unit, UNIT_BYTES) == 0 ? "bytes/s" : "/s";
}

struct label output_rate_label(const char *event, const char *unit, double rate)
{
    const char *suffix = output_rate_unit(event, unit);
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

void json_write_string(FILE *out, const char *text)
{
    fputc_unlocked('"', out);
    for (struct bytes rest = bytes_of(text); rest.size;) {
        const uint8_t *at = rest.data;
        struct bytes character = text_take_printable(&rest);
        bool is_control = *character.data == ' ' && *at != ' ';
        if (is_control || *at == '<')
            fprintf(out, "\\u%04x", rest.data[-1]);
        else if (*at == '"' || *at == '\\')
            fprintf(out, "\\%c", *at);
        else
            fwrite_unlocked(character.data, 1, character.size, out);
    }
    fputc_unlocked('"', out);
}

void json_write_member(FILE *out, const char *prefix, const char *key, const char *text)
{
    fprintf(out, "%s\"%s\":", prefix, key);
    if (text)
        json_write_string(out, text);
    else
        fputs("null", out);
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
