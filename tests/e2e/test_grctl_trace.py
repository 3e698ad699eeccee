"""`grctl trace`, and the file that it writes."""

import contextlib
import json
import signal

import pytest

from grctl_support import AWKWARD_NAME, PLAIN_NAME, StandIn, grctl, has_controls, started
from harness import wait_until
from toolbox import Toolbox

pytestmark = pytest.mark.cpu


@contextlib.contextmanager
def tracing(daemon, folder):
    with started(daemon, "trace", cwd=folder) as trace:
        assert trace.stderr.readline() == "grctl: recording until Ctrl-C\n"
        yield trace


def read(folder):
    text = (folder / "grd-trace.json").read_text()
    assert not has_controls(text)
    return json.loads(text)


def events_of(trace, phase):
    return [event for event in trace["traceEvents"] if event["ph"] == phase]


def test_each_task_is_a_slice_on_its_streams_track(start_daemon, tmp_path):
    daemon = start_daemon(devices="cpu,cpu")
    with tracing(daemon, tmp_path) as process:
        client = daemon.connect(name=AWKWARD_NAME)
        tools = Toolbox(client)
        client.call("subscribe", topics=["task"])
        requests = [tools.nap(2, device=index % 2, tag=AWKWARD_NAME) for index in range(6)]
        tasks = {task["task"]: task for task in map(tools.finished, requests)}
        process.send_signal(signal.SIGINT)
        output, remarks = process.communicate(timeout=30)
    assert (process.returncode, remarks) == (0, "")
    assert output.startswith("Wrote 6 tasks to grd-trace.json.")

    trace = read(tmp_path)
    labels = {
        (event["pid"], event["tid"]): event["args"]["name"] for event in events_of(trace, "M")
    }
    slices = events_of(trace, "X")
    assert sorted(event["args"]["task"] for event in slices) == sorted(tasks)
    for event in slices:
        task = tasks[event["args"]["task"]]
        assert labels[event["pid"], event["pid"]].startswith(f"device {task['device']} (")
        assert labels[event["pid"], event["tid"]] == f"stream {task['stream']}"
        assert (event["ts"], event["ts"] + event["dur"]) == (task["start_us"], task["end_us"])
        assert event["name"] == "nap"
        assert event["args"]["tag"] == event["args"]["client_name"] == PLAIN_NAME


def test_it_marks_a_fault_goes_on_after_the_restart_and_is_whole_if_grd_stops(
    start_daemon, tmp_path
):
    daemon = start_daemon(log="debug")
    client = daemon.connect(resumes=True)
    tools = Toolbox(client)
    with tracing(daemon, tmp_path) as process:
        client.reply(tools.crash())
        # Events for a client that has yet to resume would end with the daemon.
        wait_until(lambda: client.call("status") and daemon.log().count("has resumed") == 2)
        client.wait(tools.nap(1))
        daemon.process.terminate()
        assert process.wait(30) == 3
    trace = read(tmp_path)
    [mark] = events_of(trace, "i")
    assert (mark["name"], mark["args"]["kernel"]) == ("fault", "stray")
    assert events_of(trace, "X")[-1]["name"] == "nap"


def test_what_is_missing_is_told_and_slices_never_overlap(tmp_path):
    def ended(**fields):
        return {"event": "task", "state": "done", "name": "k", "device": 0, "stream": 0, **fields}

    events = [
        ended(start_us=10, end_us=20),
        ended(start_us=19, end_us=30),
        {"event": "dropped", "count": 7},
        ended(),
    ]
    answers = iter([[{}], [*events, {}]])
    with StandIn(tmp_path, status=lambda: [{}], subscribe=lambda: next(answers)) as daemon:
        result = grctl(daemon, "trace", "10ms", "--json", cwd=tmp_path)
    assert "grd dropped 7 events" in result.stderr and "lacks 1 task " in result.stderr
    counts = {"tasks": 2, "untimed_tasks": 1, "dropped_events": 7}
    assert json.loads(result.stdout) == {**counts, "file": "grd-trace.json"}

    trace = read(tmp_path)
    assert trace["otherData"] == counts
    assert [(event["ts"], event["dur"]) for event in events_of(trace, "X")] == [(10, 10), (20, 10)]
    assert [event["args"] for event in events_of(trace, "i")] == [{"count": 7}]


def test_a_dash_is_the_standard_output(daemon, tmp_path):
    trace = json.loads(grctl(daemon, "trace", "0.01", "-o", "-", cwd=tmp_path).stdout)
    assert events_of(trace, "M")[0]["name"] == "process_name"
    assert not list(tmp_path.iterdir())
