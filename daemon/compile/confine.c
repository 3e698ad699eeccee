#include "daemon/compile/confine.h"

#include "base/buffer.h"
#include "daemon/compile/landlock.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#if defined(__x86_64__)
#define OWN_CALLS AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define OWN_CALLS AUDIT_ARCH_AARCH64
#endif

// Never raises a limit that the daemon was given.
static bool limit_lower(int resource, uint64_t soft, uint64_t hard)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0) {
        return false;
    }
    limit.rlim_cur = min_u64(limit.rlim_cur, soft);
    limit.rlim_max = min_u64(limit.rlim_max, hard);
    return setrlimit(resource, &limit) == 0;
}

// What the program and its libraries have mapped varies from host to host, and is not the client's
// doing.
static bool limit_memory(uint64_t memory_bytes)
{
    if (memory_bytes == 0 || HAS_ADDRESS_SANITIZER) {
        return true;
    }
    struct buffer sizes = {0};
    bool is_read = buffer_append_file(&sizes, "/proc/self/statm");
    uint64_t mapped_bytes = strtoull(buffer_string(&sizes), NULL, 10) * (uint64_t)getpagesize();
    buffer_fini(&sizes);
    uint64_t most = mapped_bytes + memory_bytes;
    return is_read && limit_lower(RLIMIT_AS, most, most);
}

// The daemon's timer comes first. This holds even while the daemon is stopped or stuck.
static bool limit_time(uint64_t timeout_ms)
{
    uint64_t seconds = timeout_ms / 1000 + 2;
    return timeout_ms == 0 || limit_lower(RLIMIT_CPU, seconds, seconds + 1);
}

#ifdef OWN_CALLS
#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define REFUSE BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)
#define REFUSE_IF(test, value) BPF_JUMP(BPF_JMP | (test) | BPF_K, (value), 0, 1), REFUSE
// x86-64 has a second table of calls from this number on.
#define FIRST_X32_CALL 0x40000000

// Landlock came to networks late, and kernels far older have seccomp.
static bool calls_restrict(void)
{
    struct sock_filter steps[] = {
        LOAD(arch),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OWN_CALLS, 1, 0),
        REFUSE,
        LOAD(nr),
        REFUSE_IF(BPF_JGE, FIRST_X32_CALL),
        REFUSE_IF(BPF_JEQ, SYS_socket),
        REFUSE_IF(BPF_JEQ, SYS_socketpair),
        REFUSE_IF(BPF_JEQ, SYS_io_uring_setup), // a ring can make sockets
        REFUSE_IF(BPF_JEQ, SYS_setsid),         // outside the group, a process would outlive a kill
        REFUSE_IF(BPF_JEQ, SYS_setpgid),
        REFUSE_IF(BPF_JEQ, SYS_truncate), // Landlock sees it only from Linux 6.2
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {.len = COUNT_OF(steps), .filter = steps};
    // The flag keeps kernels before 5.16 from slowing the process down. Not all kernels know it.
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                   &program) == 0 ||
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0 || errno == EINVAL;
}
#else
static bool calls_restrict(void)
{
    return true;
}
#endif

static bool check(bool has_worked, const char *what, struct error *error)
{
    return has_worked ||
           FAIL(error, ERROR_FAILED, "cannot limit the compiler's %s: %s", what, strerror(errno));
}

bool compiler_can_confine(void)
{
    return landlock_version() > 0;
}

bool confine(const struct confinement *confinement, struct error *error)
{
    // A crash reporter that takes core dumps through a pipe ignores RLIMIT_CORE.
    return check(limit_lower(RLIMIT_CORE, 0, 0) && prctl(PR_SET_DUMPABLE, 0) == 0, "core dumps",
                 error) &&
           check(limit_lower(RLIMIT_FSIZE, COMPILE_MAX_FILE_SIZE, COMPILE_MAX_FILE_SIZE),
                 "file size", error) &&
           check(limit_time(confinement->timeout_ms), "time", error) &&
           check(limit_memory(confinement->memory_bytes), "memory", error) &&
           check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "privileges", error) &&
           check(!compiler_can_confine() || landlock_restrict(confinement), "files", error) &&
           check(calls_restrict(), "system calls", error);
}
