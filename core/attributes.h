/* core/attributes.h: the attributes of a sample, such as the class that was allocated. They are text under text keys.
 *
 * A set of attributes is written as labels are (core/labels.h), and is interned in its profile's string table. So a
 * sample refers to all of its attributes by one string id, which is 0 if it has none. Failures show in the arena of the
 * string table. */
#pragma once

#include "core/labels.h"
#include "core/string_table.h"

#define ATTRIBUTE_CLASS "class"
#define ATTRIBUTE_OPERATION "operation"
#define ATTRIBUTE_OWNER "owner"
#define ATTRIBUTE_PATH "path"
#define ATTRIBUTE_PEER "peer"
#define ATTRIBUTE_REASON "reason"
#define ATTRIBUTE_STATE "state"
#define ATTRIBUTE_SPAN_ID "span_id"
#define ATTRIBUTE_TRACE_ID "trace_id"

/* The ids of OpenTelemetry have this many hexadecimal digits. */
#define SPAN_ID_DIGITS 16
#define TRACE_ID_DIGITS 32

/* One target or import can ask for this many keys, besides those that are kept by default. */
#define ATTRIBUTES_MAX_REQUESTED 8
/* A sample keeps at most this many attributes. */
#define ATTRIBUTES_MAX_COUNT 16
/* A value is cut to LABEL_MAX_BYTES. A longer key than this is refused if a user asks for it, and is left out if it
 * comes in an OTLP or forwarded profile. */
#define ATTRIBUTE_KEY_MAX_BYTES 64

/* Checks the keys that a person has asked for. */
bool attributes_check_keys(struct string_list keys, struct error *err);
/* Whether the key's values identify requests. Those are not limited in number, and no summary keeps them. */
bool attribute_is_id(const char *key);

/* The id of a span or a trace, as it is stored. */
struct request_id {
    const char *key;                 /* It is ATTRIBUTE_SPAN_ID or ATTRIBUTE_TRACE_ID. */
    char value[LABEL_MAX_BYTES + 1]; /* It is empty if the id was all zeros, which stands for none. */
};

/* The ids of the spans or traces that a report is limited to. With no values, the report is not limited. */
struct wanted_ids {
    const char *key;
    struct string_list values; /* They have only letters and digits, so JSON writes them as they are. */
};

/* Whether a set of attributes has one of the ids. */
bool wanted_ids_include(const struct wanted_ids *ids, const char *set);

/* Whether some tracer puts ids into labels of this name. */
bool request_id_may_have_key(struct bytes key);
/* Returns whether a label holds an id, and if so, sets `id`. */
bool request_id_read(struct bytes key, struct bytes value, struct request_id *id);
/* Returns the value of an id in the text of a set, as it is written there, without parsing the set. It is empty if the
 * set has none. */
struct bytes attributes_find_id(const char *set, const char *key);

/* Returns the id of a set, which is a JSON object of strings. A NULL `set` counts as a failure to allocate it. */
uint32_t attributes_intern(struct string_table *strings, const json_t *set);
/* Adds an attribute to a set that is being built, as printable text. It does nothing if `value` is empty, or if the set
 * is full or has the key already. Returns false if memory runs out. */
bool attributes_add(json_t *set, const char *key, struct bytes value);

/* Returns the value that an attribute is to have instead, or NULL to leave it out. */
typedef const char *attribute_map(void *context, const char *key, const char *value);
/* Returns the id of the set that results from passing each attribute of the set `text` through `map`. */
uint32_t attributes_rewrite(struct string_table *strings, const char *text, attribute_map *map, void *context);
