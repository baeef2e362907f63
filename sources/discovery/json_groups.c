/* sources/discovery/json_groups.c: a parsed document takes many times the size of its text. So this file steps over the
 * brackets and commas of the outer array, and has Jansson parse one item at a time.
 *
 * The text first goes through a filter. Go, and so Prometheus, reads half a surrogate pair or a byte that is not UTF-8
 * as U+FFFD, and allows an escaped NUL. Jansson refuses all three, so the filter replaces them. */
#include <stdlib.h>

#include "core/scanner.h"
#include "core/text.h"
#include "sources/discovery/groups.h"

#define END_OF_TEXT (-1)
#define ESCAPE_BYTES (sizeof "\\u0000" - 1)
#define BLOCK_BYTES (8 * KIB)
#define REPLACEMENT "\xef\xbf\xbd"

struct input {
    const struct byte_source *source;
    uint64_t offset;                /* The next block starts here. */
    uint8_t block[3 * BLOCK_BYTES]; /* The filter makes at most three bytes of one. */
    size_t size, used;              /* These count the bytes of `block`. */
    size_t line;                    /* The first unused byte is on this line. */
    size_t item_bytes, item_values; /* Jansson has been given this much for the current item. */
    struct error failure;           /* Once this is set, the text seems to end. */
};

/* Returns the UTF-16 code unit of the \u escape at `offset`, or -1 if there is none. */
static long escaped_unit(struct bytes text, size_t offset)
{
    char digits[5] = "";

    if (text.size < offset + ESCAPE_BYTES || memcmp(text.data + offset, "\\u", 2) != 0)
        return -1;
    memcpy(digits, text.data + offset + 2, 4);
    return strspn(digits, HEX_DIGITS) == 4 ? strtol(digits, NULL, 16) : -1;
}

/* Removes an escape or a character that is not ASCII from `text`, and returns what Jansson should get for it. */
static struct bytes take_repaired(struct bytes *text)
{
    struct bytes taken = {text->data, MIN(text->size, 2)};
    long unit = escaped_unit(*text, 0);
    const char *substitute = NULL;

    if (unit >= 0xd800 && unit <= 0xdbff && (escaped_unit(*text, ESCAPE_BYTES) & ~0x3ffL) == 0xdc00) {
        taken.size = 2 * ESCAPE_BYTES;
    } else if (unit == 0 || (unit >= 0xd800 && unit <= 0xdfff)) {
        taken.size = ESCAPE_BYTES;
        substitute = unit ? REPLACEMENT : " ";
    } else if (*text->data != '\\') {
        struct bytes after = *text;
        text_take_printable(&after);
        taken.size = text->size - after.size;
        substitute = taken.size == 1 ? REPLACEMENT : NULL;
    }
    bytes_take(text, taken.size);
    return substitute ? bytes_of(substitute) : taken;
}

/* Unless the text ends with the block, its last bytes are left for the next one, so that no escape is cut in two. */
static void fill_block(struct input *in)
{
    uint8_t raw[BLOCK_BYTES];
    size_t size = MIN(sizeof raw, in->source->size - in->offset);
    size_t left_over = in->offset + size < in->source->size ? 2 * ESCAPE_BYTES : 0;
    struct bytes rest = {raw, size};

    if (!size || !in->source->read(in->source, in->offset, raw, size, &in->failure))
        return;
    in->size = in->used = 0;
    if (!in->offset)
        scan_byte_order_mark(&rest);
    while (rest.size > left_over) {
        if (*rest.data != '\\' && *rest.data < 0x80) {
            in->block[in->size++] = *rest.data++;
            rest.size--;
            continue;
        }
        struct bytes piece = take_repaired(&rest);
        memcpy(in->block + in->size, piece.data, piece.size);
        in->size += piece.size;
    }
    in->offset += size - rest.size;
}

static int peek(struct input *in)
{
    if (in->used == in->size && !in->failure.kind)
        fill_block(in);
    return in->used < in->size && !in->failure.kind ? in->block[in->used] : END_OF_TEXT;
}

/* Removes the byte that peek() has returned. */
static uint8_t take(struct input *in)
{
    in->line += in->block[in->used] == '\n';
    return in->block[in->used++];
}

static int peek_past_blanks(struct input *in)
{
    while (peek(in) > 0 && strchr(" \t\r\n", peek(in)))
        take(in);
    return peek(in);
}

static bool take_if(struct input *in, char wanted)
{
    return peek_past_blanks(in) == wanted && take(in);
}

/* This is Jansson's callback. One call stays within one block, so that what Jansson does not use can be put back. It
 * also ends where a group may end, which leaves little to put back. The punctuation gives an upper bound on the number
 * of values. */
static size_t feed(void *buffer, size_t capacity, void *context)
{
    struct input *in = context;
    uint8_t *out = buffer, byte = 0;
    size_t size = 0;

    if (!group_check_size(in->item_bytes, in->item_values, &in->failure) || peek(in) == END_OF_TEXT)
        return 0;
    while (size < capacity && in->used < in->size && byte != '}') {
        byte = out[size++] = take(in);
        in->item_values += byte == ',' || byte == '[' || byte == '{';
    }
    in->item_bytes += size;
    return size;
}

static bool read_item(struct input *in, struct group_reader *reader, struct error *err)
{
    json_error_t outcome;

    peek_past_blanks(in);
    reader->line = in->line;
    in->item_bytes = in->item_values = 0;
    json_t *group = json_load_callback(feed, in, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &outcome);
    if (!group) {
        /* Jansson does not always say that memory ran out. It then leaves the message empty. */
        if (!*outcome.text || json_error_code(&outcome) == json_error_out_of_memory)
            return error_set(err, ERROR_SYSTEM, "out of memory");
        reader->line += (size_t)MAX(outcome.line, 1) - 1;
        return error_set(err, ERROR_INPUT, "not valid JSON: %s", outcome.text);
    }
    /* After a success, the position is the number of bytes that Jansson has used. */
    for (size_t unused = in->item_bytes - (size_t)outcome.position; unused && in->used; unused--)
        in->line -= in->block[--in->used] == '\n';
    bool ok = reader->on_group(reader, group, err);
    json_decref(group);
    return ok;
}

static bool read_array(struct input *in, struct group_reader *reader, struct error *err)
{
    const char *fault = NULL;

    if (!take_if(in, '[')) {
        fault = "'[' expected";
    } else if (!take_if(in, ']')) {
        do {
            if (!read_item(in, reader, err))
                return false;
        } while (take_if(in, ','));
        fault = take_if(in, ']') ? NULL : "']' expected";
    }
    if (!fault && peek_past_blanks(in) != END_OF_TEXT)
        fault = "there is more after the end of the list";
    reader->line = in->line;
    return !fault || error_set(err, ERROR_INPUT, "not valid JSON: %s", fault);
}

bool groups_read_json(struct group_reader *reader, struct error *err)
{
    struct input in = {reader->source, .line = 1};
    bool ok = read_array(&in, reader, err);

    if (in.failure.kind)
        *err = in.failure;
    return ok && !in.failure.kind;
}
