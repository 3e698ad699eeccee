// The protocol, as a transport sees it: it connects clients, hands in their whole messages and
// takes out what they are sent. Each request becomes a task, an object or an error.
//
// Channels are told of changes only inside api_pump().
#pragma once

#include "daemon/api/limit.h"
#include "daemon/api/outbox.h"
#include "daemon/compile/compiler.h"
#include "daemon/sched/sched.h"
#include "daemon/settings/settings.h"

#include <sys/types.h>

// No uid is taken for these.
#define TOKEN_USER ((uid_t)-1)
#define ADMIN_TOKEN_USER ((uid_t)-2)

struct api;
struct client;

// All borrowed.
struct api_options {
    uv_loop_t *loop; // for slow work on other threads
    struct settings *settings;
    struct sched *sched;
    struct compiler *compiler;
    const char *token;          // NULL without TCP
    const char *admin_token;    // NULL if there is none
    const char *driver_version; // NULL without a CUDA driver
    // Takes the links' rates from a file, or with an empty path measures them. If it fails, nothing
    // has changed. It may be NULL.
    bool (*load_bandwidth)(void *context, const char *path, struct error *error);
    void *context;
};

struct peer {
    bool is_local; // over the Unix socket, so the kernel vouches for the rest
    uid_t uid;
    pid_t pid;
    bool is_in_admin_group;
    const char *name; // its user's, if that is known; it lasts as long as the connection
};

struct channel {
    // The client may have messages to send, or have changed its mind about input or closing.
    void (*update)(struct channel *channel);
    // Its client has resumed as another, which it serves from now on. NULL for the remnant of a
    // connection from before a restart, which carries nothing.
    void (*adopt)(struct channel *channel, struct client *client);
    // Only for a remnant: closes it, and tells the client nothing.
    void (*discard)(struct channel *channel);
    // Ends it for a restart, and puts back any message that is not wholly sent. Gives its socket.
    int (*hand_over)(struct channel *channel);
};

struct api *api_create(const struct api_options *options);
// Every client has been disconnected, and the scheduler is idle.
void api_destroy(struct api *api);

// Makes the users that `user_limits` names known, soon after, so that they are listed before they
// connect.
void api_look_up_users(struct api *api);

// Returns when to call again at the latest, as sched_run() does.
uint64_t api_pump(struct api *api, uint64_t now_ns);
// The same, without running the scheduler. Says whether there is more to do at once.
bool api_flush(struct api *api);

// Whether an administrator has asked for an upgrade, or a drain has ended.
bool api_wants_restart(const struct api *api);
bool api_wants_stop(const struct api *api);
void api_refuse_restart(struct api *api, const struct error *error);

// Cancels what is not issued. Each client is closed once it has had all its replies.
void api_stop(struct api *api);
// Tells clients that their remaining tasks are interrupted. The process must exit next.
void api_abandon(struct api *api);
bool api_is_idle(const struct api *api);
// Why a new client's work could not run now, or NULL.
const char *api_ailment(const struct api *api);
// Counts and logs it.
void api_note_limit(struct api *api, enum limit limit, const char *who);

// Appends the metrics that this peer may see, as Prometheus text. Over TCP it needs a token, and
// false says that this one is wrong.
bool api_put_metrics(const struct api *api, struct peer peer, const char *token,
                     struct buffer *out);

// The descriptor, still the API's, for which a local client was given this ticket; or -1.
int api_redeem(const struct api *api, const char *text, struct peer peer);

struct client *api_connect(struct api *api, struct peer peer, struct channel *channel);
// The transport forgets the client, which lingers until its issued tasks end.
void client_disconnect(struct client *client);

// Its remnant has closed. The client is kept for a while yet, so that it can resume.
void client_lose_remnant(struct client *client);
// Lets a client that has no connection go after so long, unless it has resumed.
void client_keep_for(struct client *client, uint64_t grace_ns);

// These may overwrite the message.
void client_receive_text(struct client *client, char *text, size_t size);
// Takes the buffer's contents.
void client_receive_binary(struct client *client, struct buffer *message);
// Refuses a message that could not be kept, of which `start` is the beginning.
void client_refuse_message(struct client *client, struct buffer *start, bool is_binary,
                           const struct error *error);

// Has api_pump() look at the client, and update its channel.
void client_touch(struct client *client);

// The caller destroys it. NULL if there is none.
struct message *client_take_message(struct client *client);
// Has it sent first after all.
void client_return_message(struct client *client, struct message *message);
// NULL until its hello has succeeded.
const char *client_user_name(const struct client *client);
uint64_t client_max_message(const struct client *client);
bool client_wants_input(const struct client *client);
// Once its messages are sent.
bool client_wants_close(const struct client *client);
// Why it must be closed even if they cannot be, or NULL.
const char *client_expulsion(const struct client *client);
