// How fast a client's requests are taken. They wait while its queues are full, and once it has had
// its turn at the loop. While all queues together, or one user's, take too much memory, those that
// are concerned count as full much sooner: they are squeezed.
#pragma once

#include "daemon/api/api.h"

// A client's time at the loop between two looks at the other sockets.
struct turn {
    uint64_t next_look_ns; // 0 until it begins
    uint64_t processor_ns; // at the first look
    bool is_over;
};

// Call it between requests.
void turn_note_time(struct turn *turn, uint64_t now_ns);

uint64_t client_max_unsent(const struct client *client);
bool client_is_outbox_full(const struct client *client);
// Whether those of its requests that have been served leave no room for another.
bool client_is_busy(const struct client *client);
// Whether its unfinished requests, with those that are held, have reached a limit.
bool client_is_full(const struct client *client);

// Brings the sums of queue memory up to date with one client.
void pace_count(struct client *client);
// Takes it out of them.
void pace_forget(struct client *client);
