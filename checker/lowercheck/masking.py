"""Hiding secrets in text that will be stored or shown. GitHub masks logs, but not comments or artifacts."""

import base64
import json
import os
import re
from collections.abc import Iterator, Mapping
from typing import TypeVar, cast
from urllib.parse import quote, quote_plus, unquote

import msgspec

MASK = "***"
_SECRET_NAME = re.compile(
    r"(token|secrets?|passw(or)?d|passphrase|credentials?|(api|access|secret|private)key|cookie|webhook"
    r"|(?<![a-z])(key|pass|pat|auth|authorization|dsn|sig|signature|jwt|creds)|(?<=[_-])pwd)(?![a-z])",
    re.IGNORECASE,
)
_NAMES_A_PLACE = re.compile(r"_(file|path|dir|sock)$", re.IGNORECASE)
_URL_USER = re.compile(r"(?<=://)[^\s/?#\"<>]+(?=@)|(?<=://)[\w.%+-]+:(?!\d+/)[^\s@\"<>]{1,200}(?=@)")
_URL_PARAMETER = re.compile(r"(?<=[?&])([\w.-]+)=([^\s&#\"'<>)]+)")
_SHORTEST = 6  # a shorter value, such as "1" or "false", is in any text
_TELLING = 12  # a text that was cut may end inside a secret, so this many of its first characters are enough
# These are matched with the config, the baseline or the disk, and a weak password may spell one of them.
_IDENTIFIERS = {"model", "target", "status", "kind", "stage", "evidence", "role", "kernel", "op", "file"}
_IDENTIFIERS |= {"module", "method", "pass_", "type", "fingerprint", "pte_sha256", "lines"}
T = TypeVar("T")


class Secrets:
    def __init__(self, variables: Mapping[str, str | None]) -> None:
        self._values: list[str] = []
        self.learn(variables)

    def learn(self, variables: Mapping[str, str | None]) -> None:
        found = {
            spelling
            for name, value in variables.items()
            for secret in _secrets(name, value or "")
            if len(secret) >= _SHORTEST
            for spelling in _spellings(secret)
        }
        self._values = sorted({*self._values, *found}, key=len, reverse=True)

    def mask(self, text: str) -> str:
        for value in self._values:
            if len(value) < _TELLING:
                if value in text:
                    text = re.sub(rf"(?<![A-Za-z]){re.escape(value)}(?![a-z])", MASK, text)
            else:
                text = text.replace(value, MASK)
        for value in self._values:
            if len(value) > _TELLING and "/" not in value[:_TELLING] and value[:_TELLING] in text:
                rest = "".join(f"{re.escape(letter)}?" for letter in value[_TELLING:])
                text = re.sub(re.escape(value[:_TELLING]) + rest, MASK, text)
        if "://" in text:
            text = _URL_USER.sub(MASK, text)
        return _URL_PARAMETER.sub(_masked_parameter, text) if "=" in text else text

    def mask_all(self, value: T) -> T:
        """A message or a result, with all its free text masked."""
        if isinstance(value, str):
            return cast(T, self.mask(value))
        if isinstance(value, list):
            return cast(T, [self.mask_all(item) for item in value])
        if isinstance(value, tuple):  # a named one too
            return tuple.__new__(type(value), map(self.mask_all, value))
        if isinstance(value, msgspec.Struct):
            names = (name for name in value.__struct_fields__ if name not in _IDENTIFIERS)
            return msgspec.structs.replace(
                value, **{name: self.mask_all(getattr(value, name)) for name in names}
            )
        return value


def mask(text: str) -> str:
    return Secrets(os.environ).mask(text)


def _secrets(name: str, value: str) -> Iterator[str]:
    if _SECRET_NAME.search(name) and not _NAMES_A_PLACE.search(name):
        yield value.strip()
        yield from (line.strip() for line in value.splitlines() if len(line.strip()) >= _TELLING)
    for user in _URL_USER.findall(value):  # the password of a DATABASE_URL may be quoted alone
        yield unquote(user.partition(":")[2])


def _spellings(secret: str) -> set[str]:
    raw = os.fsencode(secret)
    escaped = (repr(secret)[1:-1], repr(raw)[2:-1], json.dumps(secret)[1:-1])
    return {
        secret,
        *escaped,
        quote(raw),
        quote(raw, safe=""),
        quote_plus(raw),
        base64.b64encode(raw).decode(),
    }


def _masked_parameter(found: re.Match[str]) -> str:
    return f"{found[1]}={MASK}" if _SECRET_NAME.search(found[1]) else found[0]
