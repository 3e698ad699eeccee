#include "daemon/compile/confine.h"

#include <linux/landlock.h>
#include <sys/syscall.h>
#include <unistd.h>

bool compiler_can_confine(void)
{
    return syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) > 0;
}
