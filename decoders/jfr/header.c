/* decoders/jfr/header.c: the header is 68 bytes of big-endian fields, at the offsets in `enum header_offset`.
 *
 * While a chunk is being written, its header depends on the producer. JDK 17 and later rewrite it about once a second,
 * with the size of what has been flushed and a state that is not 0: that is an open chunk. JDK 8, JDK 11 and
 * async-profiler fill it in only when the chunk ends. Until then it has no metadata offset, or a size beyond the end of
 * the file: that is a pending chunk. */
#include "decoders/jfr/header.h"

#include <endian.h>
#include <inttypes.h>

#include "core/times.h"

#define SIGNATURE "FLR"            /* The NUL is the fourth byte of the signature. */
#define STATE_UPDATING 255         /* The state is 0 in a finished chunk, and from 1 to 254 between updates. */
#define FLAG_COMPRESSED_INTEGERS 1 /* The chunk's numbers are varints. */
#define STABLE_READ_TRIES 8
#define LONGEST_CHUNK_NS (3650 * DAY_MS * NS_PER_MS)

enum header_offset {
    AT_MAJOR = 4,
    AT_MINOR = 6,
    AT_SIZE = 8,
    AT_CHECKPOINT = 16,
    AT_METADATA = 24,
    AT_START_NANOS = 32,
    AT_DURATION = 40,
    AT_START_TICKS = 48,
    AT_TICKS_PER_SECOND = 56,
    AT_STATE = 64,
    AT_FLAGS = 67,
};

static uint64_t u64_at(const uint8_t *raw, enum header_offset at)
{
    uint64_t value;

    memcpy(&value, raw + at, sizeof value);
    return be64toh(value);
}

bool jfr_sniff(const struct format_probe *probe)
{
    return bytes_start_with(probe->start, SIGNATURE);
}

bool jfr_header_is_at(const struct byte_source *source, uint64_t offset)
{
    uint8_t start[sizeof SIGNATURE];
    struct error ignored;

    return offset + sizeof start <= source->size && source->read(source, offset, start, sizeof start, &ignored) &&
           memcmp(start, SIGNATURE, sizeof start) == 0;
}

/* A JVM rewrites the header in place at each flush, so one read could mix two versions. The header is stable when two
 * reads in a row are equal and its state does not say that an update is under way. */
static bool read_stable(const struct byte_source *source, uint64_t offset, uint8_t *raw, size_t size, bool *stable,
                        struct error *err)
{
    uint8_t again[JFR_HEADER_BYTES];

    *stable = false;
    for (int i = 0; i < STABLE_READ_TRIES && !*stable; i++) {
        if (!source->read(source, offset, raw, size, err) || !source->read(source, offset, again, size, err))
            return false;
        *stable = memcmp(raw, again, size) == 0 && raw[AT_STATE] != STATE_UPDATING;
    }
    return true;
}

static bool check_format(const uint8_t *raw, const struct jfr_header *header, struct error *err)
{
    if (header->major != 1 && header->major != 2)
        return error_set(err, ERROR_INPUT, "JFR format %d.%d is not supported%s", header->major, header->minor,
                         header->major == 0 ? "; it comes from Oracle JDK 7 or 8, so record with OpenJDK 8u262 or later"
                                            : "");
    if (header->state == JFR_PENDING)
        return true;
    if (header->size <= JFR_HEADER_BYTES || header->metadata_offset < JFR_HEADER_BYTES ||
        header->metadata_offset >= header->size || u64_at(raw, AT_CHECKPOINT) >= header->size)
        return error_set(err, ERROR_INPUT, "the chunk's header points outside its %" PRIu64 " bytes", header->size);
    if (!(raw[AT_FLAGS] & FLAG_COMPRESSED_INTEGERS))
        return error_set(err, ERROR_INPUT, "chunks without compressed integers are not supported");
    if (header->ticks_per_second <= 0)
        return error_set(err, ERROR_INPUT, "the chunk's clock has %" PRId64 " ticks a second",
                         header->ticks_per_second);
    return true;
}

bool jfr_header_read(const struct byte_source *source, uint64_t offset, struct jfr_header *header, struct error *err)
{
    uint8_t raw[JFR_HEADER_BYTES] = {0};
    uint64_t left = source->size - offset;
    size_t size = MIN(left, sizeof raw);
    bool stable;

    if (!read_stable(source, offset, raw, size, &stable, err))
        return false;
    if (memcmp(raw, SIGNATURE, MIN(size, sizeof SIGNATURE)) != 0)
        return error_set(err, ERROR_INPUT, "offset %" PRIu64 ": no JFR chunk starts here", offset);

    *header = (struct jfr_header){.offset = offset, .state = JFR_PENDING, .pending_cause = "its header is cut short"};
    if (size < sizeof raw)
        return true;
    header->major = raw[AT_MAJOR] << 8 | raw[AT_MAJOR + 1];
    header->minor = raw[AT_MINOR] << 8 | raw[AT_MINOR + 1];
    header->size = u64_at(raw, AT_SIZE);
    header->metadata_offset = u64_at(raw, AT_METADATA);
    header->start_ns = (int64_t)u64_at(raw, AT_START_NANOS);
    header->duration_ns = (int64_t)u64_at(raw, AT_DURATION);
    header->start_ticks = (int64_t)u64_at(raw, AT_START_TICKS);
    header->ticks_per_second = (int64_t)u64_at(raw, AT_TICKS_PER_SECOND);
    /* An absurd duration is ignored, so that sums of times cannot overflow. */
    if (header->duration_ns < 0 || header->duration_ns > LONGEST_CHUNK_NS)
        header->duration_ns = 0;

    header->is_torn = !stable;
    if (!stable)
        header->pending_cause = "its header was being rewritten";
    else if (!header->metadata_offset)
        header->pending_cause = "its writer has not made it readable";
    else if (header->size > left)
        header->pending_cause = "it is cut short";
    else
        header->state = raw[AT_STATE] ? JFR_OPEN : JFR_FINISHED;
    return check_format(raw, header, err) || error_wrap(err, "offset %" PRIu64, offset);
}
