/* decoders/otlp/digest.h: hashes what a profile says, and not how it is written. A collector may encode a profile anew,
 * or batch it with others under another dictionary, and it must still be known as a repeat. It is private to this
 * folder, and needs a message that has been validated. */
#pragma once

#include "decoders/otlp/request.h"

/* The hash of each entry of a dictionary's tables. */
struct otlp_digest {
    uint64_t *strings, *attributes, *links, *stacks;
};

/* The digest lives in `arena`. Returns false if that fails. */
bool otlp_digest_init(struct otlp_digest *digest, const Otlp__Dictionary *dictionary, struct arena *arena);
/* `resource` may be NULL. */
uint64_t otlp_digest_resource(const struct otlp_digest *digest, const Otlp__Resource *resource);
uint64_t otlp_digest_profile(const struct otlp_digest *digest, const Otlp__Profile *profile);
/* Hashes the attributes and the link of a sample. */
uint64_t otlp_digest_context(const struct otlp_digest *digest, const Otlp__Sample *sample);
