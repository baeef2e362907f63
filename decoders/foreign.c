/* decoders/foreign.c: a table of signatures for binary files, and a table of tests for text. */
#include "decoders/foreign.h"

#include "core/scanner.h"

/* A signature may contain a NUL, so its size is taken from the literal. */
#define SIGNATURE(literal) literal, sizeof(literal) - 1

#define TAR_MAGIC_OFFSET 257
#define TAR "a tar archive; unpack it with \"tar -xf FILE\", and name the profiles in it"
#define PERF_DATA "perf's own perf.data; read the output of \"perf script -i FILE\" instead"
#define GO_TRACE                                                                                                \
    "a Go execution trace; make a profile of its waits with \"go tool trace -pprof=sync FILE\", or take a CPU " \
    "profile from /debug/pprof/profile"
#define UTF_16                                                                                                        \
    "UTF-16 text, as Windows PowerShell's \">\" writes it; convert it with \"iconv -f UTF-16 -t UTF-8 FILE\". If it " \
    "was a binary profile, it is damaged: save it again without \">\", as with \"curl -o FILE URL\""
#define UTF_32 "UTF-32 text; convert it with \"iconv -f UTF-32 -t UTF-8 FILE\""

/* The first row that matches wins. */
static const struct {
    const char *bytes;
    size_t size;
    const char *description;
    size_t offset;
} signatures[] = {
    {SIGNATURE("ustar\0"), TAR, TAR_MAGIC_OFFSET},
    {SIGNATURE("ustar  \0"), TAR, TAR_MAGIC_OFFSET},
    {SIGNATURE("PK\x03\x04"), "a zip archive; unpack it first"},
    {SIGNATURE("\x04\x22\x4d\x18"), "LZ4 data; decompress it first"},
    {SIGNATURE("\xfd\x37zXZ"), "xz data; decompress it first"},
    {SIGNATURE("BZh"), "bzip2 data; decompress it first"},
    {SIGNATURE("SQLite format"), "an SQLite database; name it with --db"},
    {SIGNATURE("\x7f\x45LF"), "an executable"},
    {SIGNATURE("PERFILE2"), PERF_DATA},
    {SIGNATURE("2ELIFREP"), PERF_DATA}, /* A big-endian machine writes it this way. */
    /* The signature follows "go 1.N", in which N has one digit or two. */
    {SIGNATURE(" trace\0\0\0"), GO_TRACE, 6},
    {SIGNATURE(" trace\0\0\0"), GO_TRACE, 7},
    {SIGNATURE("\xff\xfe\0\0"), UTF_32},
    {SIGNATURE("\0\0\xfe\xff"), UTF_32},
    {SIGNATURE("\xff\xfe"), UTF_16},
    {SIGNATURE("\xfe\xff"), UTF_16},
};

bool foreign_check_start(struct bytes start, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if (start.size >= signatures[i].offset + signatures[i].size &&
            memcmp(start.data + signatures[i].offset, signatures[i].bytes, signatures[i].size) == 0)
            return error_set(err, ERROR_INPUT, FOREIGN_MESSAGE "%s", signatures[i].description);
    return true;
}

static bool is_json_object(struct bytes text)
{
    return scan_literal(&text, "{") && scan_literal(&text, "\"");
}

static bool is_speedscope(struct bytes text)
{
    return is_json_object(text) && scan_contains(text, "www.speedscope.app") &&
           scan_contains(text, "file-format-schema.json");
}

/* The line comes after a date, and after any other output if the JVM printed the dump for SIGQUIT. */
static bool is_thread_dump(struct bytes text)
{
    for (struct bytes line; scan_line(&text, &line);)
        if (bytes_start_with(line, "Full thread dump ") && scan_suffix(&line, ":"))
            return true;
    return false;
}

static const struct {
    bool (*matches)(struct bytes text);
    const char *description;
} texts[] = {
    {is_speedscope, "a speedscope file; have the profiler write folded stacks or pprof instead, as "
                    "\"py-spy record --format raw\" does"},
    {is_thread_dump, "a Java thread dump, as jstack writes it; take a recording instead, with "
                     "\"jcmd PID JFR.start duration=60s filename=app.jfr\""},
};

bool foreign_check_text(struct bytes text, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (texts[i].matches(text))
            return error_set(err, ERROR_INPUT, FOREIGN_MESSAGE "%s", texts[i].description);
    return true;
}
