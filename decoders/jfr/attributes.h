/* decoders/jfr/attributes.h: turns fields of JFR events into the attributes of samples.
 *
 * A field can refer to a constant that comes after its event, so the scan cannot spell it. It copies the bytes of the
 * wanted fields instead, which are called the event's details, and gives equal details one id. Each is spelt once, when
 * the pass ends. A class needs no details, because its key is a part of the tally. */
#pragma once

#include "decoders/jfr/stacks.h"

/* How a field becomes an attribute. */
enum attribute_form {
    FORM_AS_IS,
    FORM_HOST,       /* It is a socket's host, which counts only if it is a name. */
    FORM_OLD_OBJECT, /* It is an object, which stands for its class. */
    FORM_ID,         /* A number is written in 16 hexadecimal digits, and 0 means none. */
    FORM_ID_HIGH,    /* These two are the halves of a trace id, and come in this order. */
    FORM_ID_LOW,
    FORM_CONTEXT,        /* It is the id of a context, which stands for its labels (decoders/jfr/contexts.h). */
    FORM_CONTEXT_STRING, /* It is the id of a string that was sent with the contexts. */
};

struct jfr_attribute_rule {
    const char *key, *field_name;
    enum attribute_form form;
};

/* Which attributes the events of one type have. It lasts as long as the metadata. */
struct jfr_attribute_plan {
    const struct jfr_type *type;
    /* These make up the details, in the order of their fields. One field can give several. */
    struct planned_attribute {
        const char *key;
        const struct jfr_field *field;
        enum attribute_form form;
    } * items;
    size_t count;
    /* The caller may set these two. */
    const struct jfr_field *class_field;
    const char *operation;
};

/* Whether a user can ask for the field. That leaves out arrays, and what every event has. */
bool jfr_field_suits_attribute(const struct jfr_field *field);
/* Plans the type's `own` attribute, unless that has no key, the ids of requests, and what the options ask for. */
struct jfr_attribute_plan jfr_attribute_plan_make(const struct jfr_type *type, struct jfr_attribute_rule own,
                                                  const struct decode_options *options, struct arena *arena);

/* All that decides the attributes of a sample. It is the key of a table. */
struct jfr_attribute_sources {
    const struct jfr_attribute_plan *plan;
    const char *state; /* It is compared by address, and may be NULL. */
    uint64_t class, details;
};

/* The attributes of one pass. Start with `stacks` set. It lives in their scratch arena, where a failure shows. */
struct jfr_attributes {
    struct jfr_stacks *stacks;
    TABLE(struct copied_details) details;
    TABLE(struct resolved_set) sets;
    byte_array buffer;
};

/* Returns the id of the details of the event whose fields are in `body`, which is 0 only on failure. */
uint32_t jfr_attributes_copy_details(struct jfr_attributes *attributes, const struct jfr_attribute_plan *plan,
                                     struct bytes body);
/* Returns the id of a set of attributes in the tree of the stacks. */
uint32_t jfr_attributes_resolve(struct jfr_attributes *attributes, const struct jfr_attribute_sources *sources);
