#include "clients/c/websocket.h"

#include "base/clock.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

enum opcode {
    OPCODE_CONTINUATION = 0,
    OPCODE_TEXT = 1,
    OPCODE_BINARY = 2,
    OPCODE_CLOSE = 8,
    OPCODE_PING = 9,
    OPCODE_PONG = 10,
};

#define FINAL_BIT 0x80
#define MASK_BIT 0x80
#define LENGTH_16_BITS 126
#define LENGTH_64_BITS 127
#define MASK_SIZE 4
#define MAX_HEADER_SIZE (2 + 8 + MASK_SIZE)
#define READ_SIZE (64 * KIB)
// Enough to find the next message's place, and so little that its data need hardly be copied.
#define PEEK_SIZE 256
#define NEVER UINT64_MAX

// The example pair of RFC 6455. The answer shows that the peer speaks WebSocket, and a fixed key
// spares every client the loading of a library for SHA-1.
#define HANDSHAKE_KEY "dGhlIHNhbXBsZSBub25jZQ=="
#define HANDSHAKE_ANSWER "s3pPLMBiTxaQ9kYGzzhZRbK+xOo="

static bool fail(struct websocket *websocket, const char *cause)
{
    return FAIL(&websocket->error, ERROR_FAILED, "lost the connection to grd: %s", cause);
}

// Waits until the socket is ready, a signal comes or the deadline passes.
static bool await_socket(struct websocket *websocket, short events, uint64_t deadline_ns)
{
    int timeout_ms = -1;
    if (deadline_ns != NEVER) {
        uint64_t left_ns = deadline_ns - min_u64(deadline_ns, clock_now_ns());
        timeout_ms = (int)(round_up(left_ns, NS_PER_MS) / NS_PER_MS);
    }
    struct pollfd watch = {.fd = websocket->socket, .events = events};
    return poll(&watch, 1, timeout_ms) >= 0 || errno == EINTR || fail(websocket, strerror(errno));
}

// Takes what has arrived, if anything: into a message's place, and then the input.
static bool read_input(struct websocket *websocket)
{
    // Stopping at the end of a large frame leaves nothing to move once it is delivered.
    struct iovec *unfilled = &websocket->unfilled;
    size_t size = unfilled->iov_len ? PEEK_SIZE : max_u64(websocket->missing_size, READ_SIZE);
    struct buffer *input = &websocket->input;
    if (!buffer_reserve(input, size)) {
        return fail(websocket, "no memory for its message");
    }
    struct iovec parts[] = {*unfilled, {input->data + input->size, size}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)};
    ssize_t count = recvmsg(websocket->socket, &message, MSG_DONTWAIT);
    if (count > 0) {
        size_t filled = min_u64((size_t)count, unfilled->iov_len);
        if (filled) {
            *unfilled =
                (struct iovec){(char *)unfilled->iov_base + filled, unfilled->iov_len - filled};
        }
        input->size += (size_t)count - filled;
        return true;
    }
    if (count == 0 || errno == ECONNRESET) {
        return fail(websocket, "the daemon hung up; see its log");
    }
    return errno == EAGAIN || errno == EINTR || fail(websocket, strerror(errno));
}

static void drop_input(struct websocket *websocket, size_t size)
{
    struct buffer *input = &websocket->input;
    if (size) {
        input->size -= size;
        memmove(input->data, input->data + size, input->size);
    }
}

static uint64_t read_big_endian(const char *bytes, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++) {
        value = value << 8 | (uint8_t)bytes[i];
    }
    return value;
}

static bool take_control(struct websocket *websocket, int opcode, const char *data, size_t size)
{
    if (opcode > OPCODE_PONG || size > WEBSOCKET_MAX_CONTROL) {
        return fail(websocket, "it sent a malformed control frame");
    }
    if (opcode == OPCODE_CLOSE) {
        size_t code_size = min_u64(size, 2);
        return FAIL(&websocket->error, ERROR_FAILED, "grd closed the connection (code %u)%s%.*s",
                    (unsigned)read_big_endian(data, code_size), size > code_size ? ": " : "",
                    (int)(size - code_size), data + code_size);
    }
    if (opcode == OPCODE_PING) {
        // A frame of ours may be half sent, so the answer waits.
        websocket->owes_pong = true;
        websocket->ping_size = size;
        memcpy(websocket->ping, data, size);
    }
    return true;
}

static bool take_frame(struct websocket *websocket, uint8_t first_byte, const char *data,
                       size_t size)
{
    // Reserved bits stay in, where they make the opcode unknown.
    int opcode = first_byte & ~FINAL_BIT;
    bool is_final = first_byte & FINAL_BIT;
    if (opcode >= OPCODE_CLOSE) {
        return take_control(websocket, opcode, data, size);
    }
    bool continues = opcode == OPCODE_CONTINUATION;
    if (opcode > OPCODE_BINARY || continues != (websocket->joined_opcode != 0)) {
        return fail(websocket, "it sent a frame out of order");
    }
    if (continues || !is_final) {
        struct buffer *joined = &websocket->joined;
        if (!continues) {
            joined->size = 0;
            websocket->joined_opcode = opcode;
        }
        buffer_append(joined, data, size);
        if (!is_final || joined->failed) {
            return !joined->failed || fail(websocket, "no memory for its message");
        }
        opcode = websocket->joined_opcode;
        websocket->joined_opcode = 0;
        data = joined->data;
        size = joined->size;
    }
    websocket->delivered_count++;
    return websocket->deliver(websocket, opcode == OPCODE_BINARY, data, size);
}

// Takes the start of a frame off the input, if the owner has a place for the rest.
static bool find_place(struct websocket *websocket, uint8_t first_byte, const char *data,
                       size_t available, size_t size)
{
    size_t head_size = 0;
    bool is_whole = first_byte == (FINAL_BIT | OPCODE_BINARY) && !websocket->joined_opcode;
    char *place = is_whole && websocket->place
                      ? websocket->place(websocket, data, available, size, &head_size)
                      : NULL;
    if (!place) {
        return false;
    }
    websocket->joined.size = 0;
    buffer_append(&websocket->joined, data, head_size);
    memcpy(place, data + head_size, available - head_size);
    websocket->placed_size = size - head_size;
    websocket->unfilled = (struct iovec){place + available - head_size, size - available};
    return true;
}

static bool take_placed(struct websocket *websocket)
{
    if (!websocket->placed_size || websocket->unfilled.iov_len) {
        return true;
    }
    const struct buffer *head = &websocket->joined;
    bool is_taken = head->failed
                        ? fail(websocket, "no memory for its message")
                        : take_frame(websocket, FINAL_BIT | OPCODE_BINARY, head->data, head->size);
    websocket->placed_size = 0;
    return is_taken;
}

// Takes every whole frame off the input.
static bool take_frames(struct websocket *websocket)
{
    size_t taken = 0;
    websocket->missing_size = 0;
    while (websocket->input.size - taken >= 2) {
        const char *frame = websocket->input.data + taken;
        size_t available = websocket->input.size - taken;
        uint64_t size = (uint8_t)frame[1];
        if (size & MASK_BIT) {
            return fail(websocket, "it sent a masked frame");
        }
        size_t length_size = size == LENGTH_64_BITS ? 8 : size == LENGTH_16_BITS ? 2 : 0;
        size_t header_size = 2 + length_size;
        if (available < header_size) {
            break;
        }
        size = length_size ? read_big_endian(frame + 2, length_size) : size;
        if (size > available - header_size) {
            if (find_place(websocket, (uint8_t)frame[0], frame + header_size,
                           available - header_size, size)) {
                taken += available;
            } else {
                websocket->missing_size = size - (available - header_size);
            }
            break;
        }
        if (!take_frame(websocket, (uint8_t)frame[0], frame + header_size, size)) {
            return false;
        }
        taken += header_size + size;
    }
    drop_input(websocket, taken);
    return true;
}

static bool take_input(struct websocket *websocket)
{
    return read_input(websocket) && take_placed(websocket) && take_frames(websocket);
}

// Uses up `parts`.
static bool send_all(struct websocket *websocket, struct iovec *parts, size_t part_count)
{
    while (part_count) {
        struct msghdr message = {.msg_iov = parts, .msg_iovlen = part_count};
        ssize_t count = sendmsg(websocket->socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (count < 0) {
            // After a hang-up too, read on: the daemon's last words say more than EPIPE does.
            if (errno != EAGAIN && errno != EINTR && errno != EPIPE && errno != ECONNRESET) {
                return fail(websocket, strerror(errno));
            }
            if (!await_socket(websocket, POLLIN | POLLOUT, NEVER) || !take_input(websocket)) {
                return false;
            }
            continue;
        }
        size_t sent = (size_t)count;
        for (; part_count && sent >= parts->iov_len; parts++, part_count--) {
            sent -= parts->iov_len;
        }
        if (part_count) {
            *parts = (struct iovec){(char *)parts->iov_base + sent, parts->iov_len - sent};
        }
    }
    return true;
}

// Leaves the mask zero, and gives the header's size with it.
static size_t write_header(uint8_t *header, enum opcode opcode, size_t size)
{
    size_t length_size = size > UINT16_MAX ? 8 : size >= LENGTH_16_BITS ? 2 : 0;
    size_t length = length_size == 8 ? LENGTH_64_BITS : length_size ? LENGTH_16_BITS : size;
    memset(header, 0, MAX_HEADER_SIZE);
    header[0] = FINAL_BIT | opcode;
    header[1] = (uint8_t)(MASK_BIT | length);
    for (size_t i = 0; i < length_size; i++) {
        header[2 + i] = (uint8_t)((uint64_t)size >> 8 * (length_size - 1 - i));
    }
    return 2 + length_size + MASK_SIZE;
}

// Picks a mask, and leaves the parts under it in `masked`.
static bool mask_parts(struct websocket *websocket, uint8_t *mask, const struct iovec *parts,
                       size_t part_count)
{
    uint32_t key;
    if (getrandom(&key, sizeof(key), 0) != sizeof(key)) {
        return fail(websocket, "the system has no random numbers");
    }
    memcpy(mask, &key, sizeof(key));
    struct buffer *masked = &websocket->masked;
    masked->size = 0;
    for (size_t i = 0; i < part_count; i++) {
        buffer_append(masked, parts[i].iov_base, parts[i].iov_len);
    }
    uint64_t word;
    if (masked->failed || !buffer_reserve(masked, sizeof(word))) {
        return fail(websocket, "no memory for a message");
    }
    for (char *at = masked->data, *end = at + masked->size; at < end; at += sizeof(word)) {
        memcpy(&word, at, sizeof(word));
        word ^= (uint64_t)key << 32 | key;
        memcpy(at, &word, sizeof(word));
    }
    return true;
}

static bool send_frame(struct websocket *websocket, enum opcode opcode, const struct iovec *parts,
                       size_t part_count)
{
    struct iovec frame[1 + WEBSOCKET_MAX_PARTS];
    size_t size = 0;
    for (size_t i = 0; i < part_count; i++) {
        frame[1 + i] = parts[i];
        size += parts[i].iov_len;
    }
    uint8_t header[MAX_HEADER_SIZE];
    size_t header_size = write_header(header, opcode, size);
    frame[0] = (struct iovec){header, header_size};
    // Masks protect proxies, and a Unix socket has none. There a mask of zero lets the caller's
    // bytes go out as they are.
    if (!websocket->is_masking) {
        return send_all(websocket, frame, 1 + part_count);
    }
    if (!mask_parts(websocket, header + header_size - MASK_SIZE, parts, part_count)) {
        return false;
    }
    frame[1] = (struct iovec){websocket->masked.data, size};
    return send_all(websocket, frame, 2);
}

static bool answer_ping(struct websocket *websocket)
{
    if (!websocket->owes_pong) {
        return true;
    }
    // Another ping may arrive while this answer is sent.
    char data[WEBSOCKET_MAX_CONTROL];
    memcpy(data, websocket->ping, websocket->ping_size);
    websocket->owes_pong = false;
    return send_frame(websocket, OPCODE_PONG, &(struct iovec){data, websocket->ping_size}, 1);
}

bool websocket_send(struct websocket *websocket, bool is_binary, const struct iovec *parts,
                    size_t part_count)
{
    return send_frame(websocket, is_binary ? OPCODE_BINARY : OPCODE_TEXT, parts, part_count) &&
           answer_ping(websocket);
}

bool websocket_receive(struct websocket *websocket, int timeout_ms)
{
    uint64_t delivered_count = websocket->delivered_count;
    uint64_t start_ns = clock_now_ns();
    uint64_t deadline_ns = timeout_ms < 0 ? NEVER : start_ns + (uint64_t)timeout_ms * NS_PER_MS;
    while (take_input(websocket) && answer_ping(websocket)) {
        uint64_t now_ns = clock_now_ns();
        if (websocket->delivered_count != delivered_count || now_ns >= deadline_ns) {
            return true;
        }
        if (now_ns - start_ns >= websocket->spin_ns &&
            !await_socket(websocket, POLLIN, deadline_ns)) {
            break;
        }
    }
    return false;
}

static bool read_handshake(struct websocket *websocket)
{
    uint64_t deadline_ns = clock_now_ns() + DIAL_TIMEOUT_MS * NS_PER_MS;
    char *end;
    while (!(end = strstr(buffer_string(&websocket->input), "\r\n\r\n"))) {
        if (clock_now_ns() >= deadline_ns || websocket->input.size >= READ_SIZE) {
            return FAIL(&websocket->error, ERROR_FAILED,
                        "no answer to the WebSocket handshake: is this grd's address?");
        }
        if (!await_socket(websocket, POLLIN, deadline_ns) || !read_input(websocket)) {
            return false;
        }
    }
    *end = '\0';
    const char *answer = websocket->input.data;
    const char *accepted = "HTTP/1.1 101 ";
    if (strncmp(answer, accepted, strlen(accepted)) != 0 || !strstr(answer, HANDSHAKE_ANSWER)) {
        return FAIL(&websocket->error, ERROR_FAILED,
                    "the WebSocket handshake was refused with \"%.*s\": is this grd's address?",
                    (int)min_u64(strcspn(answer, "\r"), 80), answer);
    }
    drop_input(websocket, (size_t)(end - answer) + 4);
    return take_frames(websocket);
}

bool websocket_open(struct websocket *websocket, const struct endpoint *endpoint)
{
    websocket->socket = endpoint->socket;
    websocket->is_masking = !endpoint->is_local;
    char request[sizeof(endpoint->host) + sizeof(endpoint->path) + 256];
    int size = snprintf(request, sizeof(request),
                        "GET %s HTTP/1.1\r\nHost: %s\r\nUpgrade: websocket\r\n"
                        "Connection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
                        "Sec-WebSocket-Key: " HANDSHAKE_KEY "\r\n\r\n",
                        endpoint->path, endpoint->host);
    return send_all(websocket, &(struct iovec){request, (size_t)size}, 1) &&
           read_handshake(websocket);
}

void websocket_close(struct websocket *websocket)
{
    if (websocket->socket >= 0) {
        // Tells the daemon that this is no accident, if that can be done without waiting.
        if (websocket->error.code == ERROR_NONE) {
            static const uint8_t goodbye[2 + MASK_SIZE] = {FINAL_BIT | OPCODE_CLOSE, MASK_BIT};
            send(websocket->socket, goodbye, sizeof(goodbye), MSG_DONTWAIT | MSG_NOSIGNAL);
        }
        close(websocket->socket);
        websocket->socket = -1;
    }
    buffer_fini(&websocket->input);
    buffer_fini(&websocket->joined);
    buffer_fini(&websocket->masked);
}
