/* The lines that all text formats have: stacks, and the comments in which Go names them. */
#include "core/text.h"
#include "decoders/legacy/records.h"
#include "decoders/pprof/pprof.h"

bool legacy_next_line(struct legacy *legacy, struct bytes *line)
{
    while (scan_line(&legacy->rest, line)) {
        legacy->line_number++;
        if (line->size)
            return true;
    }
    return false;
}

struct legacy_record *legacy_add_stack(struct legacy *legacy, struct bytes line, struct error *err)
{
    struct legacy_record record = {.first_address = legacy->addresses.count, .first_frame = legacy->frames.count};

    if (!scan_literal(&line, "@"))
        return NULL;
    for (uint64_t address; scan_hex(&line, &address);) {
        if (address) /* Go pads the stacks that it did not record with zeros. */
            array_add(legacy->arena, &legacy->addresses, address - 1);
        if (legacy->addresses.count - record.first_address > PPROF_MAX_SAMPLE_FRAMES) {
            error_set(err, ERROR_INPUT, "a stack has more than %d frames", PPROF_MAX_SAMPLE_FRAMES);
            return NULL;
        }
    }
    record.depth = legacy->addresses.count - record.first_address;
    array_add(legacy->arena, &legacy->records, record);
    return scan_end(&line) && arena_check(legacy->arena, err) ? &legacy->records.items[legacy->records.count - 1]
                                                              : NULL;
}

/* Cuts `text` at its last `separator`, and returns what followed that. */
static struct bytes cut_at_last(struct bytes *text, char separator)
{
    const uint8_t *found = memrchr(text->data, separator, text->size), *end = text->data + text->size;

    if (!found)
        return bytes_of("");
    text->size = (size_t)(found - text->data);
    return (struct bytes){found + 1, (size_t)(end - found - 1)};
}

/* "0xADDRESS <tab> name+0xOFFSET <tabs> file:line", or the address alone. */
static bool parse_frame(struct bytes line, struct legacy_frame *frame)
{
    uint64_t offset = 0;

    if (!scan_literal(&line, "0x") || !scan_hex(&line, &frame->address) || !frame->address)
        return false;
    scan_end(&line);
    frame->name = scan_until(&line, '\t');
    scan_end(&line);
    frame->file = line;

    struct bytes offset_text = cut_at_last(&frame->name, '+'), line_text = cut_at_last(&frame->file, ':');
    scan_hex(&offset_text, &offset);
    scan_decimal(&line_text, &frame->line);
    frame->function_start = frame->address - offset;
    return true;
}

static void parse_comment(struct legacy *legacy, struct bytes line)
{
    struct legacy_record *record = legacy->records.count ? &legacy->records.items[legacy->records.count - 1] : NULL;
    struct legacy_frame frame = {0};

    if (record && scan_literal(&line, "labels:")) {
        record->labels = line;
    } else if (record && parse_frame(line, &frame)) {
        array_add(legacy->arena, &legacy->frames, frame);
        record->frame_count = legacy->frames.count - record->first_frame;
    }
}

static bool refuse_line(const struct legacy *legacy, struct bytes line, struct error *err)
{
    char shown[48];

    text_printable(shown, sizeof shown, line);
    if (!err->kind)
        error_set(err, ERROR_INPUT, "\"%s\" is not a record of this format", shown);
    return error_wrap(err, "line %zu", legacy->line_number);
}

bool legacy_parse_body(struct legacy *legacy,
                       bool (*parse)(struct legacy *legacy, struct bytes line, void *context, struct error *err),
                       void *context, struct error *err)
{
    for (struct bytes from_line = legacy->rest, line; legacy_next_line(legacy, &line); from_line = legacy->rest) {
        if (legacy_starts_maps(line)) {
            legacy_parse_maps(legacy, from_line);
            break;
        }
        *err = (struct error){0};
        if (scan_literal(&line, "#"))
            parse_comment(legacy, line);
        else if (!legacy->rest.size && from_line.data[from_line.size - 1] != '\n')
            return error_set(err, ERROR_INPUT, "line %zu: it is cut short", legacy->line_number);
        else if (!parse(legacy, line, context, err))
            return refuse_line(legacy, line, err);
    }
    return arena_check(legacy->arena, err);
}
