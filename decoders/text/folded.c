/* decoders/text/folded.c: each line becomes one sample of the profile's only window. A line is read from its end,
 * because names may contain spaces, and because a stack that is too deep keeps its leaf end.
 *
 * The format has no specification. Besides the plain form, tools write comments, fractions, and two numbers on each
 * line. A frame's name can look like a comment or end in a number too, so the rules for those lean towards a name. */
#include "decoders/text/folded.h"

#include <math.h>
#include <stdlib.h>
#include <xxhash.h>

#include "core/scanner.h"
#include "core/text.h"
#include "decoders/text/builder.h"

#define NUMBER_MAX_BYTES 64

/* A number is in `whole` if it has only digits, so that it stays exact. Otherwise it is in `real`. */
struct number {
    int64_t whole;
    double real;
};

static bool parse_number(struct bytes word, struct number *number)
{
    char text[NUMBER_MAX_BYTES + 1] = "", *end;

    *number = (struct number){0};
    if (scan_is_made_of(word, DECIMAL_DIGITS))
        return scan_decimal(&word, &number->whole);
    if (word.size > NUMBER_MAX_BYTES || !scan_is_made_of(word, DECIMAL_DIGITS ".eE+-"))
        return false;
    memcpy(text, word.data, word.size);
    number->real = strtod(text, &end);
    return !*end && number->real >= 0 && number->real < 0x1p62;
}

/* Parses the number at the end of `line`, and leaves the stack there. The stack may be empty: py-spy writes a sample
 * with no stack as a number alone. */
static bool cut_number(struct bytes *line, struct number *number)
{
    return parse_number(scan_last_word(line), number);
}

/* A name may start with "#" too, as Ruby's "#<Class:Cart>" and JavaScript's private methods do. So a line in which no
 * blank follows the "#" is a comment only if it has no number, or has the form "#key: 12". */
static bool is_comment(struct bytes line, bool has_numbers)
{
    struct bytes words = line;

    if (!bytes_start_with(line, "#"))
        return false;
    if (scan_is_made_of(scan_word(&words), "#"))
        return true;
    return has_numbers && (!cut_number(&line, &(struct number){0}) ||
                           (!scan_contains(line, ";") && (scan_suffix(&line, ":") || scan_suffix(&line, "="))));
}

struct lines {
    struct bytes rest;
    bool have_numbers;
    size_t number;
};

static bool next_stack(struct lines *lines, struct bytes *line)
{
    while (scan_filled_line(&lines->rest, line, &lines->number))
        if (!is_comment(*line, lines->have_numbers))
            return true;
    return false;
}

/* A stack with a number that cannot be read, such as "1,234", matches too, so that the decoder can name the fault. */
bool folded_sniff(const struct format_probe *probe)
{
    struct bytes line;

    if (!next_stack(&(struct lines){probe->text, .have_numbers = true}, &line))
        return false;
    struct bytes word = scan_last_word(&line);
    return parse_number(word, &(struct number){0}) ||
           (scan_contains(line, ";") && scan_is_made_of(word, DECIMAL_DIGITS ".,'-"));
}

/* Two columns */

typedef TABLE(uint64_t) hash_set;

static uint64_t hash_of(struct bytes text)
{
    return XXH3_64bits_withSeed(text.data, text.size, hash_seed);
}

/* Returns the number of stacks if each of them is followed by two numbers, and otherwise 0. */
static size_t count_double_lines(struct lines lines)
{
    struct number number;
    size_t count = 0;

    for (struct bytes line; next_stack(&lines, &line); count++)
        for (int column = 0; column < 2; column++)
            if (!cut_number(&line, &number))
                return 0;
    return count;
}

/* Whether the first of each line's two numbers proves to be the end of a name, as in "worker 1". It does if a stack
 * would otherwise come twice, which difffolded.pl never writes, or if the name with its number is also a caller. */
static bool names_end_in_numbers(struct lines lines, struct arena *scratch)
{
    hash_set stacks = {0}, leaves = {0}, callers = {0};

    for (struct bytes line; !scratch->failure && next_stack(&lines, &line);) {
        scan_last_word(&line);
        struct bytes stack = line;
        scan_last_word(&stack);
        size_t known = stacks.count;
        uint64_t hash = hash_of(stack);
        if (table_intern(scratch, &stacks, &hash) < known)
            return true;
        while (line.size) {
            hash = hash_of(scan_until(&line, ';'));
            hash_set *same = line.size ? &callers : &leaves, *other = line.size ? &leaves : &callers;
            if (table_find(other, &hash) != NO_ID)
                return true;
            (void)table_intern(scratch, same, &hash);
        }
    }
    return false;
}

/* Decides whether the lines have difffolded.pl's two columns, before and after. One line is too little evidence. */
static bool detect_two_columns(struct lines lines, struct snapshot *snapshot, bool *has_two_columns, struct error *err)
{
    struct arena scratch = {.limit_bytes = snapshot->profile.arena->limit_bytes};
    size_t count = count_double_lines(lines);

    *has_two_columns = count > 1 && !names_end_in_numbers(lines, &scratch);
    if (*has_two_columns)
        snapshot_warn(snapshot,
                      "each line has two numbers, as difffolded.pl writes for before and after, and the second "
                      "was read; if the first is part of a name, use --raw");
    else if (count)
        snapshot_warn(snapshot, "each line ends in two numbers, and the first was read as part of a name");
    bool ok = arena_check(&scratch, err);
    arena_release(&scratch);
    return ok;
}

/* Samples */

/* Adds the stack "root;...;leaf" to the tree, and returns its node. */
static uint32_t read_stack(struct bytes text, size_t max_depth, struct call_tree *tree)
{
    uint32_t frames[STACK_MAX_DEPTH];
    size_t depth = 0;

    scan_suffix(&text, ";"); /* Some tools end every frame with the separator. */
    for (; text.size && depth < STACK_MAX_DEPTH; depth++) {
        const uint8_t *separator = memrchr(text.data, ';', text.size), *start = separator ? separator + 1 : text.data;
        struct bytes name = {start, (size_t)(text.data + text.size - start)};
        frames[depth] = name.size
                            ? call_tree_frame(tree, &(struct frame){.name = string_table_intern(&tree->strings, name)})
                            : call_tree_named_frame(tree, FRAME_UNKNOWN);
        text.size = separator ? (size_t)(separator - text.data) : 0;
    }
    return call_tree_stack(tree, frames, depth, max_depth, text.size > 0);
}

/* Adds the series and the window that the options describe. Returns whether the values are counts of samples. */
static bool add_window(struct profile *profile, const struct decode_options *options)
{
    const char *event = options->folded_event ? options->folded_event : EVENT_CPU;
    const struct event_type *type = event_type_find(event);
    const char *usual_unit = type ? type->unit : UNIT_SAMPLES; /* The lines of an unknown event count samples. */
    const char *unit = options->folded_unit ? options->folded_unit : usual_unit;
    struct series series = profile_series(profile, event, unit, type ? type->kind : KIND_DELTA);

    series.has_counts = strcmp(unit, UNIT_SAMPLES) == 0;
    profile_add_window(
        profile,
        &(struct window){.series = profile_intern_series(profile, &series),
                         .period_ns = series.has_counts && series.kind == KIND_DELTA ? options->folded_period_ns : 0});
    return series.has_counts;
}

/* What rounding has left over so far. It is carried from line to line, so that the total is off by at most a half. */
struct rounding {
    double remainder;
    bool has_rounded;
};

static int64_t round_running(struct rounding *rounding, double value)
{
    if (value == floor(value))
        return (int64_t)value;
    double rounded = floor(rounding->remainder + value + 0.5);
    rounding->remainder += value - rounded;
    rounding->has_rounded = true;
    return (int64_t)rounded;
}

static bool refuse_number(struct bytes word, size_t line_number, struct error *err)
{
    char shown[48];

    text_printable(shown, sizeof shown, word);
    return error_set(err, ERROR_INPUT,
                     "line %zu: a folded stack must end in a space and a number such as 1200 or 1.5, which is not "
                     "negative and fits in 63 bits; this one ends in \"%s\"",
                     line_number, shown);
}

bool folded_read(struct bytes input, const struct decode_options *options, const struct origin *origin,
                 struct arena *arena, struct snapshot *snapshot, struct error *err)
{
    struct profile *profile = &snapshot->profile;
    struct lines lines = {input, .have_numbers = !options->folded_has_no_values};
    struct rounding rounding = {0};
    bool has_two_columns = false;

    if (!builder_start(snapshot, arena, origin, err) ||
        (lines.have_numbers && !options->raw && !detect_two_columns(lines, snapshot, &has_two_columns, err)))
        return false;
    bool has_counts = add_window(profile, options);
    for (struct bytes line; !arena->failure && next_stack(&lines, &line);) {
        struct number number = {.whole = 1};
        if (lines.have_numbers) {
            struct bytes word = scan_last_word(&line);
            if (!parse_number(word, &number))
                return refuse_number(word, lines.number, err);
        }
        if (has_two_columns)
            scan_last_word(&line);
        int64_t value = number.whole + round_running(&rounding, number.real);
        uint32_t node = read_stack(line, options->max_stack_depth, &profile->tree);
        array_add(arena, &profile->samples,
                  (struct sample){.node = node, .count = has_counts ? value : 0, .value = value});
    }
    if (rounding.has_rounded)
        snapshot_warn(snapshot, "its fractions were rounded to whole numbers, in a way that keeps their total");
    return profile_normalize(profile, err);
}
