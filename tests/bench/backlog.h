// Half of the row `scale`: the cost of a task by the number that are queued.
#pragma once

// Takes a JSON object with the numbers `small` and `large`. For a chain, and then for independent
// tasks, it reports three figures for the large number and three for the small one: the whole
// cost, that of queueing and that of running.
void backlog_run(const char *argument);
