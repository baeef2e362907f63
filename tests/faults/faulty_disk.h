/* A SQLite VFS over real files, which fails on request and knows what a power cut would leave. One thread only. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An operation is a write, a truncation, a sync or a deletion. */
enum disk_fault {
    DISK_FAILS_ONCE,
    DISK_FILLS,   /* No operation works until faulty_disk_mend(). */
    DISK_FREEZES, /* Likewise, and nothing can be read: what the process does from here on has never happened. */
};

/* Makes it the default VFS. */
void faulty_disk_install(void);
/* The fault strikes at the `nth` operation from now, from 1. */
void faulty_disk_arm(enum disk_fault fault, size_t nth);
/* As DISK_FREEZES, at once. */
void faulty_disk_freeze(void);
bool faulty_disk_has_struck(void);
void faulty_disk_mend(void);
/* With no file open: of each write since its file's last sync, keeps all, nothing or some sectors. */
void faulty_disk_cut_power(uint64_t *random);
/* With no file open: all that has been written counts as synced. */
void faulty_disk_forget(void);
