/* core/folders.h: folders that Stackwell makes for itself. */
#pragma once

#include "core/error.h"

/* Makes it, and those above it, unless they exist. */
bool folder_make(const char *path, struct error *err);
