/* exchange/pyroscope/codec.c: the Content-Type of a request chooses the encoding, of its reply too. */
#include "exchange/pyroscope/codec.h"

#include "server/replies.h"

/* A Content-Type may have parameters, such as a charset, after the type. */
static bool has_type(const char *content_type, const char *type)
{
    return content_type && bytes_start_with(bytes_of(content_type), type);
}

bool encoding_check_content_type(const char *content_type, struct error *err)
{
    return has_type(content_type, PROTO_TYPE) || has_type(content_type, JSON_TYPE) ||
           error_set(err, ERROR_INPUT,
                     "the Content-Type must be " PROTO_TYPE " or " JSON_TYPE "; gRPC is not supported");
}

enum encoding encoding_of(const char *content_type)
{
    return has_type(content_type, JSON_TYPE) ? ENCODING_JSON : ENCODING_PROTO;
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
