"""Decides which files a sync leaves out, by rsync's rules. The Go package internal/rsync has the same ones."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from podscale._errors import Error
from podscale.ray._wildcard import translate

MAX_PATTERN = 4096  # rsync discards a pattern from this length.


@dataclass(frozen=True)
class Rule:
    """One compiled pattern."""

    # This is the pattern without its trailing slash.
    pattern: bytes
    expression: re.Pattern[bytes]
    # The rule applies inside this folder, which is empty for the top, or ends with a slash.
    folder: bytes
    folders_only: bool
    # What an including rule matches is kept, whatever later rules say.
    include: bool

    @classmethod
    def of_exclude(cls, text: bytes) -> Rule:
        """Compiles an argument of --exclude, which may begin with "+ " or "- "."""
        if text in (b"+ ", b"- "):
            raise ValueError("nothing follows its prefix")
        pattern = text[2:] if text.startswith((b"+ ", b"- ")) else text
        return cls.of_pattern(pattern, b"", include=text.startswith(b"+ "))

    @classmethod
    def of_pattern(cls, pattern: bytes, folder: bytes, *, include: bool = False) -> Rule:
        if len(pattern) >= MAX_PATTERN or 0 in pattern:
            raise ValueError("it is too long, or holds a zero byte")
        folders_only = pattern != b"/" and pattern.endswith(b"/")
        if folders_only:
            pattern = pattern[:-1]
        expression = translate(pattern.removeprefix(b"/"))
        if b"**" in pattern and not pattern.startswith((b"/", b"**")):
            expression = b"(?:.*/)?" + expression
        return cls(pattern, re.compile(expression, re.DOTALL), folder, folders_only, include)

    def matches(self, name: bytes, is_folder: bool) -> bool:
        if (self.folders_only and not is_folder) or not name.startswith(self.folder):
            return False
        if self.pattern.startswith(b"/"):
            name = name.removeprefix(self.folder)
        elif self.pattern.startswith(b"**"):
            name = b"/" + name  # This lets "**/a" match at the top.
        elif b"**" not in self.pattern:
            parts, count = name.split(b"/"), self.pattern.count(b"/") + 1
            if len(parts) < count:
                return False
            name = b"/".join(parts[-count:])
        if is_folder and self.pattern.endswith(b"***"):
            name += b"/"  # This lets "a/***" match the folder itself.
        return self.expression.fullmatch(name) is not None


@dataclass(frozen=True)
class Excludes:
    """A list of rules, of which the first that matches decides."""

    rules: tuple[Rule, ...] = ()
    # The names of files, such as .gitignore, that hold further patterns for the folder that they are in.
    filter_files: tuple[str, ...] = ()

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Excludes:
        """Reads the options that Ray passes to a sync, and refuses those that cannot be honoured."""
        rules: list[Rule] = []
        for text in options.get("rsync_exclude") or ():
            try:
                rules = [] if text == "!" else [*rules, Rule.of_exclude(os.fsencode(text))]
            except ValueError as error:
                raise Error(f"rsync_exclude: {text!r} is not a pattern: {error}") from None
        filter_files = tuple(options.get("rsync_filter") or ())
        for name in filter_files:
            if name in ("", ".", "..") or "/" in name or "\0" in name:
                raise Error(f"rsync_filter: {name!r} must be a file's name with no folder, such as .gitignore")
        return cls(tuple(rules), filter_files)

    def within(self, folder: str, filter_text: bytes) -> Excludes:
        """Returns a copy with the rules of a filter file in `folder`. That is empty, or ends with a slash."""
        rules = list(self.rules)
        for line in filter_text.splitlines():
            if line and not line.startswith((b"#", b";")):
                with contextlib.suppress(ValueError):  # A malformed line matches nothing, for git as for rsync.
                    rules.append(Rule.of_pattern(line, os.fsencode(folder)))
        return Excludes(tuple(rules), self.filter_files)

    def match(self, name: str, is_folder: bool) -> bool:
        """Tells whether an entry is left out. The caller must skip all that lies in a folder that is."""
        encoded = os.fsencode(name)
        return next((not rule.include for rule in self.rules if rule.matches(encoded, is_folder)), False)
