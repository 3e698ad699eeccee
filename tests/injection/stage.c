#include "tests/injection/stage.h"

#include "base/allocate.h"
#include "base/text.h"
#include "daemon/sched/code.h"
#include "protocol/frame.h"
#include "tests/injection/compiler.h"
#include "tests/sim/check.h"

#include <unistd.h>

#define MAX_TURNS 1000000

struct errand {
    struct list link;
    uv_work_t *request;
    uv_work_cb work;
    uv_after_work_cb after;
};

static uint64_t fake_now_ns;
static struct list errands = {&errands, &errands};

// The linker puts these in place of the real ones.
int __wrap_clock_gettime(clockid_t clock, struct timespec *time);
struct schema *__wrap_schema_create(void);
struct schema *__real_schema_create(void);
void __wrap_schema_destroy(struct schema *schema);
int __wrap_uv_queue_work(uv_loop_t *loop, uv_work_t *request, uv_work_cb work,
                         uv_after_work_cb after);

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    (void)clock;
    fake_now_ns += NS_PER_US;
    *time = (struct timespec){(time_t)(fake_now_ns / NS_PER_S), (long)(fake_now_ns % NS_PER_S)};
    return 0;
}

// Making it takes longer than most runs do, so all stages share one.
struct schema *__wrap_schema_create(void)
{
    static struct schema *schema;
    schema = schema ? schema : __real_schema_create();
    return schema;
}

void __wrap_schema_destroy(struct schema *schema)
{
    (void)schema;
}

int __wrap_uv_queue_work(uv_loop_t *loop, uv_work_t *request, uv_work_cb work,
                         uv_after_work_cb after)
{
    (void)loop;
    struct errand *errand = allocate(sizeof(*errand));
    *errand = (struct errand){.request = request, .work = work, .after = after};
    list_append(&errands, &errand->link);
    return 0;
}

static bool run_errands(void)
{
    bool has_any = !list_is_empty(&errands);
    for (struct errand *errand; (errand = list_pop(&errands, struct errand, link));) {
        errand->work(errand->request);
        errand->after(errand->request, 0);
        free(errand);
    }
    return has_any;
}

void stage_init(struct stage *stage)
{
    fake_now_ns = NS_PER_S;
    *stage = (struct stage){0};
    settings_init(&stage->settings);
    stage->settings.log = LEVEL_ERROR;
    settings_apply_log_levels(&stage->settings);
    for (size_t i = 0; i < STAGE_DEVICES; i++) {
        stage->devices[i] = stand_in_device_create(&stage->calls);
    }
    for (size_t i = 0; i < STAGE_VISITORS; i++) {
        list_init(&stage->visitors[i].inbox);
    }
    sched_init(&stage->sched, stage->devices, STAGE_DEVICES, &stage->settings.policies, 0);
    stage->host = stand_in_device_create(&stage->calls);
    sched_add_host(&stage->sched, stage->host, STAND_IN_MEMORY_SIZE);
    stage->api =
        api_create(&(struct api_options){.settings = &stage->settings, .sched = &stage->sched});
}

void stage_fini(struct stage *stage)
{
    api_stop(stage->api);
    stage_wait(stage, NS_PER_S);
    codes_drop_unused(&stage->sched);
    stage_settle(stage);
    CHECK(api_is_idle(stage->api), "a client or a buffer is left");
    CHECK(sched_is_idle(&stage->sched), "the scheduler has stalled");
    api_destroy(stage->api);
    sched_fini(&stage->sched);
    for (size_t i = 0; i < STAGE_DEVICES; i++) {
        stage->devices[i]->ops->close(stage->devices[i]);
    }
    stage->host->ops->close(stage->host);
    settings_fini(&stage->settings);
}

static bool deliver(struct visitor *visitor)
{
    bool has_any = false;
    for (struct message *message;
         visitor->client && (message = client_take_message(visitor->client));) {
        list_append(&visitor->inbox, &message->link);
        has_any = true;
    }
    if (visitor->client && client_wants_close(visitor->client)) {
        visitor_disconnect(visitor);
        visitor->is_cut_off = true;
        return true;
    }
    return has_any;
}

void stage_settle(struct stage *stage)
{
    bool has_more = true;
    for (size_t turn = 0; has_more; turn++) {
        CHECK(turn < MAX_TURNS, "the daemon never comes to rest");
        has_more = api_pump(stage->api, clock_now_ns()) <= fake_now_ns;
        for (size_t i = 0; i < STAGE_VISITORS; i++) {
            has_more |= deliver(&stage->visitors[i]);
        }
        for (size_t i = 0; i < STAGE_DEVICES; i++) {
            has_more |= stand_in_device_run(stage->devices[i]);
        }
        has_more |= stand_in_compiler_run();
        has_more |= run_errands();
    }
}

void stage_wait(struct stage *stage, uint64_t duration_ns)
{
    stage_settle(stage);
    fake_now_ns += duration_ns;
    stage_settle(stage);
}

// stage_settle() looks at every visitor anyway.
static void ignore_update(struct channel *channel)
{
    (void)channel;
}

// Without it, a channel counts as the remnant of a restart.
static void refuse_adoption(struct channel *channel, struct client *client)
{
    (void)channel, (void)client;
    CHECK(false, "a client has resumed, though there was no restart");
}

void visitor_connect(struct visitor *visitor, struct stage *stage)
{
    struct peer peer = {.is_local = true, .uid = geteuid(), .pid = 1};
    visitor->channel = (struct channel){.update = ignore_update, .adopt = refuse_adoption};
    visitor->client = api_connect(stage->api, peer, &visitor->channel);
}

void visitor_disconnect(struct visitor *visitor)
{
    if (visitor->client) {
        client_disconnect(visitor->client);
        visitor->client = NULL;
    }
}

// Messages have no room to spare, so that the sanitizers see any read beyond their ends.

void visitor_send_text(struct visitor *visitor, const char *text, size_t size)
{
    if (visitor->client) {
        char *copy = allocate_copy(text, size);
        client_receive_text(visitor->client, copy, size);
        free(copy);
    }
}

void visitor_send_binary(struct visitor *visitor, const char *json, size_t json_size,
                         const void *payload, size_t payload_size)
{
    if (visitor->client) {
        size_t header_size = frame_header_size(json_size);
        size_t size = header_size + payload_size;
        struct buffer message = {.data = allocate(size), .size = size, .capacity = size};
        frame_write_header(message.data, json, json_size);
        memcpy(message.data + header_size, payload, payload_size);
        client_receive_binary(visitor->client, &message);
    }
}

// A peer would hang up on anything else.
static cJSON *parse_strictly(const char *text, size_t size)
{
    for (size_t at = 0, length = 0; at < size; at += length) {
        length = text_character_size(text + at, size - at);
        CHECK(length && (unsigned char)text[at] >= ' ', "byte %zu is not allowed in %.*s", at,
              (int)size, text);
    }
    struct error error;
    cJSON *json = json_parse(text, size, &error);
    CHECK(json, "%s: %.*s", error.message, (int)size, text);
    return json;
}

void visitor_read(struct visitor *visitor, visitor_listener *hear, void *context)
{
    for (struct message *message; (message = list_pop(&visitor->inbox, struct message, link));) {
        struct error error;
        struct frame frame = {.json = message->data, .json_size = message->size};
        CHECK(!message->is_binary || frame_parse(&frame, message->data, message->size, &error),
              "%s", error.message);
        cJSON *json = parse_strictly(frame.json, frame.json_size);
        for (const cJSON *item = cJSON_IsArray(json) ? json->child : json; item;
             item = item->next) {
            CHECK(cJSON_IsObject(item), "a message holds something other than objects");
            hear(context, item, frame.payload, frame.payload_size);
        }
        cJSON_Delete(json);
        message_destroy(message);
    }
}
