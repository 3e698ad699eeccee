"""Lending an array's own memory to NumPy on the CPU device, and to PyTorch and CuPy on a GPU."""

import asyncio
import gc
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import grd
from grd._dlpack import _tensor_in
from harness import ROOT
from toolbox import SOURCE


@pytest.fixture
def gpu(daemon):
    with grd.connect(str(daemon.socket)) as connection:
        yield connection


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


def run_python(daemon, program):
    environment = {**daemon.environment(), "PYTHONPATH": ":".join(sys.path)}
    command = [sys.executable, "-c", program]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=100)


@pytest.mark.cpu
@pytest.mark.parametrize("take", [np.asarray, np.from_dlpack])
@pytest.mark.parametrize("order", ["C", "F"])
def test_numpy_works_in_the_arrays_own_memory(gpu, take, order):
    values = np.arange(12, dtype="i4").reshape((3, 4), order=order)
    x = gpu.asarray(values, exportable=True)
    part = (slice(1, 3), slice(None))[:: 1 if order == "C" else -1]
    with x[part].borrow("inout") as loan:
        assert np.array_equal(take(loan), values[part])
        take(loan)[1, 1] = values[part][1, 1] = -1
    assert np.array_equal(x.numpy(), values)


@pytest.mark.cpu
def test_a_loan_takes_its_place_among_launches(gpu):
    nap, x = gpu.kernel(SOURCE, "nap"), gpu.zeros(1, "i4", exportable=True)
    for _ in range(2):
        nap[1, 1](None, x, 30)
        with x.borrow() as loan:
            np.asarray(loan)[0] *= 10
    assert x[0] == 110


@pytest.mark.cpu
def test_structs_keep_their_fields(gpu):
    values = np.array([(1, 2.5)], np.dtype([("id", "u1"), ("mass", "f8")], align=True))
    with gpu.asarray(values, exportable=True).borrow("in") as loan:
        assert np.asarray(loan).dtype == values.dtype and np.asarray(loan)["mass"] == 2.5


@pytest.mark.cpu
@pytest.mark.parametrize("version", [None, (1, 0)])
def test_bfloat16_is_exported_as_such(gpu, version):
    with gpu.zeros(1, grd.bfloat16, exportable=True).borrow() as loan:
        capsule = loan.__dlpack__(max_version=version)
        tensor = _tensor_in(capsule)
        assert (tensor.type_code, tensor.device_type, tensor.ndim) == (4, 1, 1)


@pytest.mark.cpu
def test_an_in_loan_is_read_only(gpu):
    with gpu.zeros(1, "f4", exportable=True).borrow("in") as loan:
        assert not np.asarray(loan).flags.writeable and not np.from_dlpack(loan).flags.writeable


@pytest.mark.cpu
def test_an_export_keeps_the_mapping_and_no_longer(gpu):
    def count_mappings():
        gc.collect()
        return Path("/proc/self/maps").read_text().count("grd-slab")

    before = count_mappings()
    with gpu.asarray(np.int32([7]), exportable=True).borrow() as loan:
        kept = np.from_dlpack(loan)
        loan.__dlpack__()  # one that nobody takes
    with pytest.raises(BufferError, match="has ended"):
        np.from_dlpack(loan)
    del loan
    assert count_mappings() == before + 1 and kept[0] == 7
    del kept
    assert count_mappings() == before


@pytest.mark.cpu
def test_an_exception_ends_the_loan(gpu):
    x = gpu.zeros(1, "i4", exportable=True)
    with pytest.raises(KeyError), x.borrow() as loan:
        np.asarray(loan)[0] = 3
        raise KeyError
    assert x[0] == 3


@pytest.mark.cpu
def test_an_exception_spoils_an_out_loan(gpu):
    x = gpu.zeros(2, "i4", exportable=True)
    with pytest.raises(KeyError), x.borrow("out") as loan:
        np.asarray(loan)[0] = 3
        raise KeyError
    with pytest.raises(grd.errors.DependencyError, match="loan was cut short"):
        x.numpy()


@pytest.mark.cpu
def test_asyncio(daemon):
    async def main():
        async with grd.aio.connect(str(daemon.socket)) as gpu:
            x = gpu.zeros(2, "i4", exportable=True)
            async with x.borrow("out") as loan:
                np.asarray(loan)[:] = 4
            return (await x.numpy()).tolist()

    assert asyncio.run(main()) == [4, 4]


def test_misuse_is_an_error_and_no_deadlock(gpu):
    with pytest.raises(ValueError, match="exportable=True"):
        gpu.zeros(1, "f4").borrow()
    x = gpu.zeros(4, "f4", exportable=True)
    with x[:2].borrow() as loan:
        assert x[3] == 0
        with pytest.raises(RuntimeError, match="borrow"):
            x.numpy()
        with pytest.raises(BufferError, match="without a copy"):
            loan.__dlpack__(copy=True)


def test_a_borrower_that_is_killed_spoils_the_array(daemon, gpu):
    x = gpu.zeros(4, "f4", exportable=True)
    x.publish("doomed", writable=True)
    program = "import grd, os\nwith grd.connect().open('doomed').borrow(): os.kill(os.getpid(), 9)"
    assert run_python(daemon, program).returncode == -9
    with pytest.raises(grd.errors.DependencyError, match="loan was cut short"):
        x.numpy()
    x.fill(1)
    assert x.numpy().tolist() == [1] * 4


@pytest.mark.gpu
def test_pytorch_and_cupy_see_one_memory(gpu, torch, cupy):
    nap, x = gpu.kernel(SOURCE, "nap"), gpu.zeros(1 << 20, "i4", exportable=True)
    nap[1, 1](None, x, 50)
    with x.borrow("inout") as loan:
        tensors = [torch.from_dlpack(loan), torch.as_tensor(loan, device="cuda")]
        arrays = [cupy.from_dlpack(loan), cupy.asarray(loan)]
        addresses = {t.data_ptr() for t in tensors} | {a.data.ptr for a in arrays}
        assert addresses == {loan.__cuda_array_interface__["data"][0]}
        for view in tensors + arrays:
            view += 10
        with pytest.raises(TypeError, match="GPU memory"):
            np.asarray(loan)
    nap[1, 1](None, x, 0)
    assert x[0] == 42 and (x[1:].numpy() == 40).all()


@pytest.mark.gpu
def test_a_loan_ends_only_after_the_borrowers_kernels(gpu, cupy):
    slow = cupy.RawModule(code=SOURCE, name_expressions=["nap"]).get_function("nap")
    x = gpu.zeros(1, "i4", exportable=True)
    with x.borrow() as loan, cupy.cuda.Stream(non_blocking=True):
        slow((1,), (1,), (np.uint64(0), cupy.asarray(loan), np.int32(200)))
    assert x[0] == 1


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "i8", "f2", "f4", "f8", "c8", "c16"])
def test_types_and_layouts_reach_both_libraries(gpu, torch, cupy, dtype):
    values = np.asfortranarray((np.arange(12).reshape(3, 4) % 5).astype(dtype))
    with gpu.asarray(values, exportable=True)[:, 1:].borrow("in") as loan:
        seen = [torch.from_dlpack(loan).cpu().numpy(), cupy.from_dlpack(loan).get()]
        for host in (*seen, cupy.asarray(loan).get()):
            assert host.dtype == values.dtype and np.array_equal(host, values[:, 1:])


@pytest.mark.parametrize(
    "place", [pytest.param(x, marks=getattr(pytest.mark, x)) for x in ("cpu", "gpu")]
)
def test_pytorch_takes_bfloat16(gpu, torch, place):
    x = gpu.zeros(2, grd.bfloat16, exportable=True)
    x.fill(1.5)
    with x.borrow() as loan:
        tensor = torch.from_dlpack(loan)
        assert tensor.is_cuda == (place == "gpu")
        assert tensor.dtype == torch.bfloat16 and tensor.tolist() == [1.5, 1.5]


@pytest.mark.gpu
@pytest.mark.parametrize("access", ["in", "inout"])
def test_a_borrowers_fault_is_its_own(daemon, gpu, cupy, access):
    """It writes to a read-only loan, or far outside a writable one."""
    x = gpu.asarray(np.int32([5]), exportable=True)
    x.publish(f"faulty {access}", writable=True)
    result = run_python(
        daemon,
        f"""
import cupy, grd, numpy
poke = cupy.RawKernel('extern "C" __global__ void k(int *x, long i) {{ x[i] = 6; }}', "k")
with grd.connect() as gpu, gpu.open("faulty {access}").borrow("{access}") as loan:
    poke((1,), (1,), (cupy.asarray(loan), numpy.int64({0 if access == "in" else 1 << 40})))
""",
    )
    assert result.returncode and "cuCtxSynchronize" in result.stderr, result.stderr
    if access == "inout":
        with pytest.raises(grd.errors.DependencyError, match="loan was cut short"):
            x.numpy()
        x.fill(5)
    assert x[0] == 5


@pytest.mark.gpu
def test_the_manuals_example_runs(daemon, torch):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/borrowing.md").read_text(), re.S)[1]
    result = run_python(daemon, example)
    assert result.returncode == 0 and example.endswith(f"# {result.stdout}"), result.stderr
