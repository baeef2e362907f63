/* tests/bench/jfr_decode.c: times the JFR decoder on one recording, from pread() to resolved, aggregated stacks. It
 * reports the median of several runs, in CPU time. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "core/files.h"
#include "decoders/jfr/chunk.h"

#define RUNS 15

struct totals {
    int64_t events;
};

static double cpu_seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static bool decode_chunk(const struct jfr_read *read, struct totals *totals, struct error *err)
{
    static const struct decode_options options;
    struct jfr_chunk *chunk = jfr_chunk_open(&options, NULL, 0, err);
    struct arena arena = {0};
    struct profile profile;
    struct jfr_result result;
    bool ok = chunk && profile_init(&profile, &arena, NULL, err) && jfr_chunk_read(chunk, read, &profile, &result, err);

    if (ok) {
        for (size_t i = 0; i < result.event_count; i++)
            totals->events += result.counts[i].samples;
    }
    arena_release(&arena);
    jfr_chunk_close(chunk);
    return ok;
}

static bool decode(const struct byte_source *source, struct totals *totals, struct error *err)
{
    struct jfr_header header;

    *totals = (struct totals){0};
    for (uint64_t offset = 0; offset < source->size; offset += header.size) {
        if (!jfr_header_read(source, offset, &header, err))
            return false;
        if (header.state != JFR_FINISHED)
            return error_set(err, ERROR_INPUT, "the recording is unfinished");
        if (!decode_chunk(&(struct jfr_read){source, &header, header.start_ns}, totals, err))
            return false;
    }
    return true;
}

/* Times a plain read of the file, which no decoder can beat. */
static double seconds_to_read(const struct byte_source *source)
{
    static uint8_t block[128 * KIB];
    struct error ignored;
    double began = cpu_seconds();

    for (uint64_t offset = 0; offset < source->size; offset += sizeof block)
        source->read(source, offset, block, MIN(sizeof block, source->size - offset), &ignored);
    return cpu_seconds() - began;
}

/* Returns the peak resident memory. getrusage() would give that of the parent process, if it was higher. */
static double peak_mib(void)
{
    FILE *status = fopen("/proc/self/status", "r");
    char line[256];
    double kib = 0;

    while (status && fgets(line, sizeof line, status))
        if (bytes_start_with(bytes_of(line), "VmHWM:"))
            kib = strtod(line + strlen("VmHWM:"), NULL);
    if (status)
        fclose(status);
    return kib / 1024;
}

static int compare_doubles(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

int main(int argc, char **argv)
{
    struct input_file input;
    struct totals totals;
    struct error err;
    double seconds[RUNS];

    if (argc != 2) {
        fputs("usage: jfr_decode FILE\n", stderr);
        return 2;
    }
    bool ok = input_file_open(&input, argv[1], &err);
    for (size_t run = 0; ok && run < RUNS; run++) {
        double began = cpu_seconds();
        ok = decode(input.source, &totals, &err);
        seconds[run] = cpu_seconds() - began;
    }
    if (ok) {
        double megabytes = (double)input.source->size / 1e6;
        qsort(seconds, RUNS, sizeof *seconds, compare_doubles);
        printf("the decoder alone, on %" PRId64
               " events: %.0f MB/s in %.1f MiB; a bare copy out of the page cache: %.0f MB/s\n",
               totals.events, megabytes / seconds[RUNS / 2], peak_mib(), megabytes / seconds_to_read(input.source));
    } else {
        fprintf(stderr, "%s: %s\n", argv[1], err.message);
    }
    input_file_close(&input);
    return !ok;
}
