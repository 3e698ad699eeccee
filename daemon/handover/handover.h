// Restart in place. The daemon writes its state to a memfd and executes its own program, which
// inherits that and the descriptors of the sockets and of all memory. This file is the two ends of
// that; restart.h decides when.
#pragma once

#include "daemon/api/client.h"
#include "daemon/api/status.h"
#include "daemon/device/devices.h"
#include "daemon/handover/state.h"
#include "daemon/net/credentials.h"
#include "daemon/net/listener.h"

// Holds the state's descriptor.
#define STATE_VARIABLE "GRD_STATE"

// What a daemon is made of.
struct parts {
    char **arguments;
    char *program; // the path by which it was first started
    struct settings *settings;
    int state_file; // an empty memfd, made early since a fault may find no descriptor free
    uv_loop_t loop;
    struct listener local;
    struct listener remote;
    struct credentials credentials;
    gid_t admin_group;
    struct devices devices;
    struct sched sched;
    struct compiler *compiler;
    struct api *api;
};

// Ends every connection, and this process image. The devices have halted, with these reports.
_Noreturn void handover_leave(struct parts *parts, enum restart_reason reason,
                              const struct halt_report *const *reports);

// What an earlier image has left.
struct inheritance {
    char *bytes; // NULL if this is the first
    size_t size;
    struct state state;
    cJSON *daemon; // the first record
};

bool inheritance_open(struct inheritance *inheritance, struct error *error);
bool inheritance_is_upgrade(const struct inheritance *inheritance);

// A new image takes these steps in turn.

// With `is_whole`, every setting. Otherwise those that were set at run time, and those that only a
// fresh start can change.
void inherit_settings(const struct inheritance *inheritance, struct settings *settings,
                      bool is_whole);
// The listeners, who is trusted and the program's path. Gives the list of devices to open.
const char *inherit_process(const struct inheritance *inheritance, struct parts *parts);
// All the rest, once the other parts are made. It closes the inheritance.
void inherit_clients(struct inheritance *inheritance, struct parts *parts);
