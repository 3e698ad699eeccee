// The whole API, on stand-in devices, with two clients who have said hello. Each line of the input
// is a message of the client whose turn it is, binary if a tab parts it from a payload. Or it is:
//
//     @   the other client's turn        .   everything settles
//     !   this client leaves             ..  and a minute passes
//
// Every message from the daemon must be well formed, every request answered once, and nothing left.
#include "daemon/api/parser.h"
#include "tests/fuzz/fuzz.h"
#include "tests/injection/stage.h"

#define CLIENT_COUNT 2

struct tally {
    size_t requests;
    size_t quiet_requests;
    size_t replies;
    bool has_left;
};

static void count_request(struct tally *tally, const cJSON *request)
{
    tally->requests++;
    tally->quiet_requests += json_get_flag(request, "quiet");
}

static void count_requests(struct tally *tally, const char *text, size_t size, bool may_be_batch)
{
    static struct parser parser;
    struct error error;
    char *copy = allocate_copy(text, size);
    const cJSON *json = parser_read(&parser, copy, size, &error);
    if (may_be_batch && cJSON_IsArray(json)) {
        for (const cJSON *item = json->child; item; item = item->next) {
            count_request(tally, item);
        }
    } else {
        count_request(tally, json);
    }
    parser_clear(&parser);
    free(copy);
}

static void send_line(struct visitor *visitor, struct tally *tally, const char *line, size_t size)
{
    const char *tab = memchr(line, '\t', size);
    size_t json_size = tab ? (size_t)(tab - line) : size;
    count_requests(tally, line, json_size, !tab);
    if (tab) {
        visitor_send_binary(visitor, line, json_size, tab + 1, size - json_size - 1);
    } else {
        visitor_send_text(visitor, line, size);
    }
}

static void hear(void *context, const cJSON *object, const char *payload, size_t size)
{
    (void)size;
    struct tally *tally = context;
    const cJSON *error = json_get(object, "error");
    bool is_reply = error || json_get_flag(object, "ok");
    CHECK(is_reply || payload || json_get(object, "event"), "neither a reply nor an event");
    CHECK(!error || (error_code_parse(json_get_string(error, "code", "")) &&
                     *json_get_string(error, "message", "")),
          "an error gives no cause");
    tally->replies += is_reply;
}

static bool line_is(const char *line, size_t size, const char *word)
{
    return size == strlen(word) && memcmp(line, word, size) == 0;
}

static void play(struct stage *stage, struct tally *tallies, const char *line, const char *end)
{
    for (size_t turn = 0, size = 0; line < end; line += size + 1) {
        const char *newline = memchr(line, '\n', (size_t)(end - line));
        size = (size_t)((newline ? newline : end) - line);
        if (line_is(line, size, "@")) {
            turn = (turn + 1) % CLIENT_COUNT;
        } else if (line_is(line, size, ".")) {
            stage_settle(stage);
        } else if (line_is(line, size, "..")) {
            stage_wait(stage, 60 * NS_PER_S);
        } else if (line_is(line, size, "!")) {
            visitor_disconnect(&stage->visitors[turn]);
            tallies[turn].has_left = true;
        } else {
            send_line(&stage->visitors[turn], &tallies[turn], line, size);
        }
    }
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    static const char hello[] = "{\"id\":0,\"op\":\"hello\"}";
    static struct stage stage;
    struct tally tallies[CLIENT_COUNT] = {0};
    stage_init(&stage);
    for (size_t i = 0; i < CLIENT_COUNT; i++) {
        visitor_connect(&stage.visitors[i], &stage);
        send_line(&stage.visitors[i], &tallies[i], hello, strlen(hello));
    }
    play(&stage, tallies, data, data + size);
    stage_settle(&stage);
    stage_fini(&stage);
    for (size_t i = 0; i < CLIENT_COUNT; i++) {
        struct tally *tally = &tallies[i];
        visitor_read(&stage.visitors[i], hear, tally);
        CHECK(tally->replies <= tally->requests &&
                  (tally->has_left || tally->replies + tally->quiet_requests >= tally->requests),
              "client %zu got %zu replies to %zu requests", i, tally->replies, tally->requests);
    }
    return 0;
}
