/* Writes pprof profiles of a made-up large service, whose stacks keep being new for as long as it runs.
 *
 *     large_service jvm|go|heap FOLDER FIRST-END COUNT STEP-SECONDS SIZE
 *
 * The program is a fixed call graph, which a hash function defines. A stack passes through a framework to the handler
 * of a route, and goes on from there by a random walk. Most calls go the usual way, so a few stacks are hot and most
 * are seen once. SIZE is the number of samples of a CPU profile, or of stacks in a heap. A profile depends only on its
 * kind, size and time. Each is named by its end in Unix seconds. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/times.h"
#include "decoders/pprof/encoder.h"

#define FUNCTION_COUNT 12000
#define FRAMEWORK_COUNT 400 /* The first so many functions are the framework's, and the routes' handlers follow. */
#define ROUTE_COUNT 200
#define LIBRARY_COUNT 1500 /* The last so many functions are called from everywhere. */
#define LINE_COUNT 8       /* A function calls from all of its lines but the last two, which do its own work. */
#define MAX_DEPTH 250
#define CPU_PERIOD_NS 10000000
#define HEAP_PERIOD_BYTES 524288
#define TEXT_ADDRESS 0x400000

struct shape {
    size_t framework_depth, least_depth, most_depth;
    unsigned branching_percent; /* So many functions have more than one callee. */
    unsigned usual_percent;     /* Such a function takes its first callee this often, else the next, and so on. */
    unsigned leaf_odds;         /* One function in so many calls nothing, once the stack is deep enough. */
    bool has_addresses;
    const char *packages[4];
};

static const struct shape jvm_shape = {80,
                                       100,
                                       MAX_DEPTH,
                                       22,
                                       84,
                                       33,
                                       false,
                                       {"org.springframework.beans.factory.support.", "org.hibernate.persister.entity.",
                                        "com.example.shop.checkout.", "io.netty.handler.codec.http."}};
static const struct shape go_shape = {
    4,
    8,
    60,
    45,
    60,
    14,
    true,
    {"github.com/example/shop/internal/checkout.", "net/http.", "google.golang.org/protobuf/proto.", "database/sql."}};

/* These keep the facts that are drawn about one function or stack independent of each other. */
enum fact { BRANCHES = LINE_COUNT, IS_LEAF, CALLS_LIBRARY, NAME, WALK, OBJECT_SIZE, PACE, HOLDS_MEMORY };

/* This is the finalizer of SplitMix64. */
static uint64_t draw(uint64_t subject, uint64_t fact)
{
    uint64_t bits = (subject * 64 + fact + 1) * 0x9e3779b97f4a7c15U;

    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

/* Returns a number below `count`. Each is chosen with a chance of `percent` if none before it was. */
static size_t choose(uint64_t *dice, size_t count, unsigned percent)
{
    size_t choice = 0;

    while (choice + 1 < count && (*dice = draw(*dice, WALK)) % 100 >= percent)
        choice++;
    return choice;
}

static size_t callee_of(size_t function, size_t line)
{
    size_t choices = draw(function, CALLS_LIBRARY) % 3 ? FUNCTION_COUNT - FRAMEWORK_COUNT - ROUTE_COUNT : LIBRARY_COUNT;

    return FUNCTION_COUNT - 1 - draw(function, line) % choices;
}

/* Fills `sites` from the root on, and returns the depth. A site is a function times LINE_COUNT, plus a line. */
static size_t walk(const struct shape *shape, uint64_t dice, size_t *sites)
{
    size_t route = choose(&dice, ROUTE_COUNT, 6), function = FRAMEWORK_COUNT + route, depth = 0;

    /* Three chains of filters part halfway through the framework. */
    for (; depth < shape->framework_depth; depth++)
        sites[depth] = LINE_COUNT * (depth < MAX(shape->framework_depth / 2, 4) ? depth : depth + 100 * (route % 3));
    while (depth + 1 < shape->most_depth &&
           (depth < shape->least_depth || draw(function, IS_LEAF) % shape->leaf_odds)) {
        bool branches = draw(function, BRANCHES) % 100 < shape->branching_percent;
        size_t line = branches ? choose(&dice, LINE_COUNT - 2, shape->usual_percent) : 0;
        sites[depth++] = LINE_COUNT * function + line;
        function = callee_of(function, line);
    }
    sites[depth++] = LINE_COUNT * function + LINE_COUNT - 1 - draw(dice, WALK) % 2;
    return depth;
}

struct writer {
    const struct shape *shape;
    struct arena arena;
    struct pprof_encoder encoder;
    struct string_table strings;
    /* These are ids in the profile, or 0 for what it does not have yet. */
    uint32_t locations[FUNCTION_COUNT * LINE_COUNT], functions[FUNCTION_COUNT];
    uint32_t location_count, function_count;
};

static uint64_t function_id(struct writer *writer, size_t function)
{
    static const char *const words[] = {"Cart", "Invoice", "Router", "Pool", "Codec", "Queue", "Token", "Mapper"};

    if (!writer->functions[function]) {
        uint64_t bits = draw(function, NAME);
        char name[128];
        snprintf(name, sizeof name, "%s%s%s%s.apply%s%zu", writer->shape->packages[bits % 4], words[bits >> 2 & 7],
                 words[bits >> 5 & 7], words[bits >> 8 & 7], words[bits >> 11 & 7], function);
        writer->functions[function] = ++writer->function_count;
        pprof_encode(
            &writer->encoder,
            &(struct pprof_field){PPROF_FUNCTION, .function = {.id = writer->function_count,
                                                               .name = string_table_add(&writer->strings, name)}});
    }
    return writer->functions[function];
}

static uint64_t location_id(struct writer *writer, size_t site)
{
    if (!writer->locations[site]) {
        struct pprof_line line = {.function_id = function_id(writer, site / LINE_COUNT),
                                  .line = (int64_t)(draw(site / LINE_COUNT, NAME) % 900 + 4 * (site % LINE_COUNT) + 1)};
        bool is_native = writer->shape->has_addresses;
        writer->locations[site] = ++writer->location_count;
        pprof_encode(
            &writer->encoder,
            &(struct pprof_field){PPROF_LOCATION, .location = {writer->location_count, is_native,
                                                               is_native ? TEXT_ADDRESS + 61 * site : 0, &line, 1}});
    }
    return writer->locations[site];
}

static void add_sample(struct writer *writer, uint64_t dice, const int64_t *values, size_t value_count)
{
    size_t sites[MAX_DEPTH], depth = walk(writer->shape, dice, sites);
    uint64_t ids[MAX_DEPTH];

    for (size_t i = 0; i < depth; i++)
        ids[i] = location_id(writer, sites[depth - 1 - i]);
    pprof_encode(&writer->encoder,
                 &(struct pprof_field){PPROF_SAMPLE, .sample = {ids, values, NULL, depth, value_count}});
}

static void add_types(struct writer *writer, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i += 2)
        pprof_encode_type(&writer->encoder, PPROF_SAMPLE_TYPE, &writer->strings, names[i], names[i + 1]);
}

static void write_cpu(struct writer *writer, int64_t end, int64_t seconds, size_t sample_count)
{
    static const char *const types[] = {"samples", "count", "cpu", "nanoseconds"};

    add_types(writer, types, COUNT_OF(types));
    for (size_t i = 0; i < sample_count; i++)
        add_sample(writer, draw((uint64_t)end, WALK) + i, (const int64_t[]){1, CPU_PERIOD_NS}, 2);
    pprof_encode_type(&writer->encoder, PPROF_PERIOD_TYPE, &writer->strings, "cpu", "nanoseconds");
    pprof_encode_number(&writer->encoder, PPROF_PERIOD, CPU_PERIOD_NS);
    pprof_encode_number(&writer->encoder, PPROF_TIME_NANOS, (end - seconds) * SECOND_MS * NS_PER_MS);
    pprof_encode_number(&writer->encoder, PPROF_DURATION_NANOS, seconds * SECOND_MS * NS_PER_MS);
}

/* A stack allocates once in every 15 to 6,000 seconds. 15% of the stacks hold memory, and in a tenth of those the
 * amount varies from one snapshot to the next. */
static void write_heap(struct writer *writer, int64_t end, size_t stack_count)
{
    static const char *const types[] = {"alloc_objects", "count", "alloc_space", "bytes",
                                        "inuse_objects", "count", "inuse_space", "bytes"};

    add_types(writer, types, COUNT_OF(types));
    for (size_t i = 0; i < stack_count; i++) {
        int64_t objects = HEAP_PERIOD_BYTES / (16 << draw(i, OBJECT_SIZE) % 8);
        int64_t pace = 15 * (int64_t)(1 + draw(i, PACE) % 400), made = (end + (int64_t)i * 977) % 100000000 / pace + 2;
        uint64_t holding = draw(i, HOLDS_MEMORY) % 1000;
        int64_t held = (holding < 150) + (holding < 15 && draw(i + draw((uint64_t)end, WALK), WALK) % 2);
        add_sample(
            writer, draw(i, WALK),
            (const int64_t[]){made * objects, made * HEAP_PERIOD_BYTES, held * objects, held * HEAP_PERIOD_BYTES}, 4);
    }
    pprof_encode_type(&writer->encoder, PPROF_PERIOD_TYPE, &writer->strings, "space", "bytes");
    pprof_encode_number(&writer->encoder, PPROF_PERIOD, HEAP_PERIOD_BYTES);
    pprof_encode_number(&writer->encoder, PPROF_TIME_NANOS, end * SECOND_MS * NS_PER_MS);
}

static bool write_file(const char *kind, const char *folder, int64_t end, int64_t step, size_t size)
{
    static struct writer writer;

    writer = (struct writer){strcmp(kind, "jvm") == 0 ? &jvm_shape : &go_shape, .encoder = {&writer.arena}};
    string_table_init(&writer.strings, &writer.arena);
    if (writer.shape->has_addresses)
        pprof_encode(&writer.encoder, &(struct pprof_field){PPROF_MAPPING, .mapping = {.id = 1,
                                                                                       .memory_start = TEXT_ADDRESS,
                                                                                       .memory_limit = 32 * MIB,
                                                                                       .has_functions = true}});
    if (strcmp(kind, "heap") == 0)
        write_heap(&writer, end, size);
    else
        write_cpu(&writer, end, step, size);
    pprof_encode_strings(&writer.encoder, &writer.strings);

    const char *path = arena_printf(&writer.arena, "%s/%" PRId64 ".pb", folder, end);
    FILE *file = writer.arena.failure ? NULL : fopen(path, "w");
    bool ok = file && fwrite(writer.encoder.out.items, writer.encoder.out.count, 1, file) == 1;
    if ((file && fclose(file) != 0) || !ok) {
        perror(path);
        ok = false;
    }
    arena_release(&writer.arena);
    return ok;
}

int main(int argc, char **argv)
{
    if (argc != 7) {
        fputs("usage: large_service jvm|go|heap FOLDER FIRST-END COUNT STEP-SECONDS SIZE\n", stderr);
        return 2;
    }
    int64_t first_end = strtoll(argv[3], NULL, 10), count = strtoll(argv[4], NULL, 10),
            step = strtoll(argv[5], NULL, 10);

    for (int64_t i = 0; i < count; i++)
        if (!write_file(argv[1], argv[2], first_end + i * step, step, strtoul(argv[6], NULL, 10)))
            return 1;
    return 0;
}
