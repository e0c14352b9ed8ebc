"""Which files a sync leaves out, by rsync's rules."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

WILDCARD = re.compile(r"\*\*+/|\*\*+|\*|\?|\[[^\]]+\]|.", re.DOTALL)


def expression_of(part: str) -> str:
    if part.startswith("**"):
        return "(?:.*/)?" if part.endswith("/") else ".*"
    if len(part) > 2:
        return "[" + re.sub("^!", "^", part[1:-1].replace("\\", "\\\\").replace("[", "\\[")) + "]"
    return {"*": "[^/]*", "?": "[^/]"}.get(part, re.escape(part))


@dataclass(frozen=True)
class Excludes:
    """Patterns, and the names of files such as .gitignore that hold more of them for their own folder."""

    rules: tuple[tuple[re.Pattern[str], bool], ...] = ()
    filter_files: tuple[str, ...] = ()

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Excludes:
        return cls(filter_files=tuple(options.get("rsync_filter") or ())).within("", options.get("rsync_exclude") or ())

    def within(self, folder: str, patterns: Iterable[str]) -> Excludes:
        """Adds patterns for what lies in a folder, whose name is empty or ends with a slash."""
        rules = list(self.rules)
        for pattern in patterns:
            if pattern.strip() and not pattern.startswith(("#", ";")):
                start = re.escape(folder) + ("" if pattern.startswith("/") else "(?:.*/)?")
                body = "".join(map(expression_of, WILDCARD.findall(pattern.strip("/"))))
                try:
                    rules.append((re.compile(start + body, re.DOTALL), pattern.endswith("/")))
                except re.error:  # such as [z-a], which matches nothing
                    continue
        return Excludes(tuple(rules), self.filter_files)

    def match(self, name: str, is_folder: bool) -> bool:
        return any((is_folder or not folders_only) and expression.fullmatch(name) for expression, folders_only in self.rules)
