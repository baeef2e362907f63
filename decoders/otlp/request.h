/* decoders/otlp/request.h: validates an OTLP message, and looks things up in its dictionary. It is private to this
 * folder. A reference is a position in a table. Position 0 means "none", and is valid even if the table is empty. */
#pragma once

#include "core/labels.h"
#include "decoders/otlp/profiles.pb-c.h"

/* The keys of OpenTelemetry's semantic conventions that several files use. */
#define OTLP_SERVICE_NAME "service.name"
#define OTLP_INSTANCE_ID "service.instance.id"
#define OTLP_PROCESS_ID "process.pid"
#define OTLP_THREAD_NAME "thread.name"
#define OTLP_BUILD_ID "process.executable.build_id.gnu"
/* OTLP cannot say whether a profile is a "delta" or a "gauge", so Stackwell writes that in this attribute. */
#define OTLP_KIND "stackwell.kind"

#define OTLP_TRACE_ID_BYTES 16
#define OTLP_SPAN_ID_BYTES 8
/* Only this many attributes of one resource, profile, sample or mapping are looked at. OpenTelemetry's SDKs have the
 * same limit by default. */
#define OTLP_MAX_ATTRIBUTES 128

/* Checks the dictionary, the resources, and whatever else would show a message of an earlier release. */
bool otlp_request_check(const Otlp__Request *request, struct error *err);
/* Checks the rest of one profile, in a request that has passed. Every reference of the profile may then be followed. */
bool otlp_profile_check(const Otlp__Dictionary *dictionary, const Otlp__Profile *profile, struct error *err);
/* Adds the likely cause to the error of a message that is not valid, and returns false. */
bool otlp_blame_release(struct error *err);

/* Returns the entry of a table, or an empty one for position 0 of an empty table. */
#define OTLP_ENTRY(dictionary, table, position, empty) \
    ((dictionary)->n_##table ? (dictionary)->table[position] : (empty))

static inline const char *otlp_string(const Otlp__Dictionary *dictionary, int32_t position)
{
    return OTLP_ENTRY(dictionary, string_table, position, "");
}

/* An attribute as text. It points into the message, or into its own `digits`, so it must not be copied. */
struct otlp_attribute {
    const char *key, *value; /* The value is empty if it is a list, a map or bytes. */
    bool has_unit;
    char digits[32];
};

void otlp_attribute_at(struct otlp_attribute *attribute, const Otlp__Dictionary *dictionary, int32_t position);
void otlp_attribute_of_resource(struct otlp_attribute *attribute, const Otlp__Dictionary *dictionary,
                                const Otlp__KeyValue *pair);
/* Looks for `key` among the attributes at those positions. Returns whether it has left one with a value in `found`. */
bool otlp_attribute_find(struct otlp_attribute *found, const Otlp__Dictionary *dictionary, const int32_t *positions,
                         size_t count, const char *key);
