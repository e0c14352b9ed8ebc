"""Translates rsync's wildcards into regular expressions. Like rsync, they compare bytes and not characters."""

from __future__ import annotations

import re
import string

NAMED_CLASSES = {
    b"alnum": string.ascii_letters + string.digits,
    b"alpha": string.ascii_letters,
    b"blank": " \t",
    b"cntrl": "".join(map(chr, [*range(32), 127])),
    b"digit": string.digits,
    b"graph": string.ascii_letters + string.digits + string.punctuation,
    b"lower": string.ascii_lowercase,
    b"print": string.ascii_letters + string.digits + string.punctuation + " ",
    b"punct": string.punctuation,
    b"space": string.whitespace,
    b"upper": string.ascii_uppercase,
    b"xdigit": string.hexdigits,
}


def translate(pattern: bytes) -> bytes:
    """Returns the regular expression for a pattern. It raises ValueError for a malformed one."""
    if not re.search(rb"[*?[]", pattern):  # Without a wildcard, a backslash is an ordinary character.
        return re.escape(pattern)
    expression = b""
    while pattern:
        part, pattern = translate_first(pattern)
        expression += part
    return expression


def translate_first(pattern: bytes) -> tuple[bytes, bytes]:
    """Translates the wildcard or the character that a pattern begins with, and also returns the rest."""
    if pattern.startswith(b"**"):
        return b".*", pattern.lstrip(b"*")
    if pattern.startswith(b"*"):
        return b"[^/]*", pattern[1:]
    if pattern.startswith(b"?"):
        return b"[^/]", pattern[1:]
    if pattern.startswith(b"["):
        return translate_class(pattern[1:])
    if pattern == b"\\":
        raise ValueError("it ends with a backslash that escapes nothing")
    character, rest = cut_character(pattern)
    return b"\\x%02x" % character, rest


def cut_character(pattern: bytes) -> tuple[int, bytes]:
    """Returns the first byte of a pattern, or the byte that a leading backslash escapes, and the rest."""
    if len(pattern) > 1 and pattern.startswith(b"\\"):
        pattern = pattern[1:]
    return pattern[0], pattern[1:]


def translate_class(pattern: bytes) -> tuple[bytes, bytes]:
    """Translates a class whose opening bracket has been read, and also returns the rest."""
    negated = pattern.startswith((b"!", b"^"))
    members, rest = class_members(pattern[1:] if negated else pattern)
    if negated:
        members = set(range(256)) - members
    # No class matches a slash. No name holds a zero, which keeps the class from being empty.
    return b"[\\x00" + b"".join(b"\\x%02x" % member for member in sorted(members - {ord("/")})) + b"]", rest


def class_members(pattern: bytes) -> tuple[set[int], bytes]:
    """Reads the characters, ranges and named classes up to a closing bracket. One that comes first is a member."""
    members: set[int] = set()
    previous = 0  # This is zero where no range can begin.
    while True:
        item, closed, after_item = pattern.partition(b"]")
        if not closed:
            raise ValueError('a "[" has no "]"; write "\\[" for the character itself')
        if members and not item:
            return members, after_item
        if len(item) > 2 and item.startswith(b"[:") and item.endswith(b":"):
            if item[2:-1] not in NAMED_CLASSES:
                raise ValueError(f"there is no class {item.decode(errors='replace')}]")
            members.update(NAMED_CLASSES[item[2:-1]].encode())
            previous, pattern = 0, after_item
        elif previous and len(item) > 1 and item.startswith(b"-"):
            last, pattern = cut_character(pattern[1:])
            members.update(range(previous, last + 1))
            previous = 0
        else:
            previous, pattern = cut_character(pattern)
            members.add(previous)
