"""Removes from Redis the keys of every store whose name starts with PODSCALE_STORE.

Ray's own cleanup takes one exact name, and its image has no Redis client, so this speaks the protocol itself.
The user's image runs it, so it must work from Python 3.8 on.
"""

import os
import socket
import ssl
import sys
from typing import Any


def connect(address: str) -> socket.socket:
    host, _, port = address.rpartition("://")[2].rpartition(":")
    connection = socket.create_connection((host.strip("[]"), int(port)), timeout=10)
    if not address.startswith("rediss://"):
        return connection
    # These are the variables with which Ray itself connects.
    context = ssl.create_default_context(
        cafile=os.environ.get("RAY_REDIS_CA_CERT"), capath=os.environ.get("RAY_REDIS_CA_PATH")
    )
    if "RAY_REDIS_CLIENT_CERT" in os.environ:
        context.load_cert_chain(os.environ["RAY_REDIS_CLIENT_CERT"], os.environ.get("RAY_REDIS_CLIENT_KEY"))
    return context.wrap_socket(connection, server_hostname=os.environ.get("RAY_REDIS_SERVER_NAME", host))


class Redis:
    def __init__(self, address: str) -> None:
        self.connection = connect(address)
        self.replies = self.connection.makefile("rb")

    def call(self, *words: bytes) -> Any:
        self.connection.sendall(b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in words))
        return self.read()

    def read(self) -> Any:
        line = self.replies.readline()
        kind, text = line[:1], line[1:-2]
        if kind == b"*":
            return [self.read() for _ in range(int(text))]
        if kind == b"$":
            return self.replies.read(int(text) + 2)[:-2]
        if kind not in (b"+", b":"):
            raise ConnectionError("Redis answered " + repr(text.decode()))
        return text


def main() -> None:
    redis = Redis(os.environ["PODSCALE_REDIS_ADDRESS"])
    username = os.environ.get("PODSCALE_REDIS_USERNAME") or os.environ.get("REDIS_USERNAME")
    password = os.environ.get("PODSCALE_REDIS_PASSWORD") or os.environ.get("REDIS_PASSWORD")
    if password:
        redis.call(b"AUTH", *[word.encode() for word in (username, password) if word])
    # Ray puts "RAY" before a store's name since version 2.38.
    for prefix in ("RAY" + os.environ["PODSCALE_STORE"], os.environ["PODSCALE_STORE"]):
        cursor = None
        while cursor != b"0":
            cursor, keys = redis.call(b"SCAN", cursor or b"0", b"MATCH", prefix.encode() + b"*", b"COUNT", b"1000")
            for key in keys:
                redis.call(b"DEL", key)


try:
    main()
except OSError as error:
    sys.exit(str(error))
