/* storage/files.h: an SQLite file together with its side files. */
#pragma once

#include <stdint.h>

/* With its write-ahead log. */
int64_t database_file_bytes(const char *path);
void database_delete_files(const char *path);
