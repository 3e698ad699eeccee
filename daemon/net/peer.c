#include "daemon/net/peer.h"

#include "base/allocate.h"
#include "daemon/net/group.h"

#include <stdlib.h>
#include <sys/socket.h>

bool socket_is_local(struct lws *socket)
{
    int domain = AF_UNSPEC;
    socklen_t size = sizeof(domain);
    getsockopt(lws_get_socket_fd(socket), SOL_SOCKET, SO_DOMAIN, &domain, &size);
    return domain == AF_UNIX;
}

// lws_is_ssl() speaks of the whole server.
bool socket_has_tls(struct lws *socket)
{
    return lws_get_ssl(socket);
}

// The kernel has kept the groups that the process had when it connected, so nothing is looked up.
static bool has_supplementary_group(int descriptor, gid_t group)
{
    socklen_t size = 0;
    getsockopt(descriptor, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);
    gid_t *groups = allocate(size);
    bool has_it = false;
    if (getsockopt(descriptor, SOL_SOCKET, SO_PEERGROUPS, groups, &size) == 0) {
        for (size_t i = 0; i < size / sizeof(*groups); i++) {
            has_it |= groups[i] == group;
        }
    }
    free(groups);
    return has_it;
}

bool socket_identify(struct lws *socket, gid_t admin_group, struct peer *peer)
{
    int descriptor = lws_get_socket_fd(socket);
    struct ucred credentials = {0};
    socklen_t size = sizeof(credentials);
    *peer = (struct peer){.is_local = socket_is_local(socket)};
    if (!peer->is_local) {
        return true;
    }
    if (getsockopt(descriptor, SOL_SOCKET, SO_PEERCRED, &credentials, &size) != 0 ||
        credentials.uid >= ADMIN_TOKEN_USER) {
        return false;
    }
    peer->uid = credentials.uid;
    peer->pid = credentials.pid;
    peer->is_in_admin_group =
        admin_group != NO_GROUP &&
        (credentials.gid == admin_group || has_supplementary_group(descriptor, admin_group));
    return true;
}
