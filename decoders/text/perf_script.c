/* decoders/text/perf_script.c: a sample is a heading, and then a line for each frame of its call chain, leaf first:
 *
 *     THREAD [PID/]TID [[CPU]] [SECONDS:] [PERIOD] EVENT: [DETAILS]
 *             ADDRESS SYMBOL[+0xOFFSET] (MODULE)
 *       [FILE:LINE]
 *
 * Without call chains, the one frame ends the heading. Lines are told apart by their content, and not by their
 * indentation or by blank lines, because those differ between the two forms and do not survive copying.
 *
 * A sample's period is how much of its event has happened since the previous sample. For perf's two clocks that is CPU
 * time in nanoseconds. */
#include "decoders/text/perf_script.h"

#include "core/scanner.h"
#include "core/text.h"
#include "core/times.h"
#include "decoders/frames.h"
#include "decoders/text/builder.h"

#define MAX_EVENTS 1024
#define THREAD_NAME_MAX_BYTES 64
#define NS_PER_SECOND (SECOND_MS * NS_PER_MS)
#define NOT_STATED (-1)

/* perf aligns these fields to the right, in this many columns, with a space before them. */
#define PERIOD_COLUMNS 10
#define ADDRESS_COLUMNS 16

#define HEADER_RULE "# ========"
#define SIDE_RECORD "PERF_RECORD_"    /* The options --show-*-events add lines with this in place of an event. */
#define MODIFIERS "ukhIGHpPSDWebR"    /* These letters may follow an event's name, as in "cycles:ppp". */
#define PRIVILEGE_LETTERS "KUHGgMESp" /* The field "misc" is made of these. */

struct heading {
    struct bytes thread;
    int64_t time_ns, period; /* Either may be NOT_STATED. */
    struct bytes event;      /* It is empty if the line names none. */
    struct bytes details;
};

struct event {
    uint64_t spelling;   /* The string id of the event as perf wrote it. */
    uint32_t short_name; /* The string id of the name that it gets unless another event has the same. */
    bool is_clock;
    int64_t first_period; /* It may be NOT_STATED. */
    bool period_varies;
};

struct symbol {
    uint64_t written; /* The string id of the symbol as perf wrote it. */
    uint32_t demangled;
};

struct reader {
    const struct decode_options *options;
    struct profile *profile;
    struct arena scratch;
    TABLE(struct event) events; /* An event's id is also the index of its window. */
    TABLE(struct symbol) symbols;
    int64_t start_ns, end_ns;
    enum { BEFORE_SAMPLES, AFTER_HEADING, IN_CALL_CHAIN, IN_SIDE_RECORD } position;
    struct sample sample; /* The sample whose frames are being read. */
    struct stack_builder stack;
};

/* Headings */

/* Removes the next word from `line` if `matches` accepts it. */
static bool skip_word(struct bytes *line, bool (*matches)(struct bytes word))
{
    struct bytes rest = *line;

    if (!matches(scan_word(&rest)))
        return false;
    *line = rest;
    return true;
}

/* The id of a thread that has exited is -1. */
static bool is_thread_id(struct bytes word)
{
    int64_t id;

    return scan_signed(&word, &id) && (!scan_literal(&word, "/") || scan_signed(&word, &id)) && !word.size;
}

static bool is_processor(struct bytes word)
{
    return scan_literal(&word, "[") && scan_suffix(&word, "]") && scan_is_made_of(word, DECIMAL_DIGITS "-");
}

static bool is_privilege(struct bytes word)
{
    return scan_is_made_of(word, PRIVILEGE_LETTERS);
}

/* Parses "SECONDS.FRACTION:", with up to nine decimal places. */
static bool scan_time(struct bytes *line, int64_t *time_ns)
{
    struct bytes rest = *line, word = scan_word(&rest);
    int64_t seconds, fraction;

    if (!scan_decimal(&word, &seconds) || seconds >= INT64_MAX / NS_PER_SECOND || !scan_literal(&word, ".") ||
        !scan_suffix(&word, ":") || word.size > 9 || !scan_is_made_of(word, DECIMAL_DIGITS))
        return false;
    size_t places = word.size;
    for (scan_decimal(&word, &fraction); places < 9; places++)
        fraction *= 10;
    *time_ns = seconds * NS_PER_SECOND + fraction;
    *line = rest;
    return true;
}

/* Parses what follows the thread's name. */
static bool parse_fields(struct bytes line, struct heading *heading)
{
    *heading = (struct heading){.time_ns = NOT_STATED, .period = NOT_STATED};
    if (!skip_word(&line, is_thread_id))
        return false;
    skip_word(&line, is_processor);
    skip_word(&line, is_privilege);
    bool has_time = scan_time(&line, &heading->time_ns), has_wide_period = false;

    struct bytes before_period = line, word = scan_word(&line);
    if (scan_is_made_of(word, DECIMAL_DIGITS)) {
        has_wide_period = before_period.size - line.size > PERIOD_COLUMNS;
        if (!scan_decimal(&word, &heading->period))
            return false;
        word = scan_word(&line);
    }
    bool is_time = scan_time(&(struct bytes){word.data, word.size}, &(int64_t){0});
    if (!is_time && (bytes_start_with(word, SIDE_RECORD) || scan_suffix(&word, ":")))
        heading->event = word;
    heading->details = line;
    /* A recording made with --per-thread has no times. Only its width then tells a period from a thread's id. */
    return has_time || (has_wide_period && heading->event.size);
}

/* A thread's name can contain spaces and numbers, so this tries each word as the first one after the name. */
static bool parse_heading(struct bytes line, struct heading *heading)
{
    if (bytes_start_with(line, "# "))
        return false;
    for (struct bytes rest = line; rest.size && line.size - rest.size <= THREAD_NAME_MAX_BYTES; scan_word(&rest)) {
        if (parse_fields(rest, heading)) {
            heading->thread = (struct bytes){line.data, line.size - rest.size};
            return true;
        }
    }
    return false;
}

/* Removes all that comes before the first sample, and returns false if that is anything but comments. The output of
 * --header may have other lines too, because it quotes the recorded command with any line breaks in it. */
static bool skip_header(struct bytes *text, size_t *line_number)
{
    struct bytes rest = *text, line;
    bool has_header = false;

    for (size_t number = *line_number; scan_filled_line(&rest, &line, &number); *text = rest, *line_number = number) {
        if (parse_heading(line, &(struct heading){0}))
            return true;
        has_header |= bytes_equal(line, bytes_of(HEADER_RULE));
        if (!has_header && !bytes_start_with(line, "#"))
            break;
    }
    return false;
}

bool perf_script_sniff(const struct format_probe *probe)
{
    return skip_header(&(struct bytes){probe->text.data, probe->text.size}, &(size_t){0});
}

/* Frames */

static uint32_t intern(struct reader *reader, struct bytes text)
{
    return string_table_intern(&reader->profile->tree.strings, text);
}

/* Removes " (MODULE)" from the end of `text`, and returns the module. Both a symbol and a path can contain
 * parentheses. */
static struct bytes cut_module(struct bytes *text)
{
    size_t open_count = 0;

    for (size_t at = text->size; at > 1; at--) {
        open_count += text->data[at - 1] == ')';
        if (!open_count)
            break;
        if (text->data[at - 1] == '(' && !--open_count && text->data[at - 2] == ' ') {
            struct bytes module = {text->data + at, text->size - at - 1};
            text->size = at - 2;
            return module;
        }
    }
    return bytes_of("");
}

/* Not every build of perf can demangle C++ and Rust. */
static uint32_t name_of_symbol(struct reader *reader, struct bytes text)
{
    uint64_t written = intern(reader, text);
    uint32_t id = reader->options->raw ? NO_ID : table_intern(&reader->scratch, &reader->symbols, &written);

    if (id == NO_ID)
        return (uint32_t)written;
    struct symbol *symbol = &reader->symbols.items[id];
    if (!symbol->demangled)
        symbol->demangled = frame_demangled_name(&reader->profile->tree.strings, (uint32_t)written);
    return symbol->demangled;
}

/* A frame with no symbol is named after its module, as "[libc.so.6]". Its address would not do, because perf prints an
 * offset in some places and an address in the process in others. */
static uint32_t name_of_module(struct reader *reader, uint32_t module)
{
    struct bytes file = mapping_path(text_base_name(profile_string(reader->profile, module)));
    char name[260]; /* Enough for a file name of 255 bytes. */

    if (!file.size || bytes_start_with(file, "["))
        return intern(reader, file.size ? file : bytes_of(FRAME_UNKNOWN));
    snprintf(name, sizeof name, "[%.*s]", (int)MIN(file.size, 255), file.data);
    return intern(reader, bytes_of(name));
}

/* Adds the frame in `line` to the stack, or returns false if the line is no frame. */
static bool add_frame(struct reader *reader, struct bytes line)
{
    struct bytes address = scan_word(&line);
    struct frame frame = {0};

    if (!scan_is_made_of(address, HEX_DIGITS) || !scan_hex(&address, &frame.address))
        return false;
    struct bytes module = cut_module(&line), symbol = scan_trimmed(line), without_offset = symbol;
    if (bytes_start_with(scan_after_last(&without_offset, '+'), "0x"))
        symbol = without_offset;

    if (bytes_equal(module, bytes_of("inlined")))
        frame.flags = FRAME_INLINED;
    else if (!bytes_equal(module, bytes_of(FRAME_UNKNOWN)))
        frame.file = intern(reader, module);
    bool is_known = symbol.size && !bytes_equal(symbol, bytes_of(FRAME_UNKNOWN));
    frame.name = is_known ? name_of_symbol(reader, symbol) : name_of_module(reader, frame.file);
    stack_builder_add(&reader->stack, frame);
    return true;
}

/* Adds the frame at the end of a heading, if it has one. A tracepoint's fields or a data address may come before the
 * frame, which then starts at the last address that has perf's alignment. */
static void add_heading_frame(struct reader *reader, struct bytes details)
{
    struct bytes without_module = details, frame = cut_module(&without_module).size ? details : bytes_of("");

    for (struct bytes rest = details; rest.size; details = rest)
        if (scan_is_made_of(scan_word(&rest), HEX_DIGITS) && details.size - rest.size > ADDRESS_COLUMNS)
            frame = details;
    add_frame(reader, frame);
}

/* The field "srcline" adds a line under each frame. It is "FILE:LINE", or "MODULE[ADDRESS]" if perf has no line. */
static bool add_source_line(struct reader *reader, struct bytes line)
{
    struct stack_builder *stack = &reader->stack;
    struct frame unused = {0},
                 *frame = stack->depth && !stack->is_truncated ? &stack->frames[stack->depth - 1] : &unused;

    if (scan_suffix(&line, " (inlined)"))
        frame->flags = FRAME_INLINED;
    return bytes_start_with(line, "??:") || builder_set_place(frame, &reader->profile->tree, line) ||
           (scan_suffix(&line, "]") && scan_is_made_of(scan_after_last(&line, '['), HEX_DIGITS));
}

/* Events and samples */

/* perf adds modifiers by itself, so one command gives "cycles:P" on one machine and "cycles:u" on another. */
static void name_event(struct reader *reader, struct event *event, struct bytes spelling)
{
    struct bytes name = spelling, rest = spelling, base = scan_until(&rest, ':');

    base = scan_until(&base, '/');
    event->is_clock = bytes_equal(base, bytes_of("cpu-clock")) || bytes_equal(base, bytes_of("task-clock"));
    if (!scan_is_made_of(scan_after_last(&name, ':'), MODIFIERS))
        name = spelling;
    event->short_name = intern(reader, event->is_clock ? bytes_of(EVENT_CPU) : name);
}

static void finish_sample(struct reader *reader)
{
    struct profile *profile = reader->profile;

    if (reader->position != AFTER_HEADING && reader->position != IN_CALL_CHAIN)
        return;
    reader->sample.node = stack_builder_finish(&reader->stack, &profile->tree, reader->options->max_stack_depth);
    array_add(profile->arena, &profile->samples, reader->sample);
}

static bool start_sample(struct reader *reader, const struct heading *heading, struct error *err)
{
    if (!heading->event.size)
        return error_set(err, ERROR_INPUT,
                         "the sample names no event; run perf script without -F, or add \"event\" to it");

    size_t known = reader->events.count;
    uint64_t spelling = intern(reader, heading->event);
    uint32_t id = table_intern(&reader->scratch, &reader->events, &spelling);
    if (id == NO_ID)
        return arena_error(&reader->scratch, err);
    if (id >= MAX_EVENTS)
        return error_set(err, ERROR_LIMIT, "it has more than %d events", MAX_EVENTS);
    struct event *event = &reader->events.items[id];
    if (id == known) {
        name_event(reader, event, heading->event);
        event->first_period = heading->period;
    }
    bool has_period = heading->period != NOT_STATED;
    if (has_period != (event->first_period != NOT_STATED))
        return error_set(err, ERROR_INPUT, "only some samples of this event have a period");
    event->period_varies |= heading->period != event->first_period;

    if (heading->time_ns != NOT_STATED) {
        /* A clock's sample stands for the time before it. */
        int64_t start_ns = heading->time_ns - (event->is_clock && has_period ? heading->period : 0);
        reader->start_ns = MIN(reader->start_ns, MAX(start_ns, 0));
        reader->end_ns = MAX(reader->end_ns, heading->time_ns);
    }
    reader->sample = (struct sample){.window = id, .count = 1, .value = has_period ? heading->period : 1};
    if (reader->options->split_threads)
        reader->sample.thread = intern(reader, heading->thread);
    reader->position = AFTER_HEADING;
    add_heading_frame(reader, heading->details);
    return true;
}

static bool read_line(struct reader *reader, struct bytes line, struct error *err)
{
    struct bytes words = line;
    struct heading heading;
    char shown[48];

    if (parse_heading(line, &heading)) {
        finish_sample(reader);
        reader->position = IN_SIDE_RECORD;
        return bytes_start_with(heading.event, SIDE_RECORD) || start_sample(reader, &heading, err);
    }
    if (reader->position == IN_SIDE_RECORD || bytes_start_with(line, "#") || bytes_start_with(line, SIDE_RECORD))
        return true;
    /* If a call chain follows, what looked like a frame in the heading was a data address. */
    if (reader->position == AFTER_HEADING && scan_is_made_of(scan_word(&words), HEX_DIGITS)) {
        stack_builder_clear(&reader->stack);
        reader->position = IN_CALL_CHAIN;
    }
    if (add_frame(reader, line) || add_source_line(reader, line))
        return true;
    text_printable(shown, sizeof shown, line);
    return error_set(err, ERROR_INPUT, "\"%s\" is neither a sample nor a frame; run perf script without -F", shown);
}

/* Events that would get the same name keep perf's spelling. Adding them up could count the same work twice. */
static void add_windows(struct reader *reader)
{
    const struct event *events = reader->events.items;

    for (size_t i = 0; i < reader->events.count; i++) {
        const struct event *event = &events[i];
        uint32_t name = event->short_name;
        for (size_t other = 0; other < reader->events.count; other++)
            if (other != i && events[other].short_name == event->short_name)
                name = (uint32_t)event->spelling;

        bool has_periods = event->first_period != NOT_STATED;
        const char *unit = !has_periods ? UNIT_SAMPLES : event->is_clock ? UNIT_NS : "count";
        int64_t period_ns = has_periods ? event->first_period : reader->options->folded_period_ns;
        builder_add_window(reader->profile, profile_string(reader->profile, name), unit,
                           event->is_clock && !event->period_varies ? period_ns : 0);
    }
}

static bool read_samples(struct reader *reader, struct bytes text, struct error *err)
{
    size_t number = 0;

    if (!skip_header(&text, &number))
        return error_set(err, ERROR_INPUT, "line %zu: expected a sample", number + 1);
    for (struct bytes line; !reader->profile->arena->failure && scan_filled_line(&text, &line, &number);)
        if (!read_line(reader, line, err))
            return error_wrap(err, "line %zu", number);
    finish_sample(reader);
    add_windows(reader);
    return arena_check(&reader->scratch, err);
}

bool perf_script_read(struct bytes input, const struct decode_options *options, const struct origin *origin,
                      struct arena *arena, struct snapshot *snapshot, struct error *err)
{
    struct reader reader = {
        .options = options,
        .profile = &snapshot->profile,
        .scratch = {.limit_bytes = arena->limit_bytes},
        .start_ns = INT64_MAX,
    };
    bool ok = builder_start(snapshot, arena, origin, err) && read_samples(&reader, input, err) &&
              profile_normalize(&snapshot->profile, err);

    if (ok)
        builder_set_duration(snapshot, reader.end_ns - reader.start_ns);
    arena_release(&reader.scratch);
    return ok || error_wrap(err, "perf script text");
}
