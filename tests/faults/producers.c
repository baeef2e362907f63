/* tests/faults/producers.c: a JFR chunk here declares only the types that a CPU sample needs. Each flush appends the
 * samples and then a checkpoint with their constants, and the first also appends the metadata. The profiles are written
 * with the product's own pprof encoder. */
#include "tests/faults/producers.h"

#include <endian.h>
#include <stdlib.h>

#include "core/profile.h"
#include "core/times.h"
#include "decoders/pprof/encoder.h"
#include "storage/segment/columns.h"

/* These are the type ids. The format fixes the first two. */
enum type {
    METADATA,
    CHECKPOINT,
    LONG,
    BOOLEAN,
    STRING,
    SYMBOL,
    CLASS,
    METHOD,
    FRAME,
    STACK,
    THREAD,
    GC,
    JVM,
    SAMPLE,
    TYPE_END
};

static const struct {
    const char *name;
    struct field {
        const char *name;
        enum type type;
        enum { BY_VALUE, IN_POOL, AS_ARRAY } form;
    } fields[4];
} types[TYPE_END] = {
    [LONG] = {"long"},
    [BOOLEAN] = {"boolean"},
    [STRING] = {"java.lang.String"},
    [SYMBOL] = {"Symbol", {{"string", STRING}}},
    [CLASS] = {"Class", {{"name", SYMBOL, IN_POOL}}},
    [METHOD] = {"Method", {{"type", CLASS, IN_POOL}, {"name", SYMBOL, IN_POOL}}},
    [FRAME] = {"Frame", {{"method", METHOD, IN_POOL}}},
    [STACK] = {"StackTrace", {{"truncated", BOOLEAN}, {"frames", FRAME, AS_ARRAY}}},
    [THREAD] = {"java.lang.Thread", {{"javaName", STRING}}},
    [GC] = {"jdk.GarbageCollection", {{"startTime", LONG}}}, /* This marks a chunk as the JDK's. */
    [JVM] = {"jdk.JVMInformation", {{"startTime", LONG}, {"jvmStartTime", LONG}, {"pid", LONG}}},
    [SAMPLE] = {"jdk.ExecutionSample",
                {{"startTime", LONG}, {"sampledThread", THREAD, IN_POOL}, {"stackTrace", STACK, IN_POOL}}},
};

static void put_numbers(struct arena *arena, byte_array *out, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        column_put(arena, out, numbers[i]);
}
#define PUT(arena, out, ...) \
    put_numbers(arena, out, (const uint64_t[]){__VA_ARGS__}, COUNT_OF(((const uint64_t[]){__VA_ARGS__})))

static void put_string(struct arena *arena, byte_array *out, const char *text)
{
    PUT(arena, out, 3, strlen(text)); /* Encoding 3 is UTF-8. */
    byte_array_append(arena, out, text, strlen(text));
}

/* Appends `body` as an event, and empties it. The size is a varint that is padded to two bytes, and counts itself. */
static void put_event(struct jfr_writer *writer, byte_array *body)
{
    size_t size = 2 + body->count;

    byte_array_append(writer->arena, &writer->bytes, (const uint8_t[]){(uint8_t)(size | 0x80), (uint8_t)(size >> 7)},
                      2);
    byte_array_append(writer->arena, &writer->bytes, body->items, body->count);
    body->count = 0;
}

/* Writes an element of the metadata, whose children must follow. `attributes` are keys and values in turn, up to a
 * NULL. */
static void put_element(struct string_table *strings, byte_array *out, const char *name, const char *const *attributes,
                        size_t children)
{
    size_t count = 0;

    while (attributes && attributes[count])
        count++;
    PUT(strings->arena, out, string_table_add(strings, name), count / 2);
    for (size_t i = 0; i < count; i++)
        PUT(strings->arena, out, string_table_add(strings, attributes[i]));
    PUT(strings->arena, out, children);
}

static void put_metadata(struct jfr_writer *writer)
{
    struct arena *arena = writer->arena;
    struct string_table strings;
    byte_array tree = {0}, body = {0};

    string_table_init(&strings, arena);
    put_element(&strings, &tree, "root", NULL, 1);
    put_element(&strings, &tree, "metadata", NULL, TYPE_END - LONG);
    for (int type = LONG; type < TYPE_END; type++) {
        const struct field *fields = types[type].fields, *end = fields;
        while (end->name)
            end++;
        put_element(&strings, &tree, "class",
                    (const char *[]){"id", arena_printf(arena, "%d", type), "name", types[type].name, NULL},
                    (size_t)(end - fields));
        for (; fields < end; fields++)
            put_element(&strings, &tree, "field",
                        (const char *[]){"name", fields->name, "class", arena_printf(arena, "%d", fields->type),
                                         "constantPool", fields->form == IN_POOL ? "true" : "false", "dimension",
                                         fields->form == AS_ARRAY ? "1" : "0", NULL},
                        0);
    }
    /* The zeros are the start time, the duration and the id of the metadata. */
    PUT(arena, &body, METADATA, 0, 0, 0, strings.strings.count);
    for (uint32_t id = 0; id < strings.strings.count; id++)
        put_string(arena, &body, string_table_get(&strings, id));
    byte_array_append(arena, &body, tree.items, tree.count);
    writer->metadata_offset = writer->bytes.count;
    put_event(writer, &body);
}

static void put_header(struct jfr_writer *writer, size_t checkpoint_offset, int64_t elapsed_ns, bool is_finished)
{
    const uint64_t numbers[] = {writer->bytes.count,        checkpoint_offset,    writer->metadata_offset,
                                (uint64_t)writer->start_ns, (uint64_t)elapsed_ns, (uint64_t)writer->start_ticks,
                                SECOND_MS * NS_PER_MS};
    /* This is format 2.1. Byte 64 is the state, where 0 means finished, and the flag in byte 67 means compressed
     * integers. */
    uint8_t header[JFR_HEADER_BYTES] = {'F', 'L', 'R', 0, 0, 2, 0, 1, [64] = !is_finished, [67] = 1};

    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        memcpy(header + 8 * (i + 1), &(uint64_t){htobe64(numbers[i])}, 8);
    memcpy(writer->bytes.items, header, sizeof header);
}

void jfr_writer_begin(struct jfr_writer *writer)
{
    if (array_extend(writer->arena, &writer->bytes, JFR_HEADER_BYTES))
        put_header(writer, 0, 0, false);
}

void jfr_writer_flush(struct jfr_writer *writer, struct work work, int64_t elapsed_ns, bool finishes)
{
    enum { KEY_OF_CLASS = 1, KEY_OF_ROOT, FIRST_KEY_OF_WORK };
    struct arena *arena = writer->arena;
    uint64_t key = FIRST_KEY_OF_WORK + (uint64_t)work.number;
    byte_array body = {0};

    for (int64_t i = 0; i < work.amount; i++) {
        PUT(arena, &body, SAMPLE, (uint64_t)(writer->start_ticks + elapsed_ns), 1, key);
        put_event(writer, &body);
    }
    bool is_first = !writer->metadata_offset;
    if (is_first && writer->jvm_start_ms) {
        PUT(arena, &body, JVM, (uint64_t)writer->start_ticks, (uint64_t)writer->jvm_start_ms, 1);
        put_event(writer, &body);
    }
    size_t checkpoint_offset = writer->bytes.count;
    /* The zeros are the start time, the duration, the distance to the previous checkpoint and the kind. Then comes the
     * number of pools. Each pool is a type, a count, and that many keys with their values. */
    PUT(arena, &body, CHECKPOINT, 0, 0, 0, 0, is_first ? 7 : 3);
    if (is_first) { /* Later flushes rely on these, so a reader that resumes has to learn them again. */
        PUT(arena, &body, SYMBOL, 2, KEY_OF_CLASS);
        put_string(arena, &body, "Work");
        PUT(arena, &body, KEY_OF_ROOT);
        put_string(arena, &body, "main");
        PUT(arena, &body, CLASS, 1, KEY_OF_CLASS, KEY_OF_CLASS, METHOD, 1, KEY_OF_ROOT, KEY_OF_CLASS, KEY_OF_ROOT);
        PUT(arena, &body, THREAD, 1, 1);
        put_string(arena, &body, "worker");
    }
    PUT(arena, &body, SYMBOL, 1, key);
    put_string(arena, &body, arena_printf(arena, "n%d", work.number));
    PUT(arena, &body, METHOD, 1, key, KEY_OF_CLASS, key, STACK, 1, key, false, 2, key, KEY_OF_ROOT);
    put_event(writer, &body);
    if (is_first)
        put_metadata(writer);
    put_header(writer, checkpoint_offset, elapsed_ns, finishes);
}

void jfr_writer_pad(struct jfr_writer *writer, size_t size)
{
    size_t end = writer->bytes.count + size;

    PUT(writer->arena, &writer->bytes, size, METADATA);
    if (!array_extend(writer->arena, &writer->bytes, end))
        abort();
}

static void encode_function(struct pprof_encoder *encoder, struct string_table *strings, uint64_t id, const char *name)
{
    struct pprof_line line = {.function_id = id};

    pprof_encode(encoder, &(struct pprof_field){PPROF_FUNCTION,
                                                .function = {.id = id, .name = string_table_add(strings, name)}});
    pprof_encode(encoder, &(struct pprof_field){PPROF_LOCATION, .location = {id, 0, 0, &line, 1}});
}

/* `columns` are names and units in turn. The first two columns get the amount. */
static struct bytes encode_profile(struct string_list columns, const struct work *work, size_t count,
                                   struct pprof_field last, struct arena *arena)
{
    struct pprof_encoder encoder = {arena};
    struct string_table strings;

    string_table_init(&strings, arena);
    for (size_t i = 0; i < columns.count; i += 2)
        pprof_encode_type(&encoder, PPROF_SAMPLE_TYPE, &strings, columns.items[i], columns.items[i + 1]);
    encode_function(&encoder, &strings, 1, "main");
    for (size_t i = 0; i < count; i++) {
        const uint64_t stack[] = {i + 2, 1};
        const int64_t values[4] = {work[i].amount, work[i].amount};
        encode_function(&encoder, &strings, stack[0], arena_printf(arena, WORK_PREFIX "%d", work[i].number));
        pprof_encode(&encoder,
                     &(struct pprof_field){PPROF_SAMPLE, .sample = {stack, values, NULL, 2, columns.count / 2}});
    }
    pprof_encode(&encoder, &last);
    pprof_encode_strings(&encoder, &strings);
    return byte_array_view(&encoder.out);
}

struct bytes pprof_cpu_profile(struct work work, struct arena *arena)
{
    const char *columns[] = {"samples", "count", "cpu", "nanoseconds"};

    return encode_profile((struct string_list){columns, COUNT_OF(columns)}, &work, 1,
                          (struct pprof_field){PPROF_DURATION_NANOS, .number = SECOND_MS * NS_PER_MS}, arena);
}

struct bytes pprof_heap_profile(const struct work *work, size_t count, uint64_t load_address, struct arena *arena)
{
    const char *columns[] = {"alloc_objects", "count", "alloc_space", "bytes",
                             "inuse_objects", "count", "inuse_space", "bytes"};
    struct pprof_mapping mapping = {.id = 1, .memory_start = load_address, .memory_limit = load_address + MIB};

    return encode_profile((struct string_list){columns, COUNT_OF(columns)}, work, count,
                          (struct pprof_field){PPROF_MAPPING, .mapping = mapping}, arena);
}
