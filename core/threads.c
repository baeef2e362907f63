/* core/threads.c: the storage for each thread's role. */
#include "core/threads.h"

_Thread_local enum thread_role thread_role;
