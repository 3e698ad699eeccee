#include "clients/c/stream.h"

#include "base/clock.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

bool stream_fail(struct error *error, const char *cause)
{
    return FAIL(error, ERROR_FAILED, "lost the connection to grd: %s", cause);
}

void stream_close(struct stream *stream)
{
    tls_destroy(stream->tls);
    if (stream->socket >= 0) {
        close(stream->socket);
    }
    *stream = (struct stream){.socket = -1};
}

static ssize_t fail_at_end(struct stream *stream, struct error *error)
{
    stream->has_ended = true;
    stream_fail(error, "the daemon hung up; see its log");
    return -1;
}

// For a call on the socket that has set errno.
static ssize_t wait_or_fail(struct error *error)
{
    return errno == EAGAIN || errno == EINTR || stream_fail(error, strerror(errno)) ? 0 : -1;
}

// TLS takes one part at a time.
static const struct iovec *first_filled(const struct iovec *parts, size_t part_count)
{
    for (; part_count > 1 && parts->iov_len == 0; part_count--) {
        parts++;
    }
    return parts;
}

ssize_t stream_read(struct stream *stream, struct iovec *parts, size_t part_count,
                    struct error *error)
{
    if (stream->tls) {
        const struct iovec *part = first_filled(parts, part_count);
        ssize_t count = tls_read(stream->tls, part->iov_base, part->iov_len, error);
        return count < 0 && tls_has_ended(stream->tls) ? fail_at_end(stream, error) : count;
    }
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = part_count};
    ssize_t count = recvmsg(stream->socket, &message, MSG_DONTWAIT);
    if (count > 0) {
        return count;
    }
    return count == 0 || errno == ECONNRESET ? fail_at_end(stream, error) : wait_or_fail(error);
}

ssize_t stream_write(struct stream *stream, struct iovec *parts, size_t part_count,
                     struct error *error)
{
    if (stream->tls) {
        const struct iovec *part = first_filled(parts, part_count);
        ssize_t count = tls_write(stream->tls, part->iov_base, part->iov_len, error);
        return count < 0 && tls_has_ended(stream->tls) ? fail_at_end(stream, error) : count;
    }
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = part_count};
    ssize_t count = sendmsg(stream->socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count >= 0) {
        return count;
    }
    return errno == EPIPE || errno == ECONNRESET ? 0 : wait_or_fail(error);
}

bool stream_await(const struct stream *stream, bool is_writing, uint64_t deadline_ns,
                  struct error *error)
{
    if (stream_has_input(stream)) {
        return true;
    }
    int timeout_ms = -1;
    if (deadline_ns != STREAM_NEVER) {
        uint64_t left_ns = deadline_ns - min_u64(deadline_ns, clock_now_ns());
        timeout_ms = (int)(round_up(left_ns, NS_PER_MS) / NS_PER_MS);
    }
    bool needs_room = is_writing && !(stream->tls && tls_needs_input(stream->tls));
    struct pollfd watch = {.fd = stream->socket, .events = needs_room ? POLLIN | POLLOUT : POLLIN};
    return poll(&watch, 1, timeout_ms) >= 0 || wait_or_fail(error) == 0;
}

bool stream_has_input(const struct stream *stream)
{
    return stream->tls && tls_has_input(stream->tls);
}

bool stream_is_ending(const struct stream *stream)
{
    return poll(&(struct pollfd){.fd = stream->socket, .events = POLLRDHUP}, 1, 0) > 0;
}
