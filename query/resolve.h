/* query/resolve.h: resolves a selection against a dataset. The calls block. */
#pragma once

#include "query/dataset.h"

/* Returns the event that a report shows if none is named. It depends on the selected series, but not on the range, or a
 * range that happened to miss the CPU samples would show some other event. Returns NULL on failure. */
const char *resolve_default_event(struct dataset *dataset, const struct selection *selection, struct error *err);
/* Defers the selector's conditions that are not about a label, and so must be about samples. Sets `ids` to the requests
 * that they name. resolve_selection() starts with this. */
bool resolve_sample_keys(struct dataset *dataset, const struct selection *selection, struct wanted_ids *ids,
                         struct error *err);
/* If nothing is selected, this sets `is_empty` and succeeds. It fails if what is selected cannot be added up. The scope
 * lasts as long as the dataset, and must not move. */
bool resolve_selection(struct dataset *dataset, const struct selection *selection, struct scope *scope, bool *is_empty,
                       struct error *err);
/* Gives the scope a presence in `arena`, from the windows that end in `surroundings`, and sets its reach. */
bool resolve_presence(struct dataset *dataset, struct scope *scope, struct time_range surroundings, struct arena *arena,
                      struct error *err);
