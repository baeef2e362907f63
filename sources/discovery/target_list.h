/* sources/discovery/target_list.h: parses a discovered list of targets, in the format that Prometheus's file_sd and
 * http_sd share: [{"targets": ["host:port"], "labels": {"name": "value"}}], as JSON or YAML. */
#pragma once

#include "sources/target.h"

/* Returns an empty list in a snapshot of its own, which may borrow from `parent`. The caller holds the one reference to
 * that snapshot. Returns NULL if memory runs out. */
struct target_list *target_list_new(struct config_snapshot *parent);
/* Adds a copy of `pattern` for each address in `text`. An error's message starts with "name:line: ". */
bool target_list_parse(struct target_list *list, const struct target_config *pattern, const char *name,
                       struct bytes text, struct error *err);
