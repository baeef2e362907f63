/* query/dataset.h: the data that a report reads, which is either some files or a database. Once it is open, the two are
 * used alike. Calls block, so never make them on the loop thread. A dataset serves one thread at a time. */
#pragma once

#include "decoders/options.h"
#include "ingest/command_symbolizer.h"
#include "query/selection.h"
#include "storage/reader.h"

/* A catalog that has been read, and what it was asked for. */
struct known_catalog {
    struct time_range range;
    const char *service;
    const struct profile *catalog;
};

/* A dataset that is all zeros is closed. It must not move while it is open. */
struct dataset {
    struct consumer collector; /* It merges what the files hold into `files`. */
    struct reader *reader;     /* It is NULL for files. */
    const char *path;          /* It is that of the database, and is borrowed. */
    /* If the caller sets this, what a database holds is symbolized as it is read. */
    struct command_symbolizer *symbolizer;
    struct arena arena;        /* Scopes live here too. */
    struct arena answer_arena; /* This is for a report's view, so that the report can start again. */
    struct profile files;
    ARRAY(struct known_catalog) catalogs;
};

/* Call dataset_close() even if one of these fails. As in an import, a chunk or a file that is repeated counts once. */
bool dataset_open_database(struct dataset *dataset, const char *path, const struct reader_limits *limits,
                           struct error *err);
bool dataset_open_files(struct dataset *dataset, struct string_list paths, const struct decode_options *options,
                        struct command_symbolizer *symbolizer, struct error *err);
void dataset_close(struct dataset *dataset);

/* Returns a profile whose windows say which series of `service` have data in `range`, and perhaps outside either. A
 * NULL service means all. The result lasts as long as the dataset, as must `service`. Returns NULL on failure. */
const struct profile *dataset_catalog(struct dataset *dataset, struct time_range range, const char *service,
                                      struct error *err);
/* Applies the name or number of a pprof sample type to `selection`. It sets `use_counts`, and the event unless the
 * selection has one. */
bool dataset_choose_column(const struct dataset *dataset, const char *sample_index, struct selection *selection,
                           struct error *err);
/* Gives the data of `scope` to `consumer`, in one or more parts. These may also hold windows outside the scope. */
bool dataset_read(struct dataset *dataset, const struct scope *scope, struct consumer *consumer, struct error *err);
/* Lists the latest `limit` of the gaps that concern the scope, with the latest first. Files have none. */
bool dataset_gaps(struct dataset *dataset, const struct scope *scope, size_t limit, gap_array *gaps, struct error *err);
