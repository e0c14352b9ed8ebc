"""Counts the primes below four million, on as many workers as the cluster gives it."""

import math
import socket
import time
from collections import Counter

import ray

LIMIT = 4_000_000
PARTS = 16


def count_primes(start: int, stop: int) -> tuple[int, str]:
    sieve = bytearray([1]) * stop
    sieve[:2] = b"\0\0"
    for n in range(2, math.isqrt(stop) + 1):
        sieve[n * n :: n] = bytes(len(range(n * n, stop, n)))
    time.sleep(3)  # stands in for real work, so that the job lasts until every worker has joined
    return sum(sieve[start:]), socket.gethostname()


ray.init()
task = ray.remote(count_primes)
step = LIMIT // PARTS
results = ray.get([task.remote(start, start + step) for start in range(0, LIMIT, step)])
for pod, parts in sorted(Counter(pod for _, pod in results).items()):
    print(f"pod {pod} computed {parts} of {PARTS} parts")
print(f"there are {sum(count for count, _ in results)} primes below {LIMIT}")
