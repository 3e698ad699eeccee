"""Shell completion: what grctl offers, and what each real shell makes of it."""

import os
import shutil
import subprocess

import pytest

from grctl_support import AWKWARD_NAME, PLAIN_NAME, Terminal, grctl
from harness import BIN, ROOT
from programs import run

pytestmark = pytest.mark.cpu

SCRIPTS = ROOT / "clients/grctl/completions"
SHELLS = {
    "bash": (["bash", "--norc", "-i"], f"source '{SCRIPTS}/grctl.bash'"),
    "zsh": (
        ["zsh", "-f", "-i"],
        f"bindkey -e; fpath+='{SCRIPTS}'; autoload compinit; compinit -uD",
    ),
    "fish": (["fish", "--no-config", "-i"], f"source '{SCRIPTS}/grctl.fish'"),
}


def offers(line, daemon=None):
    output = grctl(daemon, "--complete", *line.split(" ")).stdout
    return dict(row.split("\t") for row in output.splitlines())


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("t", "top tasks trace"),
        ("-j -a /some/socket dr", "drain"),
        ("top --", "--address --json --count --interval --help --version"),
        ("top -i ", ""),
        ("get dev", "devices device_memory"),
        ("set dev", ""),
        ("set fairness ", "fair fifo"),
        ("set timers=o", "timers=on timers=off"),
        ("set timers on ", ""),
        ("limit someone ", "memory weight priority reset"),
        ("limit someone weight 2 priority ", "low normal high"),
        ("limit someone priority=h", "priority=high"),
        ("kick ", ""),
        ("nonsense ", ""),
    ],
)
def test_offers_that_need_no_daemon(line, expected):
    assert list(offers(line)) == expected.split()


def test_a_file_is_left_to_the_shell():
    assert run("grctl", "--complete", "set", "bandwidth_matrix", "", status=1).stdout == ""


def test_offers_from_the_daemon(daemon):
    client = daemon.connect(name=AWKWARD_NAME)
    for name in (AWKWARD_NAME, "about"):
        client.call("publish", array=client.zeros(1), name=name)
    assert offers("kick ", daemon)[str(client.hello["client"])] == PLAIN_NAME
    assert str(client.hello["client"]) in offers(f"-a {daemon.socket} cancel --client ")
    assert list(offers("unpublish a", daemon)) == ["about"]
    assert client.call("status")["users"][0]["name"] in offers("limit ", daemon)


@pytest.mark.parametrize("shell", SHELLS)
def test_a_shell_completes_a_line(daemon, tmp_path, shell):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    name = "x$(touch ran) `touch ran`;'a:b=c\\d"
    client = daemon.connect()
    client.call("publish", array=client.zeros(1), name=name)
    (tmp_path / "links.csv").touch()
    cases = {
        "set plac\tround\t": ["set", "placement", "round-robin"],
        "set fairness=fi\t": ["set", "fairness=fifo"],
        "top --int\t": ["top", "--interval"],
        "set bandwidth_matrix lin\t": ["set", "bandwidth_matrix", "links.csv"],
        "unpublish x\t": ["unpublish", name],
    }
    command, set_up = SHELLS[shell]
    variables = {"HOME": str(tmp_path), "PATH": f"{BIN}:{os.environ['PATH']}"}
    with Terminal(*command, environment=daemon.environment() | variables, cwd=tmp_path) as terminal:
        terminal.type(f"{set_up}; printf '%s%s\\n' rea dy\n")
        terminal.expect("ready.*[#$%>] ")
        for keys, words in cases.items():
            # Ctrl-A goes to the start of the line.
            terminal.type(f"grctl {keys}\x01printf '<%s>' \n")
            printed = terminal.expect("<grctl><([^\r\n\x1b]*)>.*[#$%>] ")
            assert printed.split("><") == words
    assert not (tmp_path / "ran").exists()


@pytest.mark.skipif(not (BIN.parent / "CMakeCache.txt").exists(), reason="needs a build folder")
def test_the_scripts_are_installed_where_the_shells_look(tmp_path):
    command = ["cmake", "--install", BIN.parent, "--prefix", tmp_path, "--component", "service"]
    subprocess.run(command, check=True, capture_output=True, timeout=100)
    for script, path in {
        "grctl.bash": "bash-completion/completions/grctl.bash",
        "_grctl": "zsh/site-functions/_grctl",
        "grctl.fish": "fish/vendor_completions.d/grctl.fish",
    }.items():
        assert (tmp_path / "share" / path).read_text() == (SCRIPTS / script).read_text()
