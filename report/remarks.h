/* report/remarks.h: the sentences under a report's heading. They say what a JVM's samples cannot show: how much CPU
 * time the process really used, when the garbage collector stopped it, and which waits were too short to be recorded.
 */
#pragma once

#include "query/process_facts.h"

/* The scope must have its facts. The result lives in `arena`, where a failure shows. */
struct string_list remarks_make(const struct scope *scope, struct arena *arena);
/* Returns the one about pauses alone, or NULL if they are not worth a mention. */
const char *remark_on_pauses(const struct process_facts *facts, struct arena *arena);
