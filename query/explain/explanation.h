/* query/explain/explanation.h: compares a range with a base across every service, event and metric, and lists what
 * stands out. docs/explain.md describes the method. The call blocks. */
#pragma once

#include "query/explain/finding.h"

struct explanation {
    struct inquiry inquiry; /* Its findings are ranked, and have their details. */
    size_t omitted_count;   /* This many more findings were left out, not counting their effects. */
    size_t service_count;   /* This many services had data in the range. */
};

/* The ranges of the source's selections must have ends. With `has_default_base`, the base is the time before the range,
 * and what came before that may be read too. It keeps `limit` findings and their effects, or all if that is 0. The
 * result lives in `arena`. */
bool explanation_make(struct explanation *explanation, const struct step_source *source, bool has_default_base,
                      size_t limit, struct arena *arena, struct error *err);
