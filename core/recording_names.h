/* core/recording_names.h: how a JVM names what it records to. */
#pragma once

#include <fnmatch.h>
#include <stdbool.h>

/* A JVM names its folder in a repository after its start and its process id: 2026_12_25_03_10_00_4242. */
static inline bool is_jvm_folder_name(const char *name)
{
    return fnmatch("[0-9][0-9][0-9][0-9]_[0-9][0-9]_[0-9][0-9]_*", name, 0) == 0;
}
