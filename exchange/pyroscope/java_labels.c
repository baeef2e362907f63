/* exchange/pyroscope/java_labels.c: the part is a LabelsSnapshot (messages.proto), whose strings the result borrows. */
#include "exchange/pyroscope/java_labels.h"

#include "exchange/pyroscope/codec.h"
#include "ingest/content.h"

#define LABELS_MAX_BYTES (16 * MIB)

static const Pyro__LabelsSnapshot *decode_snapshot(const struct byte_source *part, struct arena *arena,
                                                   struct error *err)
{
    struct content content;
    struct bytes bytes;
    bool ok = content_unpack(&content, part, LABELS_MAX_BYTES, err) &&
              source_read_all(content.source, LABELS_MAX_BYTES, arena, &bytes, err);

    content_close(&content);
    return ok ? message_decode(&pyro__labels_snapshot__descriptor, bytes, ENCODING_PROTO, arena, err) : NULL;
}

const struct jfr_contexts *java_labels_read(const struct byte_source *part, struct arena *arena, struct error *err)
{
    const Pyro__LabelsSnapshot *snapshot = decode_snapshot(part, arena, err);
    struct jfr_contexts *contexts = arena_array(arena, 1, sizeof *contexts);

    if (!snapshot || !arena_check(arena, err))
        return NULL;
    for (size_t i = 0; i < snapshot->n_strings; i++)
        jfr_contexts_add_string(contexts, (uint64_t)snapshot->strings[i]->key, snapshot->strings[i]->value, arena);
    for (size_t i = 0; i < snapshot->n_contexts; i++) {
        const Pyro__ContextEntry *entry = snapshot->contexts[i];
        for (size_t j = 0; entry->value && j < entry->value->n_labels; j++) {
            const Pyro__ContextLabel *label = entry->value->labels[j];
            jfr_contexts_add_label(contexts, (uint64_t)entry->key,
                                   (struct context_label){(uint64_t)label->key, (uint64_t)label->value}, arena);
        }
    }
    return arena_check(arena, err) ? contexts : NULL;
}
