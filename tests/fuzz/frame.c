// A binary message, as the daemon reads it.
#include "protocol/frame.h"

#include "daemon/api/parser.h"
#include "tests/fuzz/fuzz.h"

static void check_rewriting(const struct frame *frame)
{
    size_t size = frame_header_size(frame->json_size);
    char *header = allocate(size);
    struct frame again;
    struct error error;
    frame_write_header(header, frame->json, frame->json_size);
    CHECK(size % FRAME_ALIGNMENT == 0 && frame_parse(&again, header, size, &error) &&
              again.payload_size == 0 && memcmp(again.json, frame->json, frame->json_size) == 0,
          "a header does not read back");
    free(header);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    static struct parser parser;
    struct frame frame;
    struct error error = {0};
    char *message = allocate_copy(data, size);
    if (frame_parse(&frame, message, size, &error)) {
        CHECK(frame.json == message + sizeof(uint32_t) &&
                  frame.json + frame.json_size == frame.payload && frame.payload_size <= size &&
                  frame.payload + frame.payload_size == message + size,
              "the parts do not make up the message");
        check_rewriting(&frame);
        // It writes in place, and right behind the JSON is the payload.
        if (!parser_read(&parser, (char *)frame.json, frame.json_size, &error)) {
            check_refusal(&error);
        }
        CHECK(memcmp(frame.payload, data + size - frame.payload_size, frame.payload_size) == 0,
              "the parser has changed the payload");
        parser_clear(&parser);
    } else {
        check_refusal(&error);
    }
    free(message);
    return 0;
}
