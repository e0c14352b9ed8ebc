"""Errors, named for what the caller does next."""

from __future__ import annotations

from collections.abc import Iterable


class Error(Exception):
    """Anything that podscale could not do."""


class IndeterminateError(Error):
    """A write may have landed. Repeat it with the same request id."""


class InvalidError(Error):
    """The request is wrong. Do not repeat it."""


class DeniedError(Error):
    """A right or a credential is missing."""


class NoCapacityError(Error):
    """A quota or a limit is used up. Try another node type, or later."""


class UnavailableError(Error):
    """There is no answer now. Try again."""


class ConflictError(Error):
    """The cluster is not in a state that allows this."""


class NotFoundError(Error):
    """There is no such cluster or node."""


class UnsupportedError(Error):
    """The provider does not have the call."""


class WaitTimeoutError(Error, TimeoutError):
    """The time ran out. The message says what was still in the way."""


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
    """The first kind is the one to react to."""
    return next((KINDS[kind] for kind in kinds if kind in KINDS), Error)(message)
