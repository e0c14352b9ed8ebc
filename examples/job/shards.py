"""The part of the example job that runs on the workers."""

import socket
import time


def score(shard: int) -> int:
    time.sleep(2)
    print(f"shard {shard} was scored on {socket.gethostname()}")
    return shard * 7 % 10
