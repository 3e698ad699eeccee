// Shares of a device. A GPU divides itself among the streams that have work, whoever's they are, so
// the order of issue alone decides nothing: work has to be held back.
//
// An entity is *heavy* while the widths of its running jobs add up to more than its share of the
// device. Light ones are never held. Heavy ones run together as far as they fit, and otherwise take
// turns: one goes on until it is a slice ahead of another that waits, and that one starts once the
// first's work has nearly drained. Taking turns also keeps the measure true, since a kernel's time
// says little while another fills the device.
#pragma once

#include "daemon/sched/sched.h"

void floor_init(struct floor *floor);

// Where each would stand once its jobs in flight have ended. The least goes first.
double stake_standing(const struct stake *stake, const struct floor *floor);
double seat_standing(const struct seat *seat, const struct stake *stake);
// How much an entity counts for beside others.
double entity_weight(const struct entity *entity);

// While others wait for a turn, an entity that fills the device gets no further stream: widths are
// estimates, and it might get more done than it is charged for. Gives one that it has, or NULL.
struct stream *fair_own_stream(const struct task *task, unsigned width, uint64_t estimate_ns);
// Whether a placed task may be issued now. If not, it should wait in LINE_FOR_TURN.
bool fair_admits(const struct task *task, unsigned width, uint64_t estimate_ns);

// The engine calls these: before anything else in a run, and as a task's job is added, gets to the
// front of its stream, and ends.
void fair_tick(struct engine *engine);
void fair_add(const struct stream *stream, const struct job *job);
void fair_begin(struct stream *stream, const struct job *job);
void fair_end(const struct stream *stream, const struct job *job);

// A task has joined a line, or left it.
void fair_note_activity(const struct task *task);
