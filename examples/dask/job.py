"""Adds up squares on a Dask cluster. Pass the scheduler's address as an argument, or run it in the scheduler's pod."""

import sys
import time

from distributed import Client


def square(n: int) -> int:
    time.sleep(1)  # stands in for real work
    return n * n


with Client(sys.argv[1] if len(sys.argv) > 1 else "127.0.0.1:8786") as client:
    print("the sum of the squares below 30 is", sum(client.gather(client.map(square, range(30)))))
