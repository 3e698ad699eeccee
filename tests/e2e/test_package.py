"""`cmake --install` and the Debian package give a service that works outside the checkout."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from harness import BIN, ROOT
from programs import SAXPY_OUTPUT, run
from test_service import Manager, needs

BUILD = BIN.parent
PAGES = ["man1/grctl.1", "man5/grd.conf.5", "man8/grd.8"]

pytestmark = [
    pytest.mark.cpu,
    pytest.mark.skipif(not (BUILD / "CMakeCache.txt").exists(), reason="needs a build folder"),
]
needs_package = needs("cpack", "dpkg-deb", "dpkg-shlibdeps", "file")


def output_of(*command, umask=-1, **variables):
    """Both streams, so that a warning shows."""
    result = subprocess.run(
        command,
        env={**os.environ, **variables},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=100,
        umask=umask,
    )
    assert result.returncode == 0, result.stdout
    return result.stdout


def install(prefix):
    output_of("cmake", "--install", BUILD, "--prefix", prefix)
    return prefix


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Its name has characters that mean something in a unit."""
    return install(tmp_path_factory.mktemp("prefix") / "a b%t")


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    output_of("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder, umask=0o077)
    [package] = folder.glob("grd_*.deb")
    return package


@pytest.fixture
def root(package, tmp_path_factory):
    """The package, unpacked. Its control files are in DEBIAN."""
    folder = tmp_path_factory.mktemp("package") / "root"
    output_of("dpkg-deb", "--raw-extract", package, folder)
    return folder


def listed_settings():
    """The key, the default and the meaning of each."""
    table = output_of(BIN / "grd", "--settings").splitlines()[2:]
    rows = [line.removesuffix(" |").split(" | ", 4) for line in table]
    return [(row[0].strip("|` "), row[1], row[4]) for row in rows]


def words_of(unit, key, **specifiers):
    """A unit's line as systemd splits and expands it."""
    [line] = re.findall(f"^{key}=(.*)", unit.read_text(), re.M)
    specifiers["%"] = "%"
    return [re.sub("%(.)", lambda m: str(specifiers[m[1]]), word) for word in shlex.split(line)]


def assert_serves_and_reloads(units, configuration, folder, move=str, **specifiers):
    """Runs the lines of a pair of units. `move` says where their paths are in this test."""

    def words(key, unit="grd.service"):
        return [move(word) for word in words_of(units / unit, key, **specifiers)]

    variables = dict(word.split("=") for word in words("Environment"))
    [address] = words("ListenStream", "grd.socket")
    assert variables["GRD_ADDRESS"] == address
    start = [word.replace("${GRD_ADDRESS}", address) for word in words("ExecStart")]
    reload = words("ExecReload")
    with configuration.open("a") as file:
        file.write("devices = cpu\n")

    with Manager(folder, start, address, HOME=folder, **variables) as manager:
        assert run("saxpy", GRD_ADDRESS=address).stdout == SAXPY_OUTPUT
        assert os.readlink(f"/proc/{manager.process.pid}/exe") == start[0]
        with configuration.open("a") as file:
            file.write("max_streams = 7\n")
        run(*reload, **variables)
        with configuration.open("a") as file:
            file.write("max_streams = many\n")
        assert "max_streams" in run(*reload, status=1, **variables).stderr
        assert run(reload[0], "get", "max_streams", **variables).stdout == "7\n"
        manager.stop()


@needs("systemd-analyze", "man")
@pytest.mark.parametrize(("scope", "place"), [("system", "lib"), ("user", "share")])
def test_the_units_are_valid(prefix, tmp_path, scope, place):
    units = sorted((prefix / place / "systemd" / scope).iterdir())
    assert {unit.name for unit in units} >= {"grd.service", "grd.socket"}
    variables = {"MANPATH": f"{prefix}/share/man:", "XDG_RUNTIME_DIR": str(tmp_path)}
    complaints = output_of("systemd-analyze", f"--{scope}", "verify", *units, **variables)
    # It also looks at the host's units that these depend on.
    assert not re.findall(r".*\bgrd[-.].*", complaints)


@needs("systemd-analyze")
def test_the_systems_service_is_hardened_within_what_grd_needs(prefix):
    unit = prefix / "lib/systemd/system/grd.service"
    command = ["systemd-analyze", "security", "--offline=true", "--threshold=20", "--json=short"]
    rows = json.loads(re.search(r"^\[.*", output_of(*command, unit), re.M)[0])
    off = {row["name"] for row in rows if not row["set"]}
    assert off >= {"MemoryDenyWriteExecute=", "PrivateDevices=", "PrivateUsers=", "ProcSubset="}

    def expand(name):
        if not name.startswith("@"):
            return {name}
        members = re.findall(r"^ +([@\w-]+)$", output_of(command[0], "syscall-filter", name), re.M)
        return set().union(*map(expand, members))

    names = " ".join(re.findall("^SystemCallFilter=(.*)", unit.read_text(), re.M)).split()
    allowed = set().union(*map(expand, names))
    sources = "".join(path.read_text() for path in (ROOT / "daemon").rglob("*.c"))
    raw_calls = set(re.findall(r"syscall\(\s*SYS_(\w+)", sources))
    assert "landlock_restrict_self" in raw_calls
    assert allowed >= raw_calls | {"execve", "ioctl", "memfd_create", "prctl", "prlimit64", "vfork"}


@needs("systemd-socket-activate")
def test_a_users_service_works_from_any_prefix(prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("user")
    (folder / "grd").mkdir()
    units = prefix / "share/systemd/user"
    assert_serves_and_reloads(units, folder / "grd/grd.conf", folder, t=folder, E=folder)


def test_the_systems_service_names_the_prefix_and_the_clients_socket(prefix):
    units = prefix / "lib/systemd/system"
    start = words_of(units / "grd.service", "ExecStart")
    assert start[:3] == [f"{prefix}/bin/grd", "--config", f"{prefix}/etc/grd/grd.conf"]
    [address] = words_of(units / "grd.socket", "ListenStream")
    assert f'ADDRESS_SYSTEM_SOCKET "{address}"' in (ROOT / "protocol/address.h").read_text()


def test_the_configuration_shows_every_default(prefix, tmp_path, start_daemon):
    text = (prefix / "etc/grd/grd.conf").read_text()
    shown = re.findall(r"^#(\S+) = ?(.*)", text, re.M)
    assert shown == [(key, default) for key, default, _ in listed_settings()]
    prose = text.replace("\n# ", " ")
    assert [key for key, _, meaning in listed_settings() if meaning not in prose] == []
    (tmp_path / "grd.conf").write_text(re.sub(r"^#(?=\w)", "", text, flags=re.M))
    client = start_daemon("--config", tmp_path / "grd.conf").connect()
    assert client.call("get", key="max_message")["value"] == 16 << 20


def test_installing_again_keeps_the_configuration(tmp_path):
    configuration = install(tmp_path) / "etc/grd/grd.conf"
    configuration.write_text("log = debug\n")
    install(tmp_path)
    assert configuration.read_text() == "log = debug\n"


@needs("man")
@pytest.mark.parametrize("page", PAGES)
def test_the_manual_pages_say_what_the_programs_do(prefix, page):
    command = ["man", "--warnings=w", "--local-file", prefix / "share/man" / page]
    variables = {**os.environ, "LC_ALL": "C", "MANWIDTH": "2000"}
    result = subprocess.run(command, env=variables, capture_output=True, text=True, check=True)
    assert result.stderr == ""
    name = Path(page).stem
    if name == "grd.conf":
        entries = [f"{key} = {default} {meaning}" for key, default, meaning in listed_settings()]
    else:
        entries = re.findall(r"^  (\S.*)", output_of(BIN / name, "--help"), re.M)
    assert len(entries) > 5
    text = " ".join(result.stdout.split())
    assert [entry for entry in entries if " ".join(entry.split()) not in text] == []


@needs_package
def test_the_package_describes_itself(root):
    [line] = re.findall("^Depends: (.*)", (root / "DEBIAN/control").read_text(), re.M)
    names = {dependency.split()[0] for dependency in line.split(", ")}
    assert names >= {"g++", "libc6", "libcjson1", "libinih1", "libsystemd0", "systemd"}
    has_plugin = "GRD_WEBSOCKETS_PLUGIN-NOTFOUND" not in (BUILD / "CMakeCache.txt").read_text()
    assert ("libwebsockets-evlib-uv" in names) == has_plugin

    configurations = [f"/{path.relative_to(root)}" for path in root.glob("etc/*/*")]
    assert (root / "DEBIAN/conffiles").read_text().split() == configurations
    assert configurations == ["/etc/grd/grd.conf"]
    assert all((root / f"usr/share/man/{page}.gz").exists() for page in PAGES)
    modes = {path.stat().st_mode & 0o7777 for path in root.rglob("*")}
    assert modes == {0o644, 0o755}


@needs_package
@needs("systemd-socket-activate")
def test_the_unpacked_package_runs_a_kernel(root):
    (root / "run/grd").mkdir(parents=True)
    units = root / "usr/lib/systemd/system"

    def move(word):
        return re.sub("^(\\w+=)?/", lambda match: f"{match[0][:-1]}{root}/", word)

    assert_serves_and_reloads(units, root / "etc/grd/grd.conf", root, move, C="/var/cache")
    assert list((root / "var/cache/grd").iterdir())


@needs_package
@needs("systemd-sysusers", "deb-systemd-helper")
@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_the_scripts_make_the_user_and_respect_a_disabled_socket(root):
    def script(name, *arguments):
        variables = {"DPKG_ROOT": str(root), "DPKG_MAINTSCRIPT_PACKAGE": "grd"}
        output_of(root / "DEBIAN" / name, *arguments, **variables)

    link = root / "etc/systemd/system/sockets.target.wants/grd.socket"
    script("postinst", "configure", "")
    assert re.search("^grd:.*:/var/lib/grd:.*nologin$", (root / "etc/passwd").read_text(), re.M)
    assert re.search("^video:.*:grd$", (root / "etc/group").read_text(), re.M)
    link.unlink()
    script("postinst", "configure", "0.0.1")
    assert not link.is_symlink()

    (root / "var/lib/grd").mkdir()
    script("prerm", "remove")
    script("postrm", "remove")
    assert (root / "var/lib/grd").exists()
    script("postrm", "purge")
    assert not (root / "var/lib/grd").exists()
    script("postinst", "configure", "")
    assert link.is_symlink()
