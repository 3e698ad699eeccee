// The row `recover`: from one client's fault to another's next result.
#pragma once

void recover_run(const char *argument);
