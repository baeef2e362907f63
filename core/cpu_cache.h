/* core/cpu_cache.h: loads an array into the processor's cache before it is searched. Lookups that each depend on the
 * one before wait for one line at a time, whereas reading the whole array in order waits for many lines at once. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define CACHE_LINE_BYTES 64

/* Does nothing unless `lookup_count` lookups would touch most of the array anyway. It really reads each line, because a
 * processor drops hints to prefetch when it gets this many. */
static inline void cpu_cache_load(const void *items, size_t size, size_t lookup_count)
{
    if (lookup_count < size / CACHE_LINE_BYTES)
        return;
    for (size_t at = 0; at < size; at += CACHE_LINE_BYTES)
        (void)((const volatile uint8_t *)items)[at];
}
