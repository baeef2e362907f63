/* host/messages.h: the protocol between Stackwell and its helper, over Unix sockets of the type SOCK_SEQPACKET.
 *
 * Each request brings a socket of its own for the reply, so any number of threads can share one connection. The reply
 * is any number of items, and then the outcome, which has a number and may carry a descriptor. The comments on the
 * types of request say what those three are. */
#pragma once

#include "host/process.h"

enum request_type {
    REQUEST_SCAN,            /* Its items are processes. Its number counts those that could not be examined. */
    REQUEST_EXAMINE,         /* Its one item is the process with that pid. */
    REQUEST_LIST_CHUNKS,     /* Its items are chunk files. It may bring an inotify instance; its number is the watch. */
    REQUEST_OPEN_CHUNK,      /* Its descriptor is the file. */
    REQUEST_CONNECT,         /* Its descriptor is the connection. */
    REQUEST_START_RECORDING, /* The number of these two is an enum recording_change. */
    REQUEST_STOP_RECORDING,
    REQUEST_TYPE_COUNT
};

/* The helper gives up on a request after this long. */
#define REQUEST_SECONDS 5
#define RECORDING_REQUEST_SECONDS 60

struct request {
    char version[32]; /* Both sides must be of one release. */
    uint64_t type;
    struct process_id process;
    uint64_t socket_inode;
    char repository[PROCESS_PATH_BYTES], name[PROCESS_NAME_BYTES];
};

struct outcome {
    struct error error; /* A `system_code` of ESRCH means that the process has ended. */
    int64_t number;
    struct file_id folder; /* This is the folder that was listed. */
};

#define MESSAGE_MAX_FDS 2

enum message_tag { MESSAGE_REQUEST = 1, MESSAGE_ITEM, MESSAGE_OUTCOME };

struct message {
    uint64_t tag;
    size_t size; /* The body has this many bytes. */
    union {
        struct request request;
        struct process process;
        struct chunk_file chunk_file;
        struct outcome outcome;
    } body;
    int fds[MESSAGE_MAX_FDS]; /* One that did not come is -1. */
};

/* Sends a message with those of `fds` that come before the first negative one. `fds` may be NULL. On failure errno says
 * why. */
bool message_send(int socket_fd, enum message_tag tag, const void *body, size_t size, const int fds[MESSAGE_MAX_FDS]);
/* Waits for a message, whose descriptors the caller must close. Returns false if the other side has gone. */
bool message_receive(int socket_fd, struct message *message);
void message_close_fds(struct message *message);
