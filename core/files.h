/* core/files.h: input from files, pipes and downloads, all as a byte_source. Calls block. */
#pragma once

#include <stdatomic.h>
#include <sys/stat.h>

#include "core/arena.h"
#include "core/byte_source.h"

int64_t file_modified_ms(const struct stat *status);

/* Reads by pread(), because a mapped file that is truncated kills the process. */
struct file_source {
    struct byte_source source;
    int fd;
    const atomic_bool *cancelled; /* Once set, reads fail. May be NULL. */
};

struct file_source file_source_of(int fd, uint64_t size, const atomic_bool *cancelled);

/* Bytes that are written once and then read: in memory while they are few, else in a temporary file with no name. */
struct spool {
    struct byte_source source;
    struct byte_sink sink;
    size_t memory_bytes;
    struct arena arena;
    byte_array memory;
    bool is_on_disk;
    int fd;
};

void spool_init(struct spool *spool, size_t memory_bytes);
/* Leaves it empty and ready for use. Accepts one that is all zeros. */
void spool_release(struct spool *spool);

/* A file that the user named. It must not move while it is open. */
struct input_file {
    const struct byte_source *source;
    int64_t modified_ms;
    struct file_source file;
    struct spool piped;
};

/* "-" is standard input. Call input_file_close() even if this fails. */
bool input_file_open(struct input_file *input, const char *path, struct error *err);
void input_file_close(struct input_file *input);

/* All of `source`, in `arena`. */
bool source_read_all(const struct byte_source *source, size_t max_bytes, struct arena *arena, struct bytes *out,
                     struct error *err);
/* The same for a file. A message starts with its path. */
bool file_read_all(const char *path, size_t max_bytes, struct arena *arena, struct bytes *out, struct error *err);

/* Makes the folder, and those above it, unless they exist. */
bool folder_make(const char *path, struct error *err);
