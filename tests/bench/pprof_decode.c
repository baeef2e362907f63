/* tests/bench/pprof_decode.c: times the pprof decoder on one uncompressed profile, beside protobuf-c and memcpy(). It
 * prints the median CPU time of each as JSON. */
#include <inttypes.h>
#include <profile.pb-c.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "core/files.h"
#include "core/memory.h"
#include "decoders/pprof/decoder.h"
#include "decoders/pprof/pprof.h"

#define RUNS 21

struct bench {
    struct bytes input;
    uint8_t *copy;
    struct pprof_decoder decoder;
};

/* Each workload below returns a total of the sample values, or 0 if it does not read them. */

static int64_t copy_bytes(struct bench *bench)
{
    memcpy(bench->copy, bench->input.data, bench->input.size);
    return 0;
}

static int64_t walk_fields(struct bench *bench, uint32_t filter)
{
    struct pprof_field field;
    int64_t total = 0;

    pprof_decoder_reset(&bench->decoder, bench->input, filter);
    while (pprof_decoder_next(&bench->decoder, &field))
        if (field.tag == PPROF_SAMPLE && field.sample.value_count)
            total += field.sample.values[field.sample.value_count - 1];
    return total;
}

static int64_t walk_framing(struct bench *bench)
{
    return walk_fields(bench, 0);
}

static int64_t walk_all(struct bench *bench)
{
    return walk_fields(bench, PPROF_FILTER_ALL);
}

static int64_t unpack(struct bench *bench)
{
    Ref__Profile *profile = ref__profile__unpack(NULL, bench->input.size, bench->input.data);
    int64_t total = 0;

    for (size_t i = 0; profile && i < profile->n_sample; i++)
        total += profile->sample[i]->value[profile->sample[i]->n_value - 1];
    ref__profile__free_unpacked(profile, NULL);
    return total;
}

static int64_t aggregate(struct bench *bench)
{
    struct arena arena = {0};
    struct snapshot snapshot;
    struct error err;
    int64_t total = 0;

    if (pprof_read(bench->input, &(struct decode_options){0}, NULL, &arena, &snapshot, &err))
        for (size_t i = 0; i < snapshot.profile.samples.count; i++)
            total += snapshot.profile.samples.items[i].value;
    arena_release(&arena);
    return total;
}

static double cpu_seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static int compare_doubles(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

static void measure(const char *name, int64_t (*work)(struct bench *bench), struct bench *bench)
{
    double seconds[RUNS];
    int64_t total = work(bench);
    size_t held_bytes = memory_used_bytes();

    for (size_t run = 0; run < RUNS; run++) {
        double began = cpu_seconds();
        work(bench);
        seconds[run] = cpu_seconds() - began;
    }
    qsort(seconds, RUNS, sizeof *seconds, compare_doubles);
    printf("\"%s\": {\"seconds\": %.6f, \"total\": %" PRId64 ", \"grown_bytes\": %zu}", name, seconds[RUNS / 2], total,
           memory_used_bytes() - held_bytes);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int64_t (*work)(struct bench *bench);
    } works[] = {{"memcpy", copy_bytes},
                 {"framing", walk_framing},
                 {"walk", walk_all},
                 {"aggregate", aggregate},
                 {"protobuf-c", unpack}};
    struct arena arena = {0};
    struct bench bench = {.decoder.arena = &arena};
    struct error err = {.message = "usage: pprof_decode FILE"};
    bool ok = argc == 2 && file_read_all(argv[1], 1024 * MIB, &arena, &bench.input, &err) &&
              (bench.copy = arena_array(&arena, bench.input.size, 1));

    for (size_t i = 0; ok && i < COUNT_OF(works); i++) {
        fputs(i ? ",\n" : "{", stdout);
        measure(works[i].name, works[i].work, &bench);
    }
    fprintf(ok ? stdout : stderr, "%s\n", ok ? "}" : err.message);
    arena_release(&arena);
    return !ok;
}
