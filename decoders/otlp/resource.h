/* decoders/otlp/resource.h: turns the attributes of an OTLP resource into a service, an instance and labels. It is
 * private to this folder. */
#pragma once

#include "decoders/options.h"
#include "decoders/otlp/request.h"

struct otlp_resource {
    struct origin origin;
    const char *process_id; /* It is NULL if the resource has none. */
    bool is_one_process;    /* No other process has the same origin. */
    bool has_lost_labels;   /* Some attributes did not fit among the labels. */
};

/* `given` supplies the service and the instance if the resource names none, and its labels win over the resource's.
 * `resource` may be NULL. The result lives in `arena`, where a failure shows, and borrows from `given`. */
struct otlp_resource otlp_resource_read(const Otlp__Dictionary *dictionary, const Otlp__Resource *resource,
                                        const struct origin *given, const struct decode_options *options,
                                        struct arena *arena);
