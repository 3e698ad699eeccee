"""What earliest-finish learns of kernels, in the real daemon."""

import pytest

from observing import MIB
from test_restart import upgrade
from toolbox import Toolbox
from wire import ref


def devices_of_two_naps(client, tools):
    """Both read one array, which is on the first device and takes 10 ms over a link."""
    array = tools.ints(MIB // 4)
    client.call("fill", array=array, value=1, device=0)
    fields = {"module": tools.module, "kernel": "nap", "grid": 1, "block": 1}
    naps = [client.request("launch", args=[ref(array), None, 100], **fields) for _ in range(2)]
    client.send_batch(naps)
    client.call("sync")
    tasks = client.call("dag", client=client.hello["client"])["tasks"]
    return [task["device"] for task in tasks[-2:]]


@pytest.mark.cpu
def test_kernel_times_steer_placement_and_survive_a_restart(start_daemon, tmp_path):
    matrix = tmp_path / "bandwidth.csv"
    matrix.write_text("From,To,Bandwidth\n-1,0,0.1\n-1,1,0.1\n0,1,0.1\n")
    daemon = start_daemon(devices="cpu,cpu", cpu_threads=1, bandwidth_matrix=matrix)
    client = daemon.connect(resumes=True)
    tools = Toolbox(client)
    # An untimed kernel is not worth the move.
    assert devices_of_two_naps(client, tools) == [0, 0]
    upgrade(daemon)
    assert devices_of_two_naps(client, tools) == [0, 1]
