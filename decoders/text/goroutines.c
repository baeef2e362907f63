/* decoders/text/goroutines.c: a goroutine is a heading, and then two lines for each frame, leaf first:
 *
 *     goroutine 18 [chan receive, 2 minutes]:
 *     main.(*queue[...]).take(0xc000012000, {0x4b1f2a, 0x6})
 *             /src/shop/main.go:26 +0x18
 *     created by main.main in goroutine 1
 *             /src/shop/main.go:60 +0x7c
 *
 * A dump goes to standard error, so it often lies among other output. Lines that do not fit this shape are therefore
 * ignored. What is counted follows Go's own goroutine profile, so that the two can be compared: the creator is not a
 * frame, nor is runtime.goexit, and the runtime's own goroutines are left out. */
#include "decoders/text/goroutines.h"

#include "core/scanner.h"
#include "decoders/text/builder.h"

#define FRAME_ELIDED "[elided]" /* It stands for the frames that Go leaves out of the middle of a deep stack. */

struct goroutine {
    int64_t id;
    uint32_t node; /* Its stack, or 0 if it is not counted. */
};

struct reader {
    const struct decode_options *options;
    struct call_tree *tree;
    struct arena scratch;
    TABLE(struct goroutine) goroutines;
    bool has_repeat, has_panic;

    /* These describe the goroutine whose frames are being read. */
    int64_t id;            /* It is 0 between goroutines. Go itself gives that id to a thread's scheduler stack. */
    struct bytes function; /* The name in the latest call that still lacks its file and line, or empty. */
    bool is_inlined, has_goexit, has_user_frame;
    struct stack_builder stack;
};

/* Parses "goroutine ID [STATE]:". A crash adds fields such as "gp=0x5f6940 m=0" before the state. */
static bool parse_heading(struct bytes line, int64_t *id)
{
    return scan_literal(&line, "goroutine ") && scan_decimal(&line, id) && scan_suffix(&line, "]:") &&
           (scan_literal(&line, "[") || scan_literal(&line, "gp="));
}

bool goroutines_sniff(const struct format_probe *probe)
{
    for (struct bytes text = probe->text, line; scan_line(&text, &line);)
        if (parse_heading(line, &(int64_t){0}))
            return true;
    return false;
}

/* Only a crash shows the runtime's own goroutines, and it also shows runtime.goexit under every stack. */
static void finish_goroutine(struct reader *reader)
{
    bool is_counted = reader->options->raw || reader->has_user_frame || !reader->has_goexit;
    size_t known = reader->goroutines.count;
    uint32_t index = reader->id ? table_intern(&reader->scratch, &reader->goroutines, &reader->id) : NO_ID;

    if (index != NO_ID) {
        reader->has_repeat |= index < known;
        reader->goroutines.items[index].node =
            is_counted ? stack_builder_finish(&reader->stack, reader->tree, reader->options->max_stack_depth) : 0;
    }
    stack_builder_clear(&reader->stack);
    reader->id = 0;
    reader->function.size = 0;
    reader->has_goexit = reader->has_user_frame = false;
}

/* Removes the offset, and the registers that a crash adds, from "FILE:LINE +0x18 fp=0x1 sp=0x2 pc=0x3". */
static struct bytes without_addresses(struct bytes line)
{
    static const char *const prefixes[] = {"pc=0x", "sp=0x", "fp=0x", "+0x"};

    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        struct bytes rest = line;
        if (bytes_start_with(scan_last_word(&rest), prefixes[i]))
            line = rest;
    }
    return line;
}

/* Parses "FUNCTION(ARGUMENTS)". The arguments never contain a parenthesis, though the function's name may. Go writes
 * those of an inlined call as "...". */
static bool read_call(struct reader *reader, struct bytes line)
{
    struct bytes arguments = scan_after_last(&line, '(');

    if (!scan_suffix(&arguments, ")"))
        return false;
    reader->function = line;
    reader->is_inlined = bytes_equal(arguments, bytes_of("..."));
    return true;
}

/* Adds the frame of the latest call, if `line` is its file and line. */
static void add_frame(struct reader *reader, struct bytes line)
{
    struct bytes name = reader->function;
    struct frame frame = {.flags = reader->is_inlined ? FRAME_INLINED : 0};

    if (!name.size || !builder_set_place(&frame, reader->tree, without_addresses(line)))
        return;
    reader->function.size = 0;
    if (bytes_equal(name, bytes_of("runtime.goexit"))) {
        reader->has_goexit = true;
        return;
    }
    reader->has_user_frame |= !bytes_start_with(name, "runtime.") && !bytes_start_with(name, "internal/runtime/");
    frame.name = string_table_intern(&reader->tree->strings, name);
    stack_builder_add(&reader->stack, frame);
}

static void read_stack_line(struct reader *reader, struct bytes line)
{
    struct bytes rest = line;

    if (bytes_start_with(line, "created by ") || bytes_start_with(line, "[originating from ") ||
        bytes_equal(line, bytes_of("runtime stack:")))
        finish_goroutine(reader);
    else if (bytes_equal(line, bytes_of("...additional frames elided..."))) /* Before Go 1.21, the root end was cut. */
        reader->stack.is_truncated = true;
    else if (bytes_start_with(line, "...") && scan_suffix(&rest, " frames elided..."))
        stack_builder_add(&reader->stack,
                          (struct frame){.name = string_table_add(&reader->tree->strings, FRAME_ELIDED)});
    else if (!read_call(reader, line))
        add_frame(reader, line);
}

static void read_lines(struct reader *reader, struct bytes text)
{
    size_t number = 0;

    for (struct bytes line; !reader->tree->arena->failure && scan_filled_line(&text, &line, &number);) {
        int64_t id;
        if (parse_heading(line, &id)) {
            finish_goroutine(reader);
            reader->id = id;
        } else if (reader->id) {
            read_stack_line(reader, line);
        } else {
            reader->has_panic |= bytes_start_with(line, "panic: ");
        }
    }
    finish_goroutine(reader);
}

static void add_samples(const struct reader *reader, struct snapshot *snapshot)
{
    struct profile *profile = &snapshot->profile;
    uint32_t window = builder_add_window(profile, EVENT_GOROUTINE, UNIT_SAMPLES, 0);

    for (size_t i = 0; i < reader->goroutines.count; i++)
        if (reader->goroutines.items[i].node)
            array_add(
                profile->arena, &profile->samples,
                (struct sample){.window = window, .node = reader->goroutines.items[i].node, .count = 1, .value = 1});
    if (reader->has_repeat)
        snapshot_warn(snapshot, "a goroutine comes more than once, and was counted once, with its last stack; if there "
                                "are several dumps, put each in a file of its own");
    if (reader->has_panic && reader->goroutines.count == 1)
        snapshot_warn(snapshot, "a panic shows only its own goroutine, unless the program runs with GOTRACEBACK=all");
}

bool goroutines_read(struct bytes input, const struct decode_options *options, const struct origin *origin,
                     struct arena *arena, struct snapshot *snapshot, struct error *err)
{
    struct reader reader = {
        .options = options,
        .tree = &snapshot->profile.tree,
        .scratch = {.limit_bytes = arena->limit_bytes},
    };

    if (!builder_start(snapshot, arena, origin, err))
        return false;
    read_lines(&reader, input);
    add_samples(&reader, snapshot);
    bool ok = arena_check(&reader.scratch, err) && profile_normalize(&snapshot->profile, err);
    arena_release(&reader.scratch);
    return ok;
}
