/* exchange/pyroscope/querier_render.h: Pyroscope's two older routes for flame graphs, which take their parameters from
 * the URL. Drilldown uses them for differences, exports and call graphs. */
#pragma once

#include "query/dataset.h"

#define RENDER_PATH "/pyroscope/render"
#define RENDER_DIFF_PATH "/pyroscope/render-diff"

/* Start with `is_diff` set, and the rest zero. A parameter that was not given is NULL. */
struct render_request {
    bool is_diff;
    struct render_side {
        const char *query, *from, *until;
    } sides[2];
    const char *format, *max_nodes;
};

/* Sets a parameter to a copy of `value` in `arena`. Fails if the route has no such parameter, or has it already. */
bool render_add_parameter(struct render_request *request, const char *key, const char *value, struct arena *arena,
                          struct error *err);
/* Writes the reply to `out`, and sets its type. It blocks, so it runs on a worker. */
bool render_answer(struct dataset *dataset, const struct render_request *request, FILE *out, const char **content_type,
                   struct error *err);
