/* core/files.h: input from files, pipes and downloads, each as a byte_source. Calls wait for the disk, so they belong
 * on a worker. That is not asserted, because the loop thread also uses some, such as to spool a download. */
#pragma once

#include <stdatomic.h>
#include <sys/stat.h>

#include "core/arena.h"
#include "core/byte_source.h"

int64_t file_modified_ms(const struct stat *status);

/* Returns whether two results of stat() describe one file, whatever paths led to it. */
static inline bool file_is_same(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* A source that reads a file by pread(). It avoids mmap(), because truncating a mapped file would kill the process. */
struct file_source {
    struct byte_source source;
    int fd;
    const atomic_bool *cancelled; /* Once another thread sets this, reads fail. It may be NULL. */
};

/* Borrows `fd`, which the caller closes. */
struct file_source file_source_of(int fd, uint64_t size, const atomic_bool *cancelled);

/* A buffer that is first written through `sink` and then read through `source`. Its bytes are in memory while they are
 * few, and otherwise in an unlinked temporary file. */
struct spool {
    struct byte_source source;
    struct byte_sink sink;
    size_t memory_bytes; /* The most that is kept in memory. */
    struct arena arena;
    byte_array memory;
    bool is_on_disk;
    int fd;
};

void spool_init(struct spool *spool, size_t memory_bytes);
/* Frees the spool's bytes, and leaves it empty and ready for use. Accepts a struct that is all zeros. */
void spool_release(struct spool *spool);

/* A file or a pipe that the user named. `source` points into the struct, so it must not move while it is open. */
struct input_file {
    const struct byte_source *source;
    int64_t modified_ms;
    struct file_source file;
    struct spool piped;
};

/* The path "-" is standard input. A pipe is read to its end here. Call input_file_close() even if this fails. */
bool input_file_open(struct input_file *input, const char *path, struct error *err);
void input_file_close(struct input_file *input);

/* Reads all of `source` into `arena`. Fails with ERROR_LIMIT if it is larger than `max_bytes`. */
bool source_read_all(const struct byte_source *source, size_t max_bytes, struct arena *arena, struct bytes *out,
                     struct error *err);
/* Does the same for the file at `path`. An error message starts with that path. */
bool file_read_all(const char *path, size_t max_bytes, struct arena *arena, struct bytes *out, struct error *err);

/* Makes the folder, and those above it, unless they exist. */
bool folder_make(const char *path, struct error *err);
