/* server/request_body.h: the body of a request, taken in as it comes. Loop thread only, but for upload_read(). */
#pragma once

#include <microhttpd.h>

#include "core/files.h"

/* It must not move. */
struct upload {
    struct spool body;        /* Of a form, the part that holds the profile. */
    struct spool type_config; /* Of a form, that part. */
    uint64_t size;            /* Of all that has come. */
    bool is_gzipped;
    struct MHD_PostProcessor *form;
    struct error failure; /* Its kind is 0 for none. Once it is set, the rest is passed over. */
};

void upload_begin(struct upload *upload, struct MHD_Connection *connection);
void upload_add(struct upload *upload, struct bytes piece);
void upload_end(struct upload *upload);
/* The whole body, with its Content-Encoding taken off, in `arena`. Blocks. */
bool upload_read(const struct upload *upload, size_t max_bytes, struct arena *arena, struct bytes *out,
                 struct error *err);
void upload_release(struct upload *upload);
