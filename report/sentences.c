/* report/sentences.c: puts changes and their causes into words. */
#include "report/sentences.h"

#include <math.h>

/* From this factor on, a percentage is harder to read than the factor itself. */
#define LEAST_FOLD 3

const char *phrase_for_factor(double factor, struct arena *arena)
{
    if (factor >= LEAST_FOLD)
        return arena_printf(arena, "rose %.*f-fold", factor < 10, factor);
    return arena_printf(arena, "%s by %.0f%%", factor < 1 ? "fell" : "rose", 100 * fabs(factor - 1));
}

const char *sentence_on_calls(const char *caller, const char *callee, struct arena *arena)
{
    if (caller && callee)
        return arena_printf(arena, " It is called from %s, and most of the change is in %s.", caller, callee);
    if (caller)
        return arena_printf(arena, " It is called from %s.", caller);
    return callee ? arena_printf(arena, " Most of the change is in %s.", callee) : "";
}
