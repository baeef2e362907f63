/* tests/faults/faulty_disk.h: a SQLite VFS over real files, which fails on request and can leave the files as a power
 * cut would. It serves one thread only, so it never sleeps for a lock. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An operation is a write, a truncation, a sync or a deletion. */
enum disk_fault {
    DISK_FAILS_ONCE, /* One operation fails. */
    DISK_FILLS,      /* No operation works until faulty_disk_repair(). */
    DISK_FREEZES,    /* Reads fail too. The files stay as if the process had been killed at that moment. */
};

/* Makes it the default VFS. */
void faulty_disk_install(void);
/* Makes the fault begin at the `nth` operation from now. The next operation is number 1. */
void faulty_disk_arm(enum disk_fault fault, size_t nth);
/* Makes the fault DISK_FREEZES begin at once. */
void faulty_disk_freeze(void);
/* Whether the fault has begun. */
bool faulty_disk_has_struck(void);
/* Ends the fault, or cancels one that has not begun. */
void faulty_disk_repair(void);
/* Has `intrude` called whenever a connection begins a checkpoint, unless it is running already. NULL ends that. */
void faulty_disk_intrude_on_checkpoints(void (*intrude)(void));
/* Of each write since its file's last sync, keeps all, nothing or some sectors. It also ends the fault. No file may be
 * open. */
void faulty_disk_cut_power(uint64_t *random);
/* Counts all that has been written as synced. */
void faulty_disk_sync(void);
/* Does the same, ends the fault, and forgets all paths. No file may be open. */
void faulty_disk_forget(void);
