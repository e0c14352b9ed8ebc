"""Decides which files a sync leaves out, by rsync's rules."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

# One token of a pattern: a wildcard, a character class, or any other single character.
TOKEN = re.compile(r"\*\*+/|\*\*+|\*|\?|\[[^\]]+\]|.", re.DOTALL)


def token_regex(token: str) -> str:
    """Translates one token of a pattern into a regular expression."""
    if token.startswith("**"):
        return "(?:.*/)?" if token.endswith("/") else ".*"
    if len(token) > 2:  # a character class
        return "[" + re.sub("^!", "^", token[1:-1].replace("\\", "\\\\").replace("[", "\\[")) + "]"
    return {"*": "[^/]*", "?": "[^/]"}.get(token, re.escape(token))


@dataclass(frozen=True)
class Excludes:
    """A set of exclude patterns."""

    # Each rule is a compiled pattern, and whether it applies only to folders.
    rules: tuple[tuple[re.Pattern[str], bool], ...] = ()
    # The names of files, such as .gitignore, that hold further patterns for the folder that they are in.
    filter_files: tuple[str, ...] = ()

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Excludes:
        """Reads the options that Ray passes to a sync."""
        excludes = cls(filter_files=tuple(options.get("rsync_filter") or ()))
        return excludes.within("", options.get("rsync_exclude") or ())

    def within(self, folder: str, patterns: Iterable[str]) -> Excludes:
        """Returns a copy with further patterns, which apply inside `folder`. That is empty, or ends with a slash."""
        rules = list(self.rules)
        for pattern in patterns:
            if pattern.strip() and not pattern.startswith(("#", ";")):
                start = re.escape(folder) + ("" if pattern.startswith("/") else "(?:.*/)?")
                body = "".join(map(token_regex, TOKEN.findall(pattern.strip("/"))))
                try:
                    rules.append((re.compile(start + body, re.DOTALL), pattern.endswith("/")))
                except re.error:  # A pattern such as [z-a] is not a valid regular expression, and matches nothing.
                    continue
        return Excludes(tuple(rules), self.filter_files)

    def match(self, name: str, is_folder: bool) -> bool:
        return any(
            (is_folder or not folders_only) and expression.fullmatch(name) for expression, folders_only in self.rules
        )
