"""One process makes frames on the device, and two others check each one where it lies.

A version is no snapshot, so the producer must not overwrite a frame that is still being read. Each
consumer therefore publishes an array of its own, and signals it when it has finished a round.
"""

import multiprocessing
import os
import sys

import numpy as np

import grd

SOURCE = """
__device__ int pixel(int i, int round) { return i * 7 + round; }

__global__ void produce(int *frame, int round)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    frame[i] = pixel(i, round);
}

__global__ void count_right(const int *frame, int round, int *count)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (frame[i] == pixel(i, round)) {
        atomicAdd(count, 1);
    }
}
"""
GRID, BLOCK = 64, 256
ROUNDS = 20
CONSUMERS = ("first", "second")
TIMEOUT_S = 60


def consume(prefix: str, name: str) -> None:
    with grd.connect(name=f"{name} consumer") as gpu:
        count_right = gpu.kernel(SOURCE, "count_right")
        frame = gpu.open(f"{prefix}/frame")
        count = gpu.zeros(1, np.int32)
        count.publish(f"{prefix}/{name}")
        for round in range(1, ROUNDS + 1):
            version = frame.wait(after=round - 1)
            count.fill(0)
            count_right[GRID, BLOCK](frame, round, count)
            if version != round or count[0] != frame.size:
                sys.exit(f"the {name} consumer saw a wrong frame in round {round}")
            count.signal()


def main() -> None:
    # All of a daemon's clients share one set of names.
    prefix = f"example-{os.getpid()}"
    with grd.connect(name="producer") as gpu:
        produce = gpu.kernel(SOURCE, "produce")
        frame = gpu.zeros(GRID * BLOCK, np.int32)
        frame.publish(f"{prefix}/frame")

        context = multiprocessing.get_context("spawn")
        consumers = [
            context.Process(target=consume, args=(prefix, name), daemon=True) for name in CONSUMERS
        ]
        for consumer in consumers:
            consumer.start()
        receipts = [gpu.open(f"{prefix}/{name}", timeout=TIMEOUT_S) for name in CONSUMERS]

        for round in range(1, ROUNDS + 1):
            produce[GRID, BLOCK](frame, round)
            frame.signal()
            for receipt in receipts:
                receipt.wait(after=round - 1)  # fails if that consumer has left

    print(f"the producer made {ROUNDS} frames")
    for name, consumer in zip(CONSUMERS, consumers, strict=True):
        consumer.join()
        if consumer.exitcode:
            sys.exit(f"the {name} consumer failed")
        print(f"the {name} consumer checked {ROUNDS} frames")


if __name__ == "__main__":
    try:
        main()
    except grd.Error as error:
        sys.exit(f"producer_consumers: {error}")
