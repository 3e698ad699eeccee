// The real API and scheduler in one thread, with stand-ins for the devices, the compiler, the
// transport, libuv's thread pool and the clock. So a run is quick, and the same every time. There
// is one stage at a time.
#pragma once

#include "daemon/api/api.h"
#include "tests/injection/device.h"

#define STAGE_DEVICES 2
#define STAGE_VISITORS 3

// A client's end of its connection.
struct visitor {
    struct channel channel;
    struct client *client; // NULL once it is closed
    struct list inbox;     // of messages
    bool is_cut_off;       // the daemon has closed it
};

struct stage {
    struct settings settings;
    struct device_calls calls;
    struct device *devices[STAGE_DEVICES];
    struct device *host; // only its slabs are used
    struct sched sched;
    struct api *api;
    struct visitor visitors[STAGE_VISITORS];
};

void stage_init(struct stage *stage);
// Stops as the daemon does, and checks that nothing is left. The inboxes stay, to be read.
void stage_fini(struct stage *stage);

// Runs everything until nothing more can happen without time passing.
void stage_settle(struct stage *stage);
// Settles, lets the time pass, and settles again.
void stage_wait(struct stage *stage, uint64_t duration_ns);

// It is local, and an administrator.
void visitor_connect(struct visitor *visitor, struct stage *stage);
// These do nothing once it is closed.
void visitor_disconnect(struct visitor *visitor);
void visitor_send_text(struct visitor *visitor, const char *text, size_t size);
void visitor_send_binary(struct visitor *visitor, const char *json, size_t json_size,
                         const void *payload, size_t payload_size);

// Gets one reply or event. `payload` is NULL in a text message.
typedef void visitor_listener(void *context, const cJSON *object, const char *payload, size_t size);
// Empties the inbox, and ends the process if any message there is malformed.
void visitor_read(struct visitor *visitor, visitor_listener *hear, void *context);
