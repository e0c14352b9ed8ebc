"""A go-plugin host: it starts the plugin, and starts it again if it dies."""

from __future__ import annotations

import contextlib
import select
import shutil
import tempfile
import threading
import time
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import grpc

from podscale._child import Child, log, log_level
from podscale._errors import Error, InvalidError, UnavailableError, UnsupportedError, error_of
from podscale._wire import SERVICE, messages, responses

PROTOCOL = "1"
START_SECONDS = 30
QUICK_SECONDS = 90
BULK_SECONDS = 30 * 60
MAX_ATTEMPTS = 5  # a call may itself be what kills the plugin
SHORTEST_LIFE = 0.25
CHANNEL_OPTIONS = [("grpc.default_authority", "localhost"), ("grpc.max_receive_message_length", 256 << 20), ("grpc.enable_http_proxy", 0)]


class BrokenError(UnavailableError):
    """A call got no answer, because the plugin went away."""


def raise_failure(response: Any) -> None:
    """For the calls that return what they did beside their failure."""
    if response.HasField("failure"):
        raise error_of(response.failure.kinds, response.failure.message)


def translate(error: Any) -> Error:
    if not isinstance(error, grpc.RpcError):  # another thread has closed the channel
        return BrokenError("the provider plugin stopped")
    trailer = dict(error.trailing_metadata() or ()).get("grpc-status-details-bin", b"")
    for detail in messages.Status.FromString(trailer).details:
        if detail.type_url.endswith(".Failure"):
            failure = messages.Failure.FromString(detail.value)
            return error_of(failure.kinds, failure.message)
    if error.code() == grpc.StatusCode.UNIMPLEMENTED:
        return UnsupportedError(f"the provider plugin is too old for this call: {error.details()}")
    if error.code() in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED, grpc.StatusCode.DEADLINE_EXCEEDED):
        return BrokenError(f"the provider plugin stopped answering: {error.details()}")
    return Error(f"calling the provider plugin: {error.details()}")


class Run:
    """One run of the plugin."""

    def __init__(self, program: Path, config: Any) -> None:
        self.started = time.monotonic()
        with contextlib.ExitStack() as cleanup:
            # The folder is the access control: whoever reaches the socket acts with the plugin's credentials.
            short_enough = len(tempfile.gettempdir()) <= 50  # a socket's path is limited to about 100 bytes
            folder = tempfile.mkdtemp(prefix="podscale-plugin-", dir=None if short_enough else "/tmp")
            cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
            env = {"PODSCALE_PLUGIN": "provider", "PLUGIN_PROTOCOL_VERSIONS": PROTOCOL, "PLUGIN_UNIX_SOCKET_DIR": folder}
            self.child = Child(program, env={**env, "PODSCALE_PLUGIN_LOG_LEVEL": log_level()})
            cleanup.callback(self.child.stop, 3)
            self.channel = cleanup.enter_context(grpc.insecure_channel("unix:" + self._handshake(), options=CHANNEL_OPTIONS))
            threading.Thread(target=self._drain_stdio, name="podscale-stdio", daemon=True).start()
            self.pinned = self.call("Configure", config, START_SECONDS)
            self.stop = cleanup.pop_all().close

    def _handshake(self) -> str:
        waiting = select.poll()
        waiting.register(self.child.stdout, select.POLLIN)
        line = self.child.stdout.readline(4096).decode(errors="replace").strip() if waiting.poll(START_SECONDS * 1000) else ""
        fields, program = line.split("|"), self.child.program
        if len(fields) < 5 or (fields[0], fields[2], fields[4]) != ("1", "unix", "grpc"):
            self.child.stop(1)
            raise UnavailableError(f"{program} did not start as a podscale plugin: {line or self.child.failure()}")
        if fields[1] != PROTOCOL:
            raise InvalidError(f"{program} speaks protocol version {fields[1]}, and this package version {PROTOCOL}; use one release")
        return fields[3]

    def _drain_stdio(self) -> None:
        """go-plugin gives the plugin's os.Stderr a pipe, which blocks once it is full unless this stream is read."""
        with contextlib.suppress(grpc.RpcError, ValueError):
            for chunk in self.channel.unary_stream("/plugin.GRPCStdio/StreamStdio")(b""):
                for line in messages.Stdio.FromString(chunk).data.decode(errors="replace").splitlines():
                    self.child.hear(line)

    def call(self, method: str, request: Any, timeout: float) -> Any:
        body = request.SerializeToString()
        try:
            return responses[method].FromString(self.channel.unary_unary(f"/{SERVICE}/{method}")(body, timeout=timeout))
        except (grpc.RpcError, ValueError) as error:
            raise translate(error) from None


class Host:
    """Safe for concurrent use."""

    def __init__(self, program: Path, config: Any) -> None:
        first = Run(program, config)
        self._program = program
        # It leads to the same place even after `kubectl config use-context`.
        self.pinned = first.pinned
        self._lock = threading.Lock()
        self._run: Run | None = first
        self._closed = False

    def _current(self) -> Run:
        if (run := self._run) and run.child.process.poll() is not None:
            self._discard(run)
        with self._lock:
            if self._closed:
                raise UnavailableError("the provider is closed")
            self._run = self._run or Run(self._program, self.pinned)
            return self._run

    def _discard(self, run: Run) -> None:
        """Makes sure that a plugin is dead before another takes over its requests."""
        with self._lock:
            if self._run is run:
                log.warning("the provider plugin stopped; starting it again")
                self._run = None
                run.stop()
                time.sleep(max(0.0, run.started + SHORTEST_LIFE - time.monotonic()))

    def close(self) -> None:
        with self._lock:
            run, self._run, self._closed = self._run, None, True
            if run:
                run.stop()

    def call(self, method: str, request: Any, timeout: float = QUICK_SECONDS) -> Any:
        """Every unary call is safe to repeat, so one that is cut off is."""
        deadline = time.monotonic() + timeout
        attempts = 0
        while True:
            run, attempts = self._current(), attempts + 1
            try:
                return run.call(method, request, deadline - time.monotonic())
            except BrokenError:
                self._discard(run)
                if attempts == MAX_ATTEMPTS or time.monotonic() >= deadline:
                    raise

    def stream(self, method: str, requests: Iterator[Any]) -> Generator[Any, None, None]:
        """A stream is never repeated. What its requests raise is raised here."""
        raised: list[Exception] = []

        def bodies() -> Iterator[bytes]:
            try:
                yield from (request.SerializeToString() for request in requests)
            except Exception as error:  # gRPC would only log it
                raised.append(error)

        run = self._current()
        try:
            answers = run.channel.stream_stream(f"/{SERVICE}/{method}")(bodies())
            try:
                yield from map(responses[method].FromString, answers)
            finally:
                answers.cancel()
        except (grpc.RpcError, ValueError) as error:
            raised.append(translate(error))
        if raised:
            raise raised[0]
