// The client's tie to the daemon, which outlasts a connection. When the daemon restarts in place it
// ends every connection; the library then connects again, says hello with its secret, and sends the
// requests that the daemon lacks. All of that happens inside the call that meets the end.
#include "clients/c/client.h"

#include "base/clock.h"

#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

// About what a socket holds, so that waiting at this size costs no speed.
#define MAX_BACKLOG_SIZE (2 * MIB)
// How often a client that only sends looks whether the daemon still listens.
#define LOOK_INTERVAL_NS NS_PER_MS

// Makes the connection that was dialled a WebSocket, and waits for the reply to the hello.
static bool say_hello(grd_client *client, const struct buffer *hello)
{
    struct websocket *websocket = &client->websocket;
    if (hello->failed) {
        return FAIL(&websocket->error, ERROR_FAILED, "no memory for a message to grd");
    }
    cJSON_Delete(client->session.answer);
    client->session.answer = NULL;
    bool is_open = websocket_open(websocket, &client->endpoint) &&
                   websocket_send(websocket, false, &(struct iovec){hello->data, hello->size}, 1);
    while (is_open && !client->session.answer) {
        is_open = websocket_receive(websocket, -1);
    }
    return is_open;
}

static bool is_refused(const grd_client *client)
{
    return json_get(client->session.answer, "error");
}

// Whether a connection that has failed is worth making again.
static bool has_met_restart(const grd_client *client)
{
    return client->websocket.stream.has_ended && !is_refused(client);
}

// If nobody listens any more, the error stays that of the connection which was lost.
static bool redial(grd_client *client)
{
    websocket_close(&client->websocket);
    return dial_again(&client->endpoint);
}

static bool give_up(grd_client *client)
{
    struct grd_error cause = failure_parse(json_get(client->session.answer, "error"), 0);
    error_set(&client->websocket.error, ERROR_FAILED, "lost the connection to grd, which %s: %s",
              cause.code == GRD_ERROR_NOT_FOUND ? "no longer knows this client"
                                                : "did not take this client back",
              cause.message);
    return client_lose(client);
}

static void explain_silence(grd_client *client)
{
    const struct error *error = &client->websocket.error;
    bool may_want_tls =
        has_met_restart(client) && !client->endpoint.is_local && !client->endpoint.is_secure;
    client_fail(client, error->code == ERROR_LIMIT ? GRD_ERROR_LIMIT : GRD_ERROR_CONNECTION, "%s%s",
                error->message,
                may_want_tls ? ". If it uses TLS, its address starts with wss://" : "");
}

cJSON *session_open(grd_client *client, const struct buffer *hello)
{
    struct session *session = &client->session;
    for (unsigned attempt = 0; !say_hello(client, hello) && !session->answer; attempt++) {
        if (!has_met_restart(client) || !dial_pause(attempt) || !redial(client)) {
            explain_silence(client);
            return NULL;
        }
    }
    if (is_refused(client)) {
        struct grd_error cause = failure_parse(json_get(session->answer, "error"), 0);
        failure_set(&client->last_failure, &cause);
        return NULL;
    }
    cJSON *greeting = cJSON_Duplicate(session->answer, true);
    if (!greeting) {
        client_fail(client, GRD_ERROR_OUT_OF_MEMORY, "no memory for the daemon's greeting");
        return NULL;
    }
    struct buffer *resume = &session->resume;
    json_begin_object(resume, NULL);
    json_put_unsigned(resume, "id", 0);
    json_put_string(resume, "op", "hello");
    json_put_string(resume, "resume", json_get_string(greeting, "resume", ""));
    json_end_object(resume);
    // The connection may have ended just after the greeting.
    if (client->websocket.error.code != ERROR_NONE && !session_recover(client)) {
        cJSON_Delete(greeting);
        return NULL;
    }
    return greeting;
}

void session_fini(struct session *session)
{
    backlog_fini(&session->backlog);
    buffer_fini(&session->resume);
    cJSON_Delete(session->answer);
    if (session->has_watcher) {
        close(session->watcher);
    }
}

void session_hear(struct session *session, cJSON **reply)
{
    // A later one is the answer to a hello whose connection ended, and means nothing.
    if (!session->answer) {
        session->answer = *reply;
        *reply = NULL;
    }
}

static bool watch(const grd_client *client, int operation)
{
    const struct session *session = &client->session;
    return !session->has_watcher ||
           epoll_ctl(session->watcher, operation, client->websocket.stream.socket,
                     &(struct epoll_event){.events = EPOLLIN}) == 0;
}

// Not the socket, even under a number that stayed: a program's own epoll would lose sight of that
// once it was replaced.
int grd_descriptor(grd_client *client)
{
    struct session *session = &client->session;
    if (failure_is_set(&client->fatal)) {
        failure_set(&client->last_failure, &client->fatal.error);
        return -1;
    }
    if (session->has_watcher) {
        return session->watcher;
    }
    session->watcher = epoll_create1(EPOLL_CLOEXEC);
    session->has_watcher = session->watcher >= 0;
    if (session->has_watcher && watch(client, EPOLL_CTL_ADD)) {
        return session->watcher;
    }
    client_fail(client, GRD_ERROR_FAILED, "cannot make a descriptor to wait on: %s",
                strerror(errno));
    if (session->has_watcher) {
        close(session->watcher);
        session->has_watcher = false;
    }
    return -1;
}

static bool send_backlog(grd_client *client)
{
    struct backlog *backlog = &client->session.backlog;
    backlog_forget(backlog, (grd_id)json_get_unsigned(client->session.answer, "accepted", 0));
    // It holds these too.
    client->batch.size = 0;
    client->batch_count = 0;
    for (const struct kept *kept = NULL; (kept = backlog_next(backlog, kept));) {
        struct iovec parts[] = {{(char *)kept->data, kept->size}, kept->lent};
        if (!websocket_send(&client->websocket, kept->is_binary, parts, COUNT_OF(parts))) {
            return false;
        }
    }
    return true;
}

// Gives whether the daemon has answered. The connection may have failed again since.
static bool reconnect(grd_client *client)
{
    struct session *session = &client->session;
    // The daemon keeps a client for as long as its old socket is open.
    watch(client, EPOLL_CTL_DEL);
    struct stream remnant = client->websocket.stream;
    client->websocket.stream = (struct stream){.socket = -1};
    cJSON_Delete(session->answer);
    session->answer = NULL;
    for (unsigned attempt = 0; redial(client); attempt++) {
        if (say_hello(client, &session->resume) || session->answer) {
            break;
        }
        // While all clients come back at once, the daemon may lack room for a moment.
        bool may_pass = has_met_restart(client) || client->websocket.error.code == ERROR_LIMIT;
        if (!may_pass || !dial_pause(attempt)) {
            break;
        }
    }
    stream_close(&remnant);
    return session->answer;
}

bool session_recover(grd_client *client)
{
    struct websocket *websocket = &client->websocket;
    while (client->session.resume.size && has_met_restart(client)) {
        if (!reconnect(client)) {
            break;
        }
        if (is_refused(client)) {
            return give_up(client);
        }
        if (!watch(client, EPOLL_CTL_ADD)) {
            stream_fail(&websocket->error, strerror(errno));
            break;
        }
        if (websocket->error.code == ERROR_NONE && send_backlog(client)) {
            return true;
        }
    }
    return client_lose(client);
}

bool session_receive(grd_client *client, int timeout_ms)
{
    return websocket_receive(&client->websocket, timeout_ms) || session_recover(client);
}

// The old socket goes on taking requests, though nobody will read them.
bool session_has_ended(grd_client *client)
{
    uint64_t now_ns = clock_now_ns();
    if (now_ns - client->session.looked_ns < LOOK_INTERVAL_NS) {
        return false;
    }
    client->session.looked_ns = now_ns;
    if (!stream_is_ending(&client->websocket.stream)) {
        return false;
    }
    while (websocket_receive(&client->websocket, -1)) {
    }
    return true;
}

bool session_bound_backlog(grd_client *client)
{
    while (backlog_size(&client->session.backlog) > MAX_BACKLOG_SIZE) {
        if (!session_receive(client, -1)) {
            return false;
        }
    }
    return true;
}

bool session_reclaim_payloads(grd_client *client)
{
    while (client->session.backlog.last_lent) {
        if (!client_listen(client, -1)) {
            return false;
        }
    }
    return true;
}
