#include "decoders/legacy/legacy.h"

#include "decoders/legacy/records.h"
#include "decoders/pprof/pprof.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static const struct legacy_format {
    const char *description;
    bool (*matches)(struct bytes start);
    bool (*parse)(struct legacy *legacy, struct error *err);
} formats[] = {
    {"gperftools CPU profile", legacy_is_cpu, legacy_parse_cpu},
    {"heap profile in text", legacy_is_heap, legacy_parse_heap},
    {"jemalloc heap profile", legacy_is_jemalloc, legacy_parse_jemalloc},
    {"contention profile in text", legacy_is_contention, legacy_parse_contention},
    {"Go profile in text", legacy_is_count, legacy_parse_count},
};

static const struct legacy_format *find_format(struct bytes *input)
{
    if (bytes_start_with(*input, BYTE_ORDER_MARK))
        scan_literal(input, BYTE_ORDER_MARK);
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i].matches(*input))
            return &formats[i];
    return NULL;
}

const char *legacy_describe(struct bytes start)
{
    const struct legacy_format *format = find_format(&start);

    return format ? format->description : NULL;
}

bool legacy_sniff(const struct format_probe *probe)
{
    return legacy_describe(probe->start) != NULL;
}

bool legacy_read(struct bytes input, const struct decode_options *options, const struct origin *origin,
                 struct arena *arena, struct snapshot *snapshot, struct error *err)
{
    struct arena scratch = {.limit_bytes = arena->limit_bytes};
    struct legacy legacy = {.arena = &scratch, .options = options, .rest = input, .period_type = {"", ""}};
    const struct legacy_format *format = find_format(&legacy.rest);
    struct bytes proto;

    if (!format)
        return error_set(err, ERROR_INPUT, "offset 0: not a profile in a legacy format");
    bool ok = format->parse(&legacy, err) && legacy_translate(&legacy, &proto, err) &&
              pprof_read(proto, options, origin, arena, snapshot, err);
    if (ok) {
        snapshot->counts_are_estimates = legacy.counts_are_estimates;
        /* Without ASLR, that may be all that tells one build from the next. */
        snapshot->process_hash += (uint64_t)legacy.program_inode;
    }
    arena_release(&scratch);
    return ok || error_wrap(err, "%s", format->description);
}
