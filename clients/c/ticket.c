#include "clients/c/ticket.h"

#include "clients/c/dial.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct response {
    char text[1024];
    size_t size;
    int descriptor;
    bool has_lost_descriptor;
};

static bool is_hang_up(int cause)
{
    return cause == EPIPE || cause == ECONNRESET;
}

static bool send_request(int socket, const char *ticket)
{
    char request[512];
    int size = snprintf(request, sizeof(request),
                        "GET /v1/descriptors/%.256s HTTP/1.1\r\nHost: localhost\r\n"
                        "Connection: close\r\n\r\n",
                        ticket);
    struct timeval timeout = {.tv_sec = DIAL_TIMEOUT_MS / 1000};
    return setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) == 0 &&
           TEMP_FAILURE_RETRY(send(socket, request, (size_t)size, MSG_NOSIGNAL)) == size;
}

// Reads until the descriptor has come, or else to the end of the daemon's explanation.
static bool receive_response(int socket, struct response *response)
{
    ssize_t count = 1;
    while (count > 0 && response->descriptor < 0 && !response->has_lost_descriptor &&
           response->size + 1 < sizeof(response->text)) {
        _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
        struct iovec room = {response->text + response->size,
                             sizeof(response->text) - 1 - response->size};
        struct msghdr message = {.msg_iov = &room,
                                 .msg_iovlen = 1,
                                 .msg_control = control,
                                 .msg_controllen = CMSG_LEN(sizeof(int))};
        count = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
        if (count < 0) {
            return response->size > 0 || is_hang_up(errno);
        }
        response->size += (size_t)count;
        response->has_lost_descriptor = message.msg_flags & MSG_CTRUNC;
        const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
        if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS) {
            memcpy(&response->descriptor, CMSG_DATA(header), sizeof(int));
        }
    }
    return true;
}

static void explain(const struct response *response, struct error *error)
{
    if (response->has_lost_descriptor) {
        error_set(error, ERROR_FAILED,
                  "cannot take a descriptor from grd: this process has too many open files");
        return;
    }
    const char *end = strstr(response->text, "\r\n\r\n");
    const char *cause = end && end[4] ? end + 4 : response->size ? response->text : "it hung up";
    error_set(error, ERROR_FAILED, "grd gave no descriptor: %.*s", (int)strcspn(cause, "\r\n"),
              cause);
}

// Gives false if the connection ended without an answer.
static bool fetch(const char *socket_path, const char *ticket, struct response *response,
                  struct error *error)
{
    *response = (struct response){.descriptor = -1};
    int socket = dial_path(socket_path);
    // A daemon that hangs up before it is asked may have said why.
    bool is_asked = socket >= 0 && (send_request(socket, ticket) || is_hang_up(errno));
    bool is_read = is_asked && receive_response(socket, response);
    if (!is_read) {
        error_set(error, ERROR_FAILED, "cannot fetch a descriptor from grd at %s: %s", socket_path,
                  strerror(errno == EAGAIN ? ETIMEDOUT : errno));
    } else if (response->descriptor < 0) {
        explain(response, error);
    }
    if (socket >= 0) {
        close(socket);
    }
    return !is_read || response->size > 0;
}

int ticket_redeem(const char *socket_path, const char *ticket, struct error *error)
{
    struct response response;
    for (unsigned attempt = 0;
         !fetch(socket_path, ticket, &response, error) && dial_pause(attempt);) {
        attempt++;
    }
    return response.descriptor;
}
