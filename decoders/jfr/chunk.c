/* decoders/jfr/chunk.c: the reader of a chunk, and the order of its work. Start here to learn the JFR decoder.
 *
 * A chunk is a header (header.c) followed by events. Each event is its size, its type id and a body, and nearly all
 * numbers are varints (cursor.h). There are three sorts of event:
 *   - Metadata (type 0) declares every type, with its name and its fields in wire order (metadata.c).
 *   - A checkpoint (type 1) defines constants, such as stacks, methods and threads, each under a key (pools.c).
 *   - Any other event holds the fields of its type, and refers to constants by their keys.
 *
 * A constant or a setting often comes after the events that need it. So one read, called a pass, has four steps:
 *   1. Load the metadata that the header points at, and decide which types to read (event_types.c).
 *   2. Scan the new bytes once. Keep the checkpoints, and add the events up by their keys (scan.c).
 *   3. Apply the settings that the scan found, such as sampling periods (after_scan.c). Correct the sums for what only
 *      the whole pass can show (first_weights.c). If a setting bears on how events are grouped, repeat step 2.
 *   4. Resolve the keys of the sums to stacks, threads (stacks.c) and attributes (attributes.c), and fill the
 *      profile (emit.c, metrics.c).
 * Only step 2 does work for each event.
 *
 * The sums and stacks of a large chunk may not fit in memory together. It then gets a first pass, the survey, that
 * counts nothing and only learns the constants and settings. Each further pass counts one part: as many of the next
 * events as fit. A reader that resumes in the middle of a chunk works in the same way. */
#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "decoders/jfr/state.h"

#define METADATA_MAX_BYTES (16 * MIB)
#define HASH_BLOCK_BYTES (64 * KIB)

struct jfr_chunk *jfr_chunk_open(const struct decode_options *options, const char *carry, size_t limit_bytes,
                                 struct error *err)
{
    struct jfr_chunk *chunk = malloc(sizeof *chunk);

    if (chunk)
        *chunk = (struct jfr_chunk){
            .phase = PHASE_NEW,
            .has_carry = carry != NULL,
            .options = options,
            .arena.limit_bytes = limit_bytes,
            .metadata_arena.limit_bytes = limit_bytes,
            .consumed = JFR_HEADER_BYTES,
            .surveyed = JFR_HEADER_BYTES,
            .hash = XXH3_createState(),
            .pools = {.arena = &chunk->arena, .metadata = &chunk->metadata},
        };
    if (!chunk || !chunk->hash) {
        jfr_chunk_close(chunk);
        error_set(err, ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    XXH3_64bits_reset(chunk->hash);
    jfr_settings_init(&chunk->settings, carry, &chunk->arena);
    return chunk;
}

void jfr_chunk_close(struct jfr_chunk *chunk)
{
    if (!chunk)
        return;
    if (chunk->prepared)
        arena_release(&chunk->prepared->scratch);
    XXH3_freeState(chunk->hash);
    arena_release(&chunk->arena);
    arena_release(&chunk->metadata_arena);
    free(chunk);
}

/* Replaces the chunk's types by those of the metadata event that the header points at. A JVM appends a full new copy
 * when a type is registered, and the newest copy also describes the events before it. */
static bool load_metadata(struct jfr_pass *pass, struct error *err)
{
    const struct byte_source *source = pass->source;
    struct jfr_chunk *chunk = pass->chunk;
    uint64_t offset = pass->header->offset + pass->header->metadata_offset;
    uint64_t left = pass->header->size - pass->header->metadata_offset;
    uint8_t prefix[2 * VARINT_MAX_BYTES]; /* It holds the event's size and type id. */
    struct cursor in = {prefix, prefix + MIN(left, sizeof prefix), false};

    if (!source->read(source, offset, prefix, cursor_left(&in), err))
        return false;
    uint64_t size = cursor_varint(&in), type_id = cursor_varint(&in);
    size_t prefix_size = (size_t)(in.next - prefix);
    if (in.failed || type_id != TYPE_METADATA || size < prefix_size || size > left)
        return error_set(err, ERROR_INPUT, "the header says that the metadata is here, but it is not");
    if (size > METADATA_MAX_BYTES)
        return error_set(err, ERROR_INPUT, "the metadata is larger than %zu MiB", METADATA_MAX_BYTES / MIB);

    uint8_t *event = arena_resize(&pass->scratch, NULL, size);
    if (!event)
        return arena_error(&pass->scratch, err);
    arena_release(&chunk->metadata_arena);
    if (!source->read(source, offset, event, size, err) ||
        !jfr_metadata_parse((struct cursor){event + prefix_size, event + size, false}, &chunk->metadata_arena,
                            &chunk->metadata, err))
        return false;
    arena_free(&pass->scratch, event);
    chunk->metadata_offset = pass->header->metadata_offset;
    chunk->pools.string_type = jfr_type_by_name(&chunk->metadata, "java.lang.String");
    jfr_event_types_bind(&chunk->types, &chunk->metadata, chunk->options, &chunk->arena, &chunk->metadata_arena);
    return arena_check(&chunk->arena, err) && arena_check(&chunk->metadata_arena, err);
}

/* `profile` is NULL for a survey. The pass must not move afterwards. */
static void begin_pass(struct jfr_pass *pass, enum pass_kind kind, struct jfr_chunk *chunk, const struct jfr_read *read,
                       struct profile *profile)
{
    assert(read->header->state != JFR_PENDING);
    *pass = (struct jfr_pass){
        .chunk = chunk,
        .kind = kind,
        .source = read->source,
        .header = read->header,
        .scratch.limit_bytes = chunk->arena.limit_bytes,
        .start_ns = read->start_ns,
        /* A survey must count no event, and none ends after INT64_MAX. */
        .after_ns = profile ? clamp_to_int64((int128_t)MAX(chunk->options->after_ms, 0) * NS_PER_MS) : INT64_MAX,
        .thread_mask = chunk->options->split_threads ? UINT64_MAX : 0,
        .ns_per_tick = 1e9 / (double)read->header->ticks_per_second,
        .offset = kind == PASS_PART ? chunk->consumed : chunk->surveyed,
        .is_repeated = kind == PASS_PART,
        .stacks = {&chunk->pools, chunk->options, profile ? &profile->tree : NULL, &pass->scratch},
        .attributes = {&pass->stacks},
    };
    chunk->header = *read->header;
    chunk->pools.source = read->source;
    chunk->pools.chunk_offset = read->header->offset;
    chunk->pools.scratch = &pass->scratch;
}

/* Scans the bytes that the reader has not seen yet. */
static bool scan_to_end(struct jfr_pass *pass, struct error *err)
{
    struct jfr_chunk *chunk = pass->chunk;

    chunk->is_read_whole = chunk->surveyed == JFR_HEADER_BYTES && pass->header->state == JFR_FINISHED;
    if (chunk->metadata_offset != pass->header->metadata_offset && !load_metadata(pass, err))
        return error_wrap(err, "offset %" PRIu64, pass->header->offset + pass->header->metadata_offset);
    if (!jfr_pass_scan(pass, pass->header->size, err))
        return false;
    chunk->surveyed = pass->offset;
    return true;
}

/* Takes step 3 of those at the top of this file. A part's settings have already been applied by the survey. */
static bool correct_tallies(struct jfr_pass *pass, struct error *err)
{
    if (pass->kind != PASS_PART &&
        (!jfr_pass_apply_settings(pass, err) || (pass->groups.count && !jfr_pass_rescan_if_needed(pass, err))))
        return false;
    jfr_pass_cap_first_weights(pass);
    jfr_chunk_sort_readings(pass->chunk);
    return arena_check(&pass->chunk->arena, err) && arena_check(&pass->scratch, err) &&
           jfr_pools_check(&pass->chunk->pools, err);
}

bool jfr_chunk_skip(struct jfr_chunk *chunk, const struct jfr_read *read, uint64_t until, struct error *err)
{
    struct jfr_pass pass;

    assert(chunk->phase == PHASE_NEW || chunk->phase == PHASE_READ);
    assert(chunk->consumed <= until && until <= read->header->size);
    begin_pass(&pass, PASS_SURVEY, chunk, read, NULL);
    bool ok = (chunk->surveyed == read->header->size || (scan_to_end(&pass, err) && correct_tallies(&pass, err))) &&
              jfr_hash_add(chunk->hash, read->source, read->header, chunk->consumed, until, err);

    arena_release(&pass.scratch);
    chunk->consumed = until;
    chunk->phase = ok ? PHASE_READ : PHASE_FAILED;
    return ok;
}

bool jfr_chunk_prepare(struct jfr_chunk *chunk, const struct jfr_read *read, struct profile *profile, struct error *err)
{
    assert(chunk->phase == PHASE_NEW && !chunk->has_carry);

    struct jfr_pass *pass = arena_array(&chunk->arena, 1, sizeof *pass);
    chunk->prepared = pass;
    if (pass)
        begin_pass(pass, PASS_WHOLE, chunk, read, profile);
    bool ok = pass ? scan_to_end(pass, err) : arena_error(&chunk->arena, err);
    if (ok) {
        jfr_pass_resolve_stacks(pass, 0);
        ok = arena_check(&pass->scratch, err) && arena_check(profile->arena, err);
    }
    chunk->phase = ok ? PHASE_PREPARED : PHASE_FAILED;
    return ok;
}

void jfr_chunk_inherit(struct jfr_chunk *chunk, const char *carry)
{
    assert(chunk->phase == PHASE_PREPARED);
    chunk->phase = PHASE_INHERITED;
    /* A scan leaves the settings alone, so nothing is lost by starting them again. */
    jfr_settings_init(&chunk->settings, carry, &chunk->arena);
}

bool jfr_chunk_read(struct jfr_chunk *chunk, const struct jfr_read *read, struct profile *profile,
                    struct jfr_result *result, struct error *err)
{
    struct jfr_pass fresh, *pass = chunk->prepared ? chunk->prepared : &fresh;

    assert(chunk->phase == PHASE_NEW || chunk->phase == PHASE_INHERITED || chunk->phase == PHASE_READ);
    assert(!chunk->prepared || pass->stacks.tree == &profile->tree);
    if (!chunk->prepared)
        begin_pass(pass, chunk->consumed < chunk->surveyed ? PASS_PART : PASS_WHOLE, chunk, read, profile);
    bool ok = chunk->prepared ||
              (pass->kind == PASS_PART ? jfr_pass_scan(pass, chunk->surveyed, err) : scan_to_end(pass, err));
    /* Datadog's chunk begins a moment before or after those of the JDK, so its middle decides. */
    chunk->leaves_cpu_to_jdk =
        read->jdk_sampled_until_ns > add_saturating(read->header->start_ns, read->header->duration_ns / 2);
    ok = ok && correct_tallies(pass, err);
    chunk->consumed = pass->offset;
    if (ok && !jfr_pass_emit(pass, read->start_ns + read->known_duration_ns, profile, result, err))
        ok = error_wrap(err, "offset %" PRIu64, read->header->offset);
    arena_release(&pass->scratch);
    chunk->prepared = NULL;
    chunk->phase = ok ? PHASE_READ : PHASE_FAILED;
    return ok;
}

uint64_t jfr_chunk_consumed(const struct jfr_chunk *chunk)
{
    assert(chunk->phase != PHASE_FAILED);
    return chunk->consumed;
}

bool jfr_chunk_has_more_parts(const struct jfr_chunk *chunk)
{
    assert(chunk->phase != PHASE_FAILED);
    return chunk->phase == PHASE_READ && chunk->consumed < chunk->surveyed;
}

bool jfr_chunk_can_continue(const struct jfr_chunk *chunk, const struct jfr_header *header)
{
    assert(chunk->phase == PHASE_READ);
    return jfr_header_same_chunk(&chunk->header, header) && chunk->surveyed <= header->size;
}

uint64_t jfr_chunk_hash(const struct jfr_chunk *chunk)
{
    assert(chunk->phase != PHASE_FAILED);
    return XXH3_64bits_digest(chunk->hash);
}

bool jfr_hash_add(XXH3_state_t *hash, const struct byte_source *source, const struct jfr_header *header, uint64_t from,
                  uint64_t until, struct error *err)
{
    uint8_t block[HASH_BLOCK_BYTES];

    for (uint64_t at = from; at < until; at += sizeof block) {
        size_t size = MIN(until - at, sizeof block);
        if (!source->read(source, header->offset + at, block, size, err))
            return false;
        XXH3_64bits_update(hash, block, size);
    }
    return true;
}

bool jfr_hash_prefix(const struct byte_source *source, const struct jfr_header *header, uint64_t until, uint64_t *hash,
                     struct error *err)
{
    XXH3_state_t *state = XXH3_createState();

    if (!state)
        return error_set(err, ERROR_SYSTEM, "out of memory");
    XXH3_64bits_reset(state);
    bool ok = jfr_hash_add(state, source, header, JFR_HEADER_BYTES, until, err);
    *hash = XXH3_64bits_digest(state);
    XXH3_freeState(state);
    return ok;
}

const char *jfr_chunk_carry(const struct jfr_chunk *chunk, struct arena *arena)
{
    struct carry_extras extras = {jfr_chunk_jvm(chunk, arena),
                                  jfr_chunk_samples_cpu(chunk) ? chunk->settings.read_until_ns : 0};

    jfr_chunk_readings_to_carry(chunk, extras.readings);
    return jfr_settings_carry(&chunk->settings, &chunk->metadata, &extras, arena);
}

const char *jfr_chunk_jvm(const struct jfr_chunk *chunk, struct arena *arena)
{
    assert(chunk->phase == PHASE_READ);
    return chunk->types.from_jdk && chunk->jvm_start_ms > 0
               ? arena_printf(arena, "%" PRId64 "/%" PRId64, chunk->jvm_start_ms, chunk->jvm_pid)
               : NULL;
}

bool jfr_chunk_is_from_jdk(const struct jfr_chunk *chunk)
{
    assert(chunk->phase == PHASE_READ);
    return chunk->types.from_jdk;
}

bool jfr_chunk_type(const struct jfr_chunk *chunk, size_t index, struct jfr_type_summary *summary)
{
    assert(chunk->phase == PHASE_READ);
    if (index >= chunk->types.table.count)
        return false;

    const struct jfr_event_type *type = &chunk->types.table.items[index];
    const struct type_settings *settings = jfr_settings_of_type(&chunk->settings, type->plan.type->name);
    *summary = (struct jfr_type_summary){
        .name = type->plan.type->name,
        .count = type->count,
        .is_event = jfr_type_is_event(type->plan.type),
        .is_on = jfr_type_is_on(chunk, type),
        .has_stack = jfr_field_by_name(type->plan.type, "stackTrace"),
        .omits_stacks = settings && settings->omits_stacks,
        .gives_metric = type->role >= ROLE_CPU_LOAD,
        .event = jfr_event_of(chunk, type->role, "STATE_DEFAULT", INT64_MAX),
    };
    return true;
}

const char *jfr_chunk_field(const struct jfr_chunk *chunk, size_t type_index, size_t index)
{
    const struct jfr_type *type = chunk->types.table.items[type_index].plan.type;

    for (size_t i = 0; i < type->field_count; i++)
        if (jfr_field_suits_attribute(&type->fields[i]) && index-- == 0)
            return type->fields[i].name;
    return NULL;
}
