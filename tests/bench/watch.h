// Half of the row `scale`. Among hundreds of clients, those who drive them hear of tasks' ends late
// and in bursts, so this member of the crew takes the daemon's own count.
#pragma once

// Its result is a figure named `variant`: the mean time for each task that ended.
void watch_run(const char *argument);
