// The client's side of RFC 6455 on a stream, without extensions. It has no thread: messages
// are delivered from inside websocket_receive(), and from inside websocket_send() too, because the
// daemon stops reading from a client that does not read. After any failure only websocket_close()
// is of use, and it can then be opened again.
#pragma once

#include "base/buffer.h"
#include "clients/c/dial.h"
#include "clients/c/stream.h"

#define WEBSOCKET_MAX_CONTROL 125
#define WEBSOCKET_MAX_PARTS 2

struct websocket {
    // Set by the owner before opening. `deliver` must not send; if it fails, so does the call.
    bool (*deliver)(struct websocket *websocket, bool is_binary, const char *data, size_t size);
    // May be NULL. Sees the first `available` bytes of a binary message of `size`, and may give a
    // place for all that follows its first `*head_size`. Only the head is then delivered, with
    // `placed_size` set.
    char *(*place)(struct websocket *websocket, const char *data, size_t available, size_t size,
                   size_t *head_size);
    uint64_t spin_ns; // how long a wait polls before it sleeps

    struct error error; // why the last call failed
    struct stream stream;
    bool is_masking;
    struct buffer input;   // starts at a frame's header
    size_t missing_size;   // of that frame, if known
    struct buffer joined;  // the fragments of a message so far
    int joined_opcode;     // 0 between messages
    size_t placed_size;    // of a message whose head is in `joined`
    struct iovec unfilled; // what is left of its place
    struct buffer masked;
    uint64_t delivered_count;
    bool owes_pong;
    size_t ping_size;
    char ping[WEBSOCKET_MAX_CONTROL];
};

// Takes over the endpoint's socket, even if it fails.
bool websocket_open(struct websocket *websocket, const struct endpoint *endpoint);
// Drops a message that is not whole. The error and `delivered_count` stay.
void websocket_close(struct websocket *websocket);

// Sends the parts as one message, and returns once the kernel has all of it.
bool websocket_send(struct websocket *websocket, bool is_binary, const struct iovec *parts,
                    size_t part_count);

// Returns once a message has been delivered or the time is up. A negative timeout never is.
bool websocket_receive(struct websocket *websocket, int timeout_ms);
