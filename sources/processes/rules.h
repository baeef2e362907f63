/* sources/processes/rules.h: the rules that say which processes are collected. A rule is a selector, as in
 * {unit=~"shop-.*",user="www"}, or just the name of a service. The calls block. */
#pragma once

#include "host/process.h"

bool rules_check(struct string_list rules, struct error *err);
/* Whether some rule of `include` matches the process, or there is none, and no rule of `exclude` does. The rules must
 * have been checked. If a rule cannot be applied, as when memory runs out, the process is left out. */
bool rules_admit(struct string_list include, struct string_list exclude, const struct process *process);
/* Returns the rule that matches the processes of just that service. */
const char *rule_for_service(const char *service, struct arena *arena);

/* These two give the values of the keys `runtime` and `user`. */
const char *runtime_name(enum runtime runtime);
const char *process_user_name(const struct process *process, struct arena *arena);
