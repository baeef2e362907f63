/* core/files.c: decoders need to read at any offset, so every input becomes a byte_source. A regular file is read in
 * place. A pipe or a download is first copied into a spool, which starts in memory and moves to an unlinked temporary
 * file when it outgrows its limit or the memory budget. */
#include "core/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/memory.h"
#include "core/times.h"

#define PIPE_MEMORY_BYTES (8 * MIB)  /* A pipe that carries more than this is spooled to disk. */
#define PIPE_MAX_BYTES (16384 * MIB) /* An endless pipe must not fill the disk. */

int64_t file_modified_ms(const struct stat *status)
{
    return status->st_mtim.tv_sec * SECOND_MS + status->st_mtim.tv_nsec / NS_PER_MS;
}

static bool read_at(int fd, uint64_t offset, uint8_t *out, size_t size, struct error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = pread(fd, out + done, size - done, (off_t)(offset + done));
        if (count == 0)
            return error_set(err, ERROR_SYSTEM, "the file shrank while it was read");
        if (count < 0 && errno != EINTR)
            return error_errno(err, "read");
        done += (size_t)MAX(count, 0);
    }
    return true;
}

static bool read_file(const struct byte_source *source, uint64_t offset, void *out, size_t size, struct error *err)
{
    const struct file_source *file = (const struct file_source *)source;

    if (file->cancelled && *file->cancelled)
        return error_set(err, ERROR_SYSTEM, "stopped");
    return read_at(file->fd, offset, out, size, err);
}

struct file_source file_source_of(int fd, uint64_t size, const atomic_bool *cancelled)
{
    return (struct file_source){{size, read_file}, fd, cancelled};
}

static bool read_spool(const struct byte_source *source, uint64_t offset, void *out, size_t size, struct error *err)
{
    const struct spool *spool = (const struct spool *)source;
    struct memory_source memory = memory_source_of(byte_array_view(&spool->memory));

    return spool->is_on_disk ? read_at(spool->fd, offset, out, size, err)
                             : memory.source.read(&memory.source, offset, out, size, err);
}

static bool write_all(int fd, struct bytes bytes, struct error *err)
{
    for (size_t done = 0; done < bytes.size;) {
        ssize_t count = write(fd, bytes.data + done, bytes.size - done);
        if (count < 0 && errno != EINTR)
            return error_errno(err, "write a temporary file (TMPDIR says where)");
        done += (size_t)MAX(count, 0);
    }
    return true;
}

static bool move_to_disk(struct spool *spool, struct error *err)
{
    const char *folder = getenv("TMPDIR");
    char path[PATH_MAX];

    if (!folder || !*folder) /* /var/tmp is preferred, because /tmp is often in memory. */
        folder = access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
    snprintf(path, sizeof path, "%s/stackwell-XXXXXX", folder);
    spool->fd = mkostemp(path, O_CLOEXEC);
    if (spool->fd < 0)
        return error_errno(err, "create a temporary file (TMPDIR says where)");
    unlink(path);
    spool->is_on_disk = true;
    bool ok = write_all(spool->fd, byte_array_view(&spool->memory), err);
    arena_release(&spool->arena);
    spool->memory = (byte_array){0};
    return ok;
}

static bool write_spool(struct byte_sink *sink, struct bytes bytes, struct error *err)
{
    struct spool *spool = CONTAINER_OF(sink, struct spool, sink);

    spool->source.size += bytes.size;
    if (!spool->is_on_disk) {
        /* A growing array takes more than the new bytes, so the budget must have space for the whole size again. */
        bool fits = spool->source.size <= spool->memory_bytes && memory_allows(bytes.size + spool->source.size);
        if (!fits && !move_to_disk(spool, err))
            return false;
    }
    if (spool->is_on_disk)
        return write_all(spool->fd, bytes, err);
    byte_array_append(&spool->arena, &spool->memory, bytes.data, bytes.size);
    return arena_check(&spool->arena, err);
}

void spool_init(struct spool *spool, size_t memory_bytes)
{
    *spool = (struct spool){.source.read = read_spool, .sink.write = write_spool, .memory_bytes = memory_bytes};
}

void spool_release(struct spool *spool)
{
    if (spool->is_on_disk)
        close(spool->fd);
    arena_release(&spool->arena);
    spool_init(spool, spool->memory_bytes);
}

static bool drain_pipe(int fd, struct spool *spool, struct error *err)
{
    uint8_t block[64 * KIB];

    for (ssize_t count; (count = read(fd, block, sizeof block)) != 0;) {
        if (count < 0 && errno != EINTR)
            return error_errno(err, "read");
        if (count > 0 && !write_spool(&spool->sink, (struct bytes){block, (size_t)count}, err))
            return false;
        if (spool->source.size > PIPE_MAX_BYTES)
            return error_set(err, ERROR_INPUT, "a pipe may carry at most %zu MiB", PIPE_MAX_BYTES / MIB);
    }
    return true;
}

bool input_file_open(struct input_file *input, const char *path, struct error *err)
{
    int fd = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;

    *input = (struct input_file){.file.fd = fd};
    if (fd < 0 || fstat(fd, &status) != 0)
        return error_errno(err, "open");
    if (S_ISDIR(status.st_mode))
        return error_set(err, ERROR_SYSTEM, "it is a directory; name the files in it");
    if (S_ISREG(status.st_mode)) {
        input->file = file_source_of(fd, (uint64_t)status.st_size, NULL);
        input->source = &input->file.source;
        input->modified_ms = file_modified_ms(&status);
        return true;
    }
    spool_init(&input->piped, PIPE_MEMORY_BYTES);
    input->source = &input->piped.source;
    input->modified_ms = time_now_ms();
    if (S_ISCHR(status.st_mode))
        return error_set(err, ERROR_SYSTEM, "it is a device or a terminal, not a file or a pipe");
    return drain_pipe(fd, &input->piped, err);
}

void input_file_close(struct input_file *input)
{
    if (input->file.fd >= 0)
        close(input->file.fd);
    spool_release(&input->piped);
}

bool source_read_all(const struct byte_source *source, size_t max_bytes, struct arena *arena, struct bytes *out,
                     struct error *err)
{
    if (source->size > max_bytes)
        return error_set(err, ERROR_LIMIT, "it is larger than the limit of %zu MiB", max_bytes / MIB);

    uint8_t *data = arena_resize(arena, NULL, source->size);
    *out = (struct bytes){data, source->size};
    return data ? source->read(source, 0, data, source->size, err) : arena_error(arena, err);
}

bool file_read_all(const char *path, size_t max_bytes, struct arena *arena, struct bytes *out, struct error *err)
{
    struct input_file input;
    bool ok = input_file_open(&input, path, err) && source_read_all(input.source, max_bytes, arena, out, err);

    input_file_close(&input);
    return ok || error_wrap(err, "%s", path);
}

bool folder_make(const char *path, struct error *err)
{
    char start[PATH_MAX];

    /* Each turn takes one more component of the path. */
    for (size_t length = 0; path[length];) {
        length += 1 + strcspn(path + length + 1, "/");
        snprintf(start, sizeof start, "%.*s", (int)length, path);
        if (mkdir(start, 0777) != 0 && errno != EEXIST) {
            error_errno(err, "create");
            return error_wrap(err, "%s", start);
        }
    }
    return true;
}
