"""The kinds of error. Each tells the caller what to do next."""

from __future__ import annotations

from collections.abc import Iterable


class Error(Exception):
    """The base class of podscale's errors."""


class IndeterminateError(Error):
    """A write may or may not have succeeded. Repeat it with the same request id."""


class InvalidError(Error):
    """The request is wrong. Do not repeat it."""


class DeniedError(Error):
    """A permission or a credential is missing."""


class NoCapacityError(Error):
    """A quota or a limit is used up. Try another node type, or later."""


class UnavailableError(Error):
    """The back end or the plugin cannot respond now. Try again."""


class ConflictError(Error):
    """The cluster is not in a state that allows this."""


class NotFoundError(Error):
    """There is no such cluster, node or job."""


class UnsupportedError(Error):
    """The provider does not implement the call."""


class WaitTimeoutError(Error, TimeoutError):
    """A wait timed out. The message says what it was still waiting for."""


KINDS: dict[str, type[Error]] = {
    "indeterminate": IndeterminateError,
    "invalid": InvalidError,
    "denied": DeniedError,
    "no-capacity": NoCapacityError,
    "unavailable": UnavailableError,
    "conflict": ConflictError,
    "not-found": NotFoundError,
    "unsupported": UnsupportedError,
    "deadline-exceeded": WaitTimeoutError,
}


def error_of(kinds: Iterable[str], message: str) -> Error:
    """Returns an exception of the first kind that is known. Kinds are listed with the most important first."""
    return next((KINDS[kind] for kind in kinds if kind in KINDS), Error)(message)
