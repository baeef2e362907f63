/* core/lazy_library.c: dlopen() returns the same handle each time, so threads may race to fill in a slot. */
#include "core/lazy_library.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

#include "core/log.h"

any_function *lazy_library_find(const char *library, const char *name, _Atomic(any_function *) *slot)
{
    any_function *function = *slot;

    if (function)
        return function;

    void *handle = dlopen(library, RTLD_LAZY), *address = handle ? dlsym(handle, name) : NULL;
    if (!address) {
        log_error("%s; install the package that has %s", dlerror(), library);
        _exit(1);
    }
    memcpy(&function, &address, sizeof function);
    *slot = function;
    return function;
}
