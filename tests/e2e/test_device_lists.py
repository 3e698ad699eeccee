"""Lists of devices, and one GPU split into several."""

import subprocess

import numpy as np
import pytest

from harness import BIN
from toolbox import Toolbox
from wire import ref

PARTS = range(4)
BLOCKS = 4096
WHERE = """
__global__ void where(unsigned *out) {
    unsigned id;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(id));
    __nanosleep(20000);
    out[blockIdx.x] = id;
}
"""


@pytest.mark.cpu
@pytest.mark.parametrize(
    ("names", "words"),
    [
        ("cuda:0/0", '"cuda:0/0"; a GPU has 1 to 16 parts'),
        ("cuda:0/17", '"cuda:0/17"; a GPU has 1 to 16 parts'),
        ("cuda:0/", '"cuda:0/"; it takes auto, or a list'),
        ("cuda:0/2/2", '"cuda:0/2/2"; it takes auto, or a list'),
        ("cpu/2", '"cpu/2"; it takes auto, or a list'),
        ("cuda:0,cuda:0/2", "cuda:0 twice; cuda:N/PARTS stands for all the parts"),
        ("cuda:0/16,cpu", "more than 16, counting each part"),
        ("cpu,cuda:99/2", "cannot open cuda:99/2: "),
    ],
)
def test_a_bad_list_is_refused(tmp_path, names, words):
    command = [BIN / "grd", "--socket", tmp_path / "grd.sock", "--devices", names]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1 and words in result.stderr


def multiprocessors_used(client, module):
    arrays = [client.zeros(BLOCKS, "uint32") for _ in PARTS]
    for part in PARTS:
        client.launch(module, "where", BLOCKS, 1024, ref(arrays[part]), device=part)
    return [set(client.read(array).tolist()) for array in arrays]


@pytest.mark.gpu
def test_each_part_has_its_own_multiprocessors_and_data_moves_between_them(start_daemon):
    client = start_daemon(devices="cuda:0/4", device_memory="64M").connect(resumes=True)
    devices = client.hello["devices"]
    assert [device["memory_total"] for device in devices] == [64 << 20] * len(PARTS)
    assert len({device["uuid"] for device in devices}) == 1
    links = client.call("status")["links"]
    assert all(link["direct"] and link["bandwidth"] > 0 for link in links)

    tools, where = Toolbox(client), client.module(WHERE, "where")
    values = np.arange(1 << 20, dtype="uint32")
    source, target = client.upload(values), client.zeros(values.size, "uint32")
    expected = np.zeros_like(values)
    for peer_copies in (True, False):
        used = multiprocessors_used(client, where)
        assert [len(ids) for ids in used] == [device["multiprocessors"] for device in devices]
        assert len(set().union(*used)) == sum(map(len, used))

        client.call("set", key="peer_copies", value=peer_copies)
        arguments = ref(source), ref(source), ref(target), values.size
        for part in PARTS:
            client.launch(tools.module, "mix", values.size // 256, 256, *arguments, device=part)
            expected = expected * 3 + values * 6 + 1
        assert np.array_equal(client.read(target), expected)
        if peer_copies:
            client.call("restart")
    assert client.call("status")["restarts"] == 1


@pytest.mark.gpu
def test_a_fault_in_one_part_is_never_blamed_on_another(start_daemon):
    daemon = start_daemon(devices="cuda:0/4")
    bystander, vandal = (Toolbox(daemon.connect(resumes=True)) for _ in range(2))
    kept = [bystander.ints() for _ in PARTS]
    for part in PARTS:
        bystander.client.wait(bystander.nap(0, kept[part], device=part))
    vandal.client.wait(vandal.crash(bad=False))

    def crash():
        arguments = ref(vandal.ints(2)), True
        request = vandal.client.launch(vandal.crashes, "stray", 1, 1, *arguments, device=2)
        return vandal.client.reply(request)["error"]["code"]

    # The other parts are idle.
    assert crash() == "fault"
    [fault] = vandal.client.call("status")["recent_faults"]
    assert (fault["kernel"], fault["device"]) == ("stray", 2)

    bystander.client.call("subscribe", topics=["task"])
    running = bystander.nap(1000, bystander.ints(), device=0)
    while not bystander.client.events_of("task", id=running, state="running"):
        bystander.client.receive()
    assert crash() in ("fault", "interrupted")
    outcome = bystander.client.reply(running)
    assert "ok" in outcome or outcome["error"]["code"] == "interrupted"

    for part in PARTS:
        bystander.nap(0, kept[part], device=(part + 1) % len(PARTS))
    assert [bystander.client.read(array).tolist() for array in kept] == [[2]] * len(PARTS)
