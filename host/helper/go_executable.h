/* host/helper/go_executable.h: recognizes a Go program by its executable, even a stripped one. */
#pragma once

#include <stdbool.h>

/* Returns whether the open file is a Go program, and if so sets whether net/http/pprof is linked into it. */
bool go_executable_examine(int fd, bool *links_pprof);
