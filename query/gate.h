/* query/gate.h: decides whether a comparison lets a deploy pass. docs/comparing.md has the rules. */
#pragma once

#include "query/comparison.h"

enum gate_verdict { GATE_PASSED, GATE_GREW, GATE_CANNOT_TELL };

/* Judges whether anything has grown by more than `fraction` of its base. The comparison must be sorted. Unless it has
 * passed, `err` says why. */
enum gate_verdict gate_judge(const struct comparison *comparison, double fraction, struct error *err);
