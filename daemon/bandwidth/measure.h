// Times a copy over each link, with the commands that move arrays.
#pragma once

#include "daemon/bandwidth/matrix.h"
#include "daemon/sched/sched.h"

// It blocks, and the scheduler has no tasks yet. A pair of devices that cannot copy directly gets
// no rate.
bool measure_links(struct sched *sched, struct matrix *matrix, struct error *error);
