/* storage/wal.h: a store's write-ahead log. It is private to this folder. Calls block, and are made outside a task. */
#pragma once

#include "storage/store.h"

/* How much of its share of max_size the write-ahead log has taken. It grows only while checkpoints fail. */
enum log_state {
    LOG_HAS_SPACE,
    LOG_NEARLY_FULL, /* Profiles and maintenance are refused, but gaps and target states are still written. */
    LOG_FULL,        /* No transaction begins. */
};

/* Start with an `fd` of -1, and the rest zero. */
struct wal {
    int fd;        /* This descriptor of the log's file carries the lock of the turn. */
    bool is_used;  /* The database is in WAL mode. */
    bool has_turn; /* No other store writes or checkpoints until wal_end_turn(). */
    enum log_state state;
    bool wants_checkpoint;  /* Checkpoint after the transaction, however small the log is. */
    int checkpoint_wait_ms; /* During a checkpoint this replaces the store's `lock_wait_ms`. Otherwise it is 0. */
    int checkpoint_code;    /* This is SQLite's result for the latest checkpoint. */
};

/* This is SQLite's busy handler, whose context is the store. It returns true to have the lock tried again. */
int wal_wait_for_lock(void *context, int tries);
/* Tries to switch to WAL mode. The switch needs the file to itself, so a reader can delay it. Until it succeeds,
 * commits work but wait for readers. */
void wal_try_to_enter(struct store *store);
/* Switches back, which leaves one plain file that anyone can read or copy. That fails if another connection is open,
 * and the side files then stay. Returns whether it worked. */
bool wal_leave(struct store *store);
/* Sets the sizes at which the log is checkpointed, from the store's policy. */
void wal_configure(struct store *store);
/* Returns whether the connection has the log open. Do not call this in a transaction that has written. */
bool wal_is_open(const struct store *store);

/* Waits for the store's turn to write and checkpoint. It does nothing if the connection does not have the log open. */
bool wal_take_turn(struct store *store, struct error *err);
void wal_end_turn(struct store *store);

/* Checkpoints and truncates the log if that was asked for, or if SQLite's own checkpoints have fallen behind. Then sets
 * the state. Call this and the next function outside a transaction. They checkpoint only in the store's turn. */
void wal_maintain(struct store *store);
/* Checkpoints and truncates the log now. */
bool wal_checkpoint(struct store *store, struct error *err);
/* Sets `err` to the reason why the log cannot be emptied, and returns false. */
bool wal_refuse(const struct store *store, struct error *err);

/* Ends the turn, and forgets the log, for a connection that is closed. */
void wal_release(struct store *store);
