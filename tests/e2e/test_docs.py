"""The manual says what the product does."""

import re
import subprocess
import sys

from harness import BIN, ROOT


def output_of(*command):
    return subprocess.check_output(command, text=True, timeout=60)


def test_every_setting_is_listed():
    assert output_of(BIN / "grd", "--settings") in (ROOT / "docs/settings.md").read_text()


def test_the_reference_is_current():
    made = output_of(sys.executable, ROOT / "tools/reference.py")
    assert made == (ROOT / "docs/reference.md").read_text()


def test_the_protocols_example_runs(daemon):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/protocol.md").read_text(), re.S)[1]
    printed = output_of(sys.executable, "-c", example.replace("/tmp/grd.sock", str(daemon.socket)))
    assert example.endswith(f"# {printed}")


def test_the_example_configuration_is_read(start_daemon, tmp_path):
    example = re.search(r"```ini\n(.*?)```", (ROOT / "docs/settings.md").read_text(), re.S)[1]
    (tmp_path / "grd.conf").write_text(example)
    client = start_daemon("--config", tmp_path / "grd.conf").connect()
    assert client.call("get", key="socket_mode")["value"] == "0660"
    assert client.call("get", key="device_memory")["value"] == 40 << 30
