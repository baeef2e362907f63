/* decoders/otlp/attributes.h: turns the attributes and the link of an OTLP sample into its thread and its set of
 * attributes. It is private to this folder. Failures show in the scratch arena, or in that of the profile's strings. */
#pragma once

#include "core/attributes.h"
#include "decoders/otlp/digest.h"
#include "decoders/otlp/resource.h"

/* What samples with the same attributes and link have in common. */
struct otlp_context {
    uint64_t digest;
    uint32_t thread, attributes; /* These are ids in the profile's strings. */
    /* The string id of the series' labels, if the options make labels of some of the attributes. Otherwise it is 0. */
    uint32_t labels;
};

/* It serves the samples of one profile. Start with all members but the last two set. They are borrowed. */
struct otlp_attributes {
    const Otlp__Dictionary *dictionary;
    const struct otlp_digest *digest;
    const struct otlp_resource *resource;
    const Otlp__Profile *profile;
    const struct decode_options *options;
    struct string_table *strings;
    struct arena *scratch;

    TABLE(struct otlp_context) known;
    bool has_lost_any; /* A sample had more attributes than it can keep, or a key that is too long. */
};

struct otlp_context otlp_attributes_of_sample(struct otlp_attributes *attributes, const Otlp__Sample *sample);
