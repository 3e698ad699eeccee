#include "daemon/net/door.h"

#include "base/hash.h"
#include "daemon/net/http.h"

#include <netinet/in.h>
#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

// Beyond max_clients, all of whom come back at once after a restart.
#define SPARE_NEWCOMERS 256
#define CHECK_MS 100
// After so long, a user goes by its number.
#define NAME_PATIENCE_MS 1000

struct source_key {
    int family;
    uid_t user;
    unsigned char host[8]; // of IPv6 the network's half, since a host may have all of the rest
};

// A local user, or a remote host. The first is kept for its name.
struct source {
    struct source_key key;
    struct door *door;
    struct list newcomers; // oldest first
    size_t count;
    UT_hash_handle hh;
    bool is_looked_up;
    // Another thread's until then, since the answer may have to come from a server.
    uv_work_t lookup;
    char *name;
};

struct newcomer {
    struct list in_door;
    struct list in_source;
    struct source *source;
    int descriptor;
    uint64_t since_ms;
    struct lws *socket;            // NULL while it waits for its user's name
    struct connection *connection; // once it is a WebSocket
};

static bool is_local(const struct source *source)
{
    return source->key.family == AF_UNIX;
}

static void newcomer_destroy(struct newcomer *newcomer)
{
    struct source *source = newcomer->source;
    if (newcomer->socket) {
        lws_set_opaque_user_data(newcomer->socket, NULL);
    }
    list_remove(&newcomer->in_door);
    list_remove(&newcomer->in_source);
    free(newcomer);
    source->door->count--;
    if (--source->count == 0 && !is_local(source)) {
        HASH_DELETE(hh, source->door->sources, source);
        free(source);
    }
}

static bool speaks_tls(const struct newcomer *newcomer)
{
    return newcomer->source->door->has_tls && !is_local(newcomer->source);
}

static void newcomer_adopt(struct newcomer *newcomer)
{
    lws_adoption_type type =
        LWS_ADOPT_SOCKET | LWS_ADOPT_HTTP | (speaks_tls(newcomer) ? LWS_ADOPT_ALLOW_SSL : 0);
    lws_sock_file_fd_type descriptor = {.sockfd = newcomer->descriptor};
    newcomer->socket =
        lws_adopt_descriptor_vhost(newcomer->source->door->host, type, descriptor, NULL, NULL);
    if (newcomer->socket) {
        lws_set_opaque_user_data(newcomer->socket, newcomer);
    } else {
        newcomer_destroy(newcomer);
    }
}

static const char *name_of(const struct source *source)
{
    return source->is_looked_up ? source->name : NULL;
}

// libwebsockets sees the end of a socket in whatever state that is, and then closes it.
static void turn_away(struct newcomer *newcomer, enum limit limit)
{
    const struct source *source = newcomer->source;
    bool is_late = limit == LIMIT_HELLO_TIMEOUT;
    const char *text = is_late ? "no hello has succeeded within hello_timeout_ms"
                               : "too many connections have yet to say hello";
    api_note_limit(source->door->connections->api, limit,
                   name_of(source) ? name_of(source) : "a stranger");
    if (newcomer->connection) {
        connection_expel(newcomer->connection, text);
    } else if (!speaks_tls(newcomer)) {
        http_refuse(newcomer->descriptor,
                    is_late ? "408 Request Timeout" : "503 Service Unavailable", text);
    }
    if (newcomer->socket) {
        shutdown(newcomer->descriptor, SHUT_RDWR);
    } else {
        close(newcomer->descriptor);
    }
    newcomer_destroy(newcomer);
}

static void check_newcomers(uv_timer_t *timer)
{
    struct door *door = CONTAINER_OF(timer, struct door, timer);
    list_each_safe(newcomer, &door->newcomers, struct newcomer, in_door) {
        uint64_t age_ms = uv_now(timer->loop) - newcomer->since_ms;
        if (age_ms >= door->connections->settings->hello_timeout_ms) {
            turn_away(newcomer, LIMIT_HELLO_TIMEOUT);
        } else if (!newcomer->socket && age_ms >= NAME_PATIENCE_MS) {
            newcomer_adopt(newcomer);
        }
    }
    if (door->count == 0) {
        uv_timer_stop(timer);
    }
}

static void look_up(uv_work_t *lookup)
{
    struct source *source = CONTAINER_OF(lookup, struct source, lookup);
    struct passwd entry;
    struct passwd *found = NULL;
    char strings[16 * KIB];
    getpwuid_r(source->key.user, &entry, strings, sizeof(strings), &found);
    source->name = found ? allocate_string(found->pw_name) : NULL;
}

static void on_looked_up(uv_work_t *lookup, int status)
{
    (void)status;
    struct source *source = CONTAINER_OF(lookup, struct source, lookup);
    source->is_looked_up = true;
    list_each_safe(newcomer, &source->newcomers, struct newcomer, in_source) {
        if (!newcomer->socket) {
            newcomer_adopt(newcomer);
        }
    }
}

static struct source_key key_of(int descriptor, const struct sockaddr_storage *address)
{
    struct source_key key = {.family = address->ss_family};
    const struct in6_addr *six = &((const struct sockaddr_in6 *)address)->sin6_addr;
    if (key.family == AF_INET) {
        memcpy(key.host, &((const struct sockaddr_in *)address)->sin_addr, sizeof(struct in_addr));
    } else if (key.family == AF_INET6) {
        memcpy(key.host, six->s6_addr + (IN6_IS_ADDR_V4MAPPED(six) ? sizeof(key.host) : 0),
               sizeof(key.host));
    } else {
        struct ucred credentials = {.uid = TOKEN_USER};
        getsockopt(descriptor, SOL_SOCKET, SO_PEERCRED, &credentials,
                   &(socklen_t){sizeof(credentials)});
        key.user = credentials.uid;
    }
    return key;
}

static struct source *source_find(struct door *door, struct source_key key)
{
    struct source *source = NULL;
    HASH_FIND(hh, door->sources, &key, sizeof(key), source);
    if (source) {
        return source;
    }
    source = allocate(sizeof(*source));
    source->key = key;
    source->door = door;
    source->is_looked_up = !is_local(source);
    list_init(&source->newcomers);
    HASH_ADD(hh, door->sources, key, sizeof(key), source);
    if (is_local(source)) {
        uv_queue_work(door->timer.loop, &source->lookup, look_up, on_looked_up);
    }
    return source;
}

static void make_room(struct door *door)
{
    struct source *largest = list_first(&door->newcomers, struct newcomer, in_door)->source;
    for (struct source *source = door->sources; source; source = source->hh.next) {
        largest = source->count > largest->count ? source : largest;
    }
    turn_away(list_first(&largest->newcomers, struct newcomer, in_source), LIMIT_NEWCOMERS);
}

void door_receive(struct door *door, int descriptor, const struct sockaddr_storage *address)
{
    if (door->count >= door->connections->settings->max_clients + SPARE_NEWCOMERS) {
        make_room(door);
    }
    struct newcomer *newcomer = allocate(sizeof(*newcomer));
    struct source *source = newcomer->source = source_find(door, key_of(descriptor, address));
    newcomer->descriptor = descriptor;
    uv_update_time(door->timer.loop);
    newcomer->since_ms = uv_now(door->timer.loop);
    list_append(&door->newcomers, &newcomer->in_door);
    list_append(&source->newcomers, &newcomer->in_source);
    source->count++;
    if (door->count++ == 0) {
        uv_timer_start(&door->timer, check_newcomers, CHECK_MS, CHECK_MS);
    }
    if (source->is_looked_up) {
        newcomer_adopt(newcomer);
    }
}

void door_attach(struct lws *socket, struct connection *connection)
{
    struct newcomer *newcomer = lws_get_opaque_user_data(socket);
    if (newcomer) {
        newcomer->connection = connection;
    }
}

const char *door_user_name(struct lws *socket)
{
    const struct newcomer *newcomer = lws_get_opaque_user_data(socket);
    return newcomer ? name_of(newcomer->source) : NULL;
}

void door_forget(struct lws *socket)
{
    struct newcomer *newcomer = lws_get_opaque_user_data(socket);
    if (newcomer) {
        newcomer_destroy(newcomer);
    }
}

void door_init(struct door *door, uv_loop_t *loop, struct connections *connections,
               struct lws_vhost *host, bool has_tls)
{
    *door = (struct door){.connections = connections, .host = host, .has_tls = has_tls};
    list_init(&door->newcomers);
    uv_timer_init(loop, &door->timer);
}

void door_close(struct door *door)
{
    list_each_safe(newcomer, &door->newcomers, struct newcomer, in_door) {
        if (!newcomer->socket) {
            close(newcomer->descriptor);
        }
        newcomer_destroy(newcomer);
    }
    uv_close((uv_handle_t *)&door->timer, NULL);
}

void door_fini(struct door *door)
{
    struct source *source = door->sources;
    HASH_CLEAR(hh, door->sources);
    for (struct source *next; source; source = next) {
        next = source->hh.next;
        free(source->name);
        free(source);
    }
}
