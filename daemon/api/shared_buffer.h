// `buffer`: host memory that a local client maps too, and that devices copy directly. Making and
// freeing so much memory is slow, so both happen on other threads, and unpinning is a chore.
#pragma once

#include "daemon/api/ticket.h"
#include "daemon/api/work.h"

struct shared_buffer {
    struct api *api;
    struct user *payer;
    unsigned references; // by its object, by tasks, and while it is being made
    uint64_t size;
    uint64_t footprint; // whole pages
    struct resource order;
    struct engine *pinner; // NULL if no device needs it pinned

    // The client's side, which ends when it lets go.
    struct client *client;
    struct object *object;
    struct pending pending;
    bool is_quiet;
    struct ticket ticket;

    // Another thread's while `labour` is queued.
    uv_work_t labour;
    int descriptor;
    char *bytes;
    bool is_ready;
    struct error failure; // unless it is

    struct job unpinning;
};

// After a restart: maps and pins a buffer's descriptor, which blocks. It has one reference.
struct shared_buffer *shared_buffer_adopt(struct user *payer, int descriptor, uint64_t size,
                                          struct error *error);
// Has a client's id name it.
void shared_buffer_attach(struct shared_buffer *buffer, struct client *client, uint64_t id);

// The client lets go. One that is not settled fails with `error`.
void shared_buffer_close(struct shared_buffer *buffer, const struct error *error);
void shared_buffer_release(struct shared_buffer *buffer);

// Submits a `write` or `read` between a slice and the request's buffer.
bool shared_buffer_transfer(const struct request *request, enum task_kind kind,
                            const struct slice *slice, struct error *error);
