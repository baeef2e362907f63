/* query/dataset.h: what a report reads: files, or the database. From here on the two look the same. Calls block. */
#pragma once

#include "decoders/options.h"
#include "ingest/command_symbolizer.h"
#include "query/selection.h"
#include "storage/reader.h"

/* All zeros is closed. It must not move while it is open. */
struct dataset {
    struct consumer collector;
    struct reader *reader;                 /* NULL for files. */
    struct command_symbolizer *symbolizer; /* If set, what a database holds is named as it is read. */
    struct arena arena;
    struct profile files;
};

/* Call dataset_close() even if these fail. Files count as an import would count them: each chunk or content once. */
bool dataset_open_database(struct dataset *dataset, const char *path, const struct reader_limits *limits,
                           struct error *err);
bool dataset_open_files(struct dataset *dataset, struct string_list paths, const struct decode_options *options,
                        struct command_symbolizer *symbolizer, struct error *err);
void dataset_close(struct dataset *dataset);

/* What exists in `range`, and perhaps more. It lasts as long as the dataset. NULL on failure. */
const struct profile *dataset_catalog(struct dataset *dataset, struct time_range range, struct error *err);
/* Sets the event of `selection` from the name or number of a pprof sample type. */
bool dataset_choose_column(const struct dataset *dataset, const char *sample_index, struct selection *selection,
                           struct error *err);
/* As scope_resolve(). */
bool dataset_resolve(struct dataset *dataset, const struct selection *selection, struct scope *scope, bool *is_empty,
                     struct error *err);
/* The parts may also hold windows that are outside the scope. */
bool dataset_read(struct dataset *dataset, const struct scope *scope, struct consumer *consumer, struct error *err);
/* The gaps that concern the scope's event and services, the latest first. Files have none. */
bool dataset_gaps(struct dataset *dataset, const struct scope *scope, size_t limit, gap_array *gaps, struct error *err);
