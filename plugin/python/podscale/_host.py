"""A host for hashicorp/go-plugin, which starts the provider plugin and restarts it if it dies."""

from __future__ import annotations

import contextlib
import logging
import select
import shutil
import tempfile
import threading
import time
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import grpc

from podscale._backlog import backlog
from podscale._child import Child, log_level
from podscale._errors import Error, InvalidError, UnavailableError, UnsupportedError, error_of
from podscale._wire import SERVICE, messages, responses

PROTOCOL = "1"
START_SECONDS = 30
QUICK_SECONDS = 90
BULK_SECONDS = 30 * 60
MAX_ATTEMPTS = 5  # Retries are limited because a call may itself be what crashes the plugin.
MIN_RESTART_SECONDS = 0.25
CHANNEL_OPTIONS = [
    ("grpc.default_authority", "localhost"),
    ("grpc.max_receive_message_length", 256 << 20),
    ("grpc.enable_http_proxy", 0),
]


class BrokenError(UnavailableError):
    """A call got no response, because the plugin's process went away."""


def raise_failure(response: Any) -> None:
    """Raises the failure in a response, if it has one. Calls that can partly succeed report their error this way."""
    if response.HasField("failure"):
        raise error_of(response.failure.kinds, response.failure.message)


def translate(error: Any) -> Error:
    """Converts the error of a gRPC call to one of podscale's."""
    if not isinstance(error, grpc.RpcError):  # gRPC raises ValueError if another thread has closed the channel.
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


def private_socket_folder() -> str:
    """Creates a folder that only this user can enter.

    That is the plugin's only access control: anyone who can reach the socket acts with the plugin's credentials.
    """
    short_enough = len(tempfile.gettempdir()) <= 50  # The path of a Unix socket is limited to about 100 bytes.
    return tempfile.mkdtemp(prefix="podscale-plugin-", dir=None if short_enough else "/tmp")


class PluginProcess:
    """One running, configured instance of the plugin, with its gRPC channel."""

    def __init__(self, program: Path, config: Any) -> None:
        self.started = time.monotonic()
        with contextlib.ExitStack() as cleanup:
            folder = private_socket_folder()
            cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
            env = {
                "PODSCALE_PLUGIN": "provider",
                "PLUGIN_PROTOCOL_VERSIONS": PROTOCOL,
                "PLUGIN_UNIX_SOCKET_DIR": folder,
                "PODSCALE_PLUGIN_LOG_LEVEL": log_level(),
            }
            self.child = Child(program, env=env)
            cleanup.callback(self.child.stop, 3)
            socket_path = self._handshake()
            self.channel = cleanup.enter_context(grpc.insecure_channel("unix:" + socket_path, options=CHANNEL_OPTIONS))
            threading.Thread(target=self._drain_stdio, name="podscale-stdio", daemon=True).start()
            self.pinned = self.call("Configure", config, START_SECONDS)
            self.stop = cleanup.pop_all().close

    def _handshake(self) -> str:
        """Reads go-plugin's handshake line, CORE_VERSION|VERSION|NETWORK|ADDRESS|PROTOCOL, and returns the address."""
        poller = select.poll()
        poller.register(self.child.stdout, select.POLLIN)
        readable = poller.poll(START_SECONDS * 1000)
        line = self.child.stdout.readline(4096).decode(errors="replace").strip() if readable else ""
        fields = line.split("|")
        program = self.child.program
        if len(fields) < 5 or (fields[0], fields[2], fields[4]) != ("1", "unix", "grpc"):
            self.child.stop(1)
            raise UnavailableError(f"{program} did not start as a podscale plugin: {line or self.child.failure()}")
        if fields[1] != PROTOCOL:
            raise InvalidError(
                f"{program} speaks protocol version {fields[1]}, and this package version {PROTOCOL}; use one release"
            )
        return fields[3]

    def _drain_stdio(self) -> None:
        """Relays the plugin's os.Stderr. go-plugin makes that a pipe, which blocks once full unless this reads it."""
        with contextlib.suppress(grpc.RpcError, ValueError):
            for chunk in self.channel.unary_stream("/plugin.GRPCStdio/StreamStdio")(b""):
                for line in messages.Stdio.FromString(chunk).data.decode(errors="replace").splitlines():
                    self.child.relay_line(line)

    def call(self, method: str, request: Any, timeout: float) -> Any:
        body = request.SerializeToString()
        try:
            response = self.channel.unary_unary(f"/{SERVICE}/{method}")(body, timeout=timeout)
            return responses[method].FromString(response)
        except (grpc.RpcError, ValueError) as error:
            raise translate(error) from None


class Host:
    """Makes calls to a plugin, and restarts the plugin if it dies. It is safe for concurrent use."""

    def __init__(self, program: Path, config: Any) -> None:
        first = PluginProcess(program, config)
        self._program = program
        # The plugin is restarted with this config, which selects the same cluster even after
        # `kubectl config use-context`.
        self.pinned = first.pinned
        self._lock = threading.Lock()
        self._plugin: PluginProcess | None = first
        self._closed = False

    def _ensure_running(self) -> PluginProcess:
        plugin = self._plugin
        if plugin and plugin.child.process.poll() is not None:
            self._discard(plugin)
        with self._lock:
            if self._closed:
                raise UnavailableError("the provider is closed")
            if self._plugin is None:
                self._plugin = PluginProcess(self._program, self.pinned)
            return self._plugin

    def _discard(self, plugin: PluginProcess) -> None:
        """Kills a plugin if it is the current one, so that it cannot act on a request that its replacement retries."""
        with self._lock:
            if self._plugin is plugin:
                backlog.add(logging.WARNING, "the provider plugin stopped; starting it again")
                self._plugin = None
                plugin.stop()
                time.sleep(max(0.0, plugin.started + MIN_RESTART_SECONDS - time.monotonic()))

    def close(self) -> None:
        with self._lock:
            plugin = self._plugin
            self._plugin = None
            self._closed = True
            if plugin:
                plugin.stop()

    def call(self, method: str, request: Any, timeout: float = QUICK_SECONDS) -> Any:
        """Makes a unary call, and retries it on a new plugin if the plugin dies. Every unary call is safe to repeat."""
        deadline = time.monotonic() + timeout
        attempts = 0
        while True:
            plugin = self._ensure_running()
            attempts += 1
            try:
                return plugin.call(method, request, deadline - time.monotonic())
            except BrokenError:
                self._discard(plugin)
                if attempts == MAX_ATTEMPTS or time.monotonic() >= deadline:
                    raise

    def stream(self, method: str, requests: Iterator[Any]) -> Generator[Any, None, None]:
        """Makes a streaming call, which is never retried. An exception from `requests` is raised to the caller."""
        raised: list[Exception] = []

        def bodies() -> Iterator[bytes]:
            try:
                yield from (request.SerializeToString() for request in requests)
            except Exception as error:  # gRPC would only log the exception, so keep it for the caller.
                raised.append(error)

        plugin = self._ensure_running()
        try:
            answers = plugin.channel.stream_stream(f"/{SERVICE}/{method}")(bodies())
            try:
                yield from map(responses[method].FromString, answers)
            finally:
                answers.cancel()
        except (grpc.RpcError, ValueError) as error:
            raised.append(translate(error))
        if raised:
            raise raised[0]
