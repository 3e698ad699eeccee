#include "clients/c/websocket.h"

#include "base/clock.h"
#include "clients/c/upgrade.h"

#include <sys/random.h>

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
#define CLOSE_RESTART 1012

static bool fail(struct websocket *websocket, const char *cause)
{
    return stream_fail(&websocket->error, cause);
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
    ssize_t count = stream_read(&websocket->stream, parts, COUNT_OF(parts), &websocket->error);
    if (count > 0) {
        size_t filled = min_u64((size_t)count, unfilled->iov_len);
        if (filled) {
            *unfilled =
                (struct iovec){(char *)unfilled->iov_base + filled, unfilled->iov_len - filled};
        }
        input->size += (size_t)count - filled;
    }
    return count >= 0;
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
        unsigned code = (unsigned)read_big_endian(data, code_size);
        websocket->stream.has_ended = code == CLOSE_RESTART;
        return FAIL(&websocket->error, ERROR_FAILED, "grd closed the connection (code %u)%s%.*s",
                    code, size > code_size ? ": " : "", (int)(size - code_size), data + code_size);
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
    // What TLS has already taken off the socket would wake nobody.
    do {
        if (!read_input(websocket) || !take_placed(websocket) || !take_frames(websocket)) {
            return false;
        }
    } while (stream_has_input(&websocket->stream));
    return true;
}

// Uses up `parts`.
static bool send_all(struct websocket *websocket, struct iovec *parts, size_t part_count)
{
    while (part_count) {
        ssize_t count = stream_write(&websocket->stream, parts, part_count, &websocket->error);
        if (count < 0) {
            return false;
        }
        if (count == 0) {
            if (!stream_await(&websocket->stream, true, STREAM_NEVER, &websocket->error) ||
                !take_input(websocket)) {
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

// Picks a mask, and leaves the whole frame in `masked`. The first part is its header.
static bool mask_frame(struct websocket *websocket, const struct iovec *parts, size_t part_count)
{
    uint32_t key;
    if (getrandom(&key, sizeof(key), 0) != sizeof(key)) {
        return fail(websocket, "the system has no random numbers");
    }
    struct buffer *masked = &websocket->masked;
    masked->size = 0;
    for (size_t i = 0; i < part_count; i++) {
        buffer_append(masked, parts[i].iov_base, parts[i].iov_len);
    }
    uint64_t word;
    if (masked->failed || !buffer_reserve(masked, sizeof(word))) {
        return fail(websocket, "no memory for a message");
    }
    char *payload = masked->data + parts->iov_len;
    memcpy(payload - MASK_SIZE, &key, sizeof(key));
    for (char *at = payload, *end = masked->data + masked->size; at < end; at += sizeof(word)) {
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
    const struct buffer *masked = &websocket->masked;
    return mask_frame(websocket, frame, 1 + part_count) &&
           send_all(websocket, &(struct iovec){masked->data, masked->size}, 1);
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
    uint64_t deadline_ns =
        timeout_ms < 0 ? STREAM_NEVER : start_ns + (uint64_t)timeout_ms * NS_PER_MS;
    while (take_input(websocket) && answer_ping(websocket)) {
        uint64_t now_ns = clock_now_ns();
        if (websocket->delivered_count != delivered_count || now_ns >= deadline_ns) {
            return true;
        }
        if (now_ns - start_ns >= websocket->spin_ns &&
            !stream_await(&websocket->stream, false, deadline_ns, &websocket->error)) {
            break;
        }
    }
    return false;
}

bool websocket_open(struct websocket *websocket, const struct endpoint *endpoint)
{
    struct stream *stream = &websocket->stream;
    *stream = (struct stream){.socket = endpoint->socket};
    websocket->error = (struct error){0};
    websocket->is_masking = !endpoint->is_local;
    if (endpoint->trust) {
        stream->tls =
            tls_create(endpoint->trust, stream->socket, endpoint->name, &websocket->error);
        if (!stream->tls) {
            return false;
        }
    }
    return upgrade(stream, endpoint, &websocket->input, &websocket->error) &&
           take_frames(websocket);
}

void websocket_close(struct websocket *websocket)
{
    // Tells the daemon that this is no accident, if that can be done without waiting.
    if (websocket->stream.socket >= 0 && websocket->error.code == ERROR_NONE) {
        uint8_t goodbye[2 + MASK_SIZE] = {FINAL_BIT | OPCODE_CLOSE, MASK_BIT};
        stream_write(&websocket->stream, &(struct iovec){goodbye, sizeof(goodbye)}, 1,
                     &(struct error){0});
    }
    stream_close(&websocket->stream);
    buffer_fini(&websocket->input);
    buffer_fini(&websocket->joined);
    buffer_fini(&websocket->masked);
    websocket->missing_size = 0;
    websocket->joined_opcode = 0;
    websocket->placed_size = 0;
    websocket->unfilled = (struct iovec){0};
    websocket->owes_pong = false;
}
