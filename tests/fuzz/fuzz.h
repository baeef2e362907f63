/* What the libFuzzer targets share. Each file named fuzz_*.c is one; docs/reliability.md says how to run them. */
#pragma once

#include <stdlib.h>

#include "decoders/options.h"
#include "decoders/snapshot.h"

#define FUZZ_LIMIT_BYTES (64 * MIB)
#define FUZZ_NOW_MS INT64_C(1798156800000)

/* Aborts unless the condition holds, in every build. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

_Noreturn void fuzz_fail(const char *condition, const char *file, int line);
/* Returns `ok`. A refusal must blame the input, and say why. */
bool fuzz_accepts(bool ok, const struct error *err);
/* The input's size picks the options, so that real files can serve as seeds without a prefix. */
struct decode_options fuzz_options(size_t size);
/* The service, the instance and the labels must be ones that can be stored. */
void fuzz_check_origin(const struct origin *origin);
/* Every id must be in range, and one of the reports, by `choice`, must be written or refused. */
void fuzz_check_profile(const struct profile *profile, size_t choice);

typedef bool snapshot_reader(struct bytes input, const struct decode_options *options, const struct origin *origin,
                             struct arena *arena, struct snapshot *snapshot, struct error *err);
void fuzz_snapshot(snapshot_reader *read, struct bytes input);
