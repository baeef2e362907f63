/* exchange/pyroscope/codec.c: the Content-Type of a request chooses the encoding, of its reply too. */
#include "exchange/pyroscope/codec.h"

#include "server/replies.h"

bool encoding_check_content_type(const char *content_type, struct error *err)
{
    return content_type_starts_with(content_type, PROTO_TYPE) || content_type_starts_with(content_type, JSON_TYPE) ||
           error_set(err, ERROR_INPUT,
                     "the Content-Type must be " PROTO_TYPE " or " JSON_TYPE "; gRPC is not supported");
}

enum encoding encoding_of(const char *content_type)
{
    return content_type_starts_with(content_type, JSON_TYPE) ? ENCODING_JSON : ENCODING_PROTO;
}

const char *encoding_content_type(enum encoding encoding)
{
    return encoding == ENCODING_JSON ? JSON_TYPE : PROTO_TYPE;
}

Pyro__Label *label_new(const char *name, const char *value, struct arena *arena)
{
    Pyro__Label *label = message_new(&pyro__label__descriptor, arena);

    if (label) {
        label->name = (char *)name;
        label->value = (char *)value;
    }
    return label;
}
