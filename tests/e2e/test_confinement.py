"""What a compiler can read, inherit and use up. Every secret here is the test's own."""

import ctypes
import os
import shutil
import signal
from pathlib import Path

import pytest

from harness import wait_until
from wire import Refused

SECRET = "a_secret_of_this_test"
KERNEL = "\n__global__ void k(int *x) { *x = 1; }\n"

# Each level doubles the number of classes. Their many members use memory up quickly.
MEMBERS = "".join(f"T *f{i}(T *, T *, T *); " for i in range(200))
TEMPLATE_BOMB = f"""
template <int N, class T> struct B {{ B<N - 1, T *> a; B<N - 1, T[1]> b; {MEMBERS} }};
template <class T> struct B<0, T> {{}};
__device__ B<40, int> bomb;
"""


def has_landlock():
    create_ruleset, ask_version = 444, 1
    return ctypes.CDLL(None).syscall(create_ruleset, None, ctypes.c_size_t(0), ask_version) > 0


needs_landlock = pytest.mark.skipif(not has_landlock(), reason="needs Landlock")


@pytest.fixture(params=["default", pytest.param("cpu", marks=pytest.mark.cpu)])
def each_compiler(request, has_gpu):
    if request.param == "default" and not has_gpu:
        pytest.skip("needs a GPU")


@pytest.fixture
def secret(tmp_path):
    (tmp_path / "secret").write_text(SECRET + "\n")
    return tmp_path / "secret"


def refusal(client, source):
    with pytest.raises(Refused) as caught:
        client.module(source + KERNEL, "k")
    return caught.value


def assert_unreadable(client, path, text=SECRET):
    refused = refusal(client, f'#include "{path}"')
    assert refused.code == "compile_failed"
    assert "Permission denied" in str(refused) or "open source file" in str(refused)
    assert text not in str(refused)


def stand_in(tmp_path, commands):
    """A host compiler that runs shell commands in place of a build."""
    script = tmp_path / "compiler"
    script.write_text(f'#!/bin/sh\ncase "$*" in *" -c "*) {commands};; esac\nexec g++ "$@"\n')
    script.chmod(0o755)
    return script


def processes_where(field, value):
    """Living processes by a field of /proc/PID/stat, counted from the state."""
    found = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = path.read_text().rpartition(")")[2].split()
        except OSError:
            continue
        if fields and fields[0] != "Z" and int(fields[field]) == value:
            found.append(int(path.parent.name))
    return found


def group(leader):
    return processes_where(2, leader)


def start_endless_build(start_daemon, tmp_path):
    """Gives the daemon and its child, once the compiler runs."""
    daemon = start_daemon(host_compiler=stand_in(tmp_path, "sleep 60"))
    daemon.connect().send("module", source=KERNEL, kernels=["k"])
    child = wait_until(lambda: processes_where(1, daemon.process.pid))[0]
    wait_until(lambda: len(group(child)) == 3)
    return daemon, child


@needs_landlock
@pytest.mark.usefixtures("each_compiler")
def test_includes_reach_no_secret(tcp, cache_dir, secret):
    client = tcp.connect()
    client.module(KERNEL, "k")
    assert_unreadable(client, secret)
    assert_unreadable(client, f"/usr/include/../..{secret}")
    assert_unreadable(client, f"/proc/self/root{secret}")
    assert_unreadable(client, tcp.folder / "grd.sock.token", tcp.token)
    assert_unreadable(client, next(cache_dir.rglob("*.image")), "ELF")
    assert_unreadable(client, "/etc/passwd", "root:")
    assert_unreadable(client, "/proc/self/environ", "PATH=")
    assert_unreadable(client, f"/proc/{tcp.process.pid}/environ", "PATH=")
    assert_unreadable(client, "/dev/zero")


@needs_landlock
@pytest.mark.usefixtures("each_compiler")
def test_a_message_quotes_no_secret(client, secret):
    refused = refusal(client, f'#line 1 "{secret}"\nnonsense;')
    assert refused.code == "compile_failed"
    assert SECRET not in str(refused)


@needs_landlock
@pytest.mark.cpu
@pytest.mark.parametrize("directive", [".incbin", ".include"])
def test_the_assembler_reaches_no_secret(client, secret, directive):
    # `asm` itself is refused on the CPU device, by a macro.
    source = "#undef asm\n#undef __asm__\n" + f'__asm__("{directive} \\"{secret}\\"");'
    refused = refusal(client, source)
    assert refused.code == "compile_failed"
    assert str(secret) in refused.error["log"]
    assert SECRET not in str(refused)


@pytest.mark.cpu
def test_a_symbol_is_no_option_of_the_linkers(client):
    name = r"\"a,--no-such-option\""
    source = rf"""
    #undef __asm__
    __asm__(".data; .globl {name}; .type {name}, STT_OBJECT; {name}: .long 0; .text");
    """
    assert client.call("module", source=source + KERNEL, kernels=["k"])["kernels"]


@needs_landlock
@pytest.mark.cpu
def test_a_compiler_in_a_prefix_of_its_own(start_daemon, tmp_path):
    prefix = tmp_path / "prefix"
    for name in ("bin", "etc", "include", "lib/gcc/target/1", "lib/cache"):
        (prefix / name).mkdir(parents=True)
    (prefix / "include/own.h").write_text("#define OWN\n")
    for name in ("etc/token", "lib/cache/entry"):
        (prefix / name).write_text(SECRET + "\n")
    answer = f"install: {prefix}/lib/gcc/target/1/"
    (prefix / "bin/c++").write_text(
        f'#!/bin/sh\n[ "$1" = -print-search-dirs ] && exec echo "{answer}"'
        f'\nexec {shutil.which("g++")} -I{prefix}/include "$@"\n'
    )
    (prefix / "bin/c++").chmod(0o755)
    (tmp_path / "link").symlink_to(prefix / "bin/c++")
    client = start_daemon(host_compiler=tmp_path / "link", cache_dir=prefix / "lib/cache").connect()
    client.module("#include <own.h>" + KERNEL, "k")
    assert_unreadable(client, prefix / "etc/token")
    assert_unreadable(client, prefix / "lib/cache/entry")


@needs_landlock
@pytest.mark.cpu
def test_a_compiler_writes_only_in_its_workspace(start_daemon, tmp_path):
    compiler = stand_in(tmp_path, f"echo > inside && echo wrote; echo > {tmp_path}/outside; exit 1")
    refused = refusal(start_daemon(host_compiler=compiler).connect(), "")
    assert "wrote" in refused.error["log"]
    assert not (tmp_path / "outside").exists()


@pytest.mark.cpu
@pytest.mark.skipif(os.geteuid() != 0, reason="only root may look into the child")
def test_nothing_is_inherited(start_daemon, tmp_path, monkeypatch):
    monkeypatch.setenv("GRD_TEST_SECRET", SECRET)
    _, child = start_endless_build(start_daemon, tmp_path)
    for process in group(child):
        assert SECRET.encode() not in Path(f"/proc/{process}/environ").read_bytes()
    for descriptor in Path(f"/proc/{child}/fd").iterdir():
        target = str(descriptor.readlink())
        assert target == "/dev/null" or "grd-build-" in target or target.startswith("pipe:")


@pytest.mark.cpu
def test_compilers_die_with_the_daemon(start_daemon, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    daemon, child = start_endless_build(start_daemon, tmp_path)
    daemon.process.send_signal(signal.SIGKILL)
    daemon.process.wait()
    daemon.process.returncode = 0  # the fixture expects a clean exit
    wait_until(lambda: not group(child), timeout_s=10)


@pytest.mark.usefixtures("each_compiler")
def test_a_template_bomb_meets_the_memory_limit(start_daemon):
    client = start_daemon(compile_memory="256M").connect()
    refused = refusal(client, TEMPLATE_BOMB)
    assert refused.code == "limit"
    assert "256 MiB of memory (compile_memory)" in refused.message
    client.module("// after the bomb" + KERNEL, "k")


@pytest.mark.usefixtures("each_compiler")
def test_a_template_bomb_meets_the_time_limit(start_daemon):
    refused = refusal(start_daemon(compile_timeout_ms=200).connect(), TEMPLATE_BOMB)
    assert refused.code == "timeout"
    assert "compile_timeout_ms" in refused.message


@pytest.mark.cpu
@pytest.mark.parametrize(("mebibytes", "cause"), [(130, "at most 128 MiB"), (300, "256 MiB")])
def test_a_huge_module_is_refused(client, mebibytes, cause):
    refused = refusal(client, f"__device__ char huge[{mebibytes} << 20] = {{1}};")
    assert refused.code == "limit"
    assert cause in refused.message


@pytest.mark.usefixtures("each_compiler")
def test_a_long_log_is_cut(client):
    source = f"#warning {'é' * 101}\n" * 1000
    log = client.call("module", source=source + KERNEL, kernels=["k"])["log"]
    assert 60_000 < len(log.encode()) < 66_000
    assert log.endswith("left out]\n")
