// When the daemon restarts in place. A fault or a hung kernel halts the devices at once. An upgrade
// can still be refused, so it first asks the new program whether it would start and can read the
// state, and then lets the running tasks finish.
//
//     NONE -> (CHECKING -> SETTLING) -> HALTING -> handover_leave()
#pragma once

#include "daemon/handover/handover.h"

// Before the daemon's own arguments, with the state's version. The program only checks them.
#define CHECK_UPGRADE_ARGUMENT "--check-upgrade"
// In its environment, since an upgrade keeps them whatever the configuration says: the setting
// `socket`, and the TCP listener's name or nothing.
#define CHECK_SOCKET_VARIABLE "GRD_UPGRADE_SOCKET"
#define CHECK_ADDRESS_VARIABLE "GRD_UPGRADE_ADDRESS"

enum restart_phase {
    RESTART_NONE,
    RESTART_CHECKING,
    RESTART_SETTLING,
    RESTART_HALTING,
};

// Zeroed but for `parts`, it is ready.
struct restart {
    struct parts *parts;
    enum restart_phase phase;
    enum restart_reason reason;
    uint64_t since_ns;     // of the phase
    struct check *check;   // while its program runs
    bool is_asked;         // for an upgrade, by a signal
    bool stops_afterwards; // a signal to stop came too late
};

// Whether nothing but a restart can get the devices going again.
bool restart_is_forced(const struct parts *parts);

// Call it after each api_pump(). Returns when to call again at the latest, if it returns.
uint64_t restart_step(struct restart *restart, uint64_t now_ns);

// The daemon wants to stop. False if the restart must come first; the new image then stops.
bool restart_call_off(struct restart *restart);
