"""SQL on a collector, by its method Query.Sql in the Connect protocol."""

import base64
import http.client
import json
import numbers
import os
import ssl
import struct
import warnings
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

Value = int | float | str | bytes | None

_ENVELOPE = struct.Struct(">BI")
_END_OF_STREAM = 2


class QueryError(Exception):
    """A query failed. `code` is gRPC's name for why, such as "invalid_argument"."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class QueryWarning(UserWarning):
    """Something that the collector said beside the rows, such as that no host has a name."""


def _to_json(value: Value) -> dict[str, Any]:
    if value is None:
        return {}
    if isinstance(value, str):
        return {"rawText": base64.b64encode(value.encode("utf-8", "surrogateescape")).decode()}
    if isinstance(value, bytes):
        return {"blob": base64.b64encode(value).decode()}
    if isinstance(value, numbers.Integral):
        return {"integer": str(int(value))}
    return {"real": json.dumps(float(value))}


def _from_json(value: dict[str, Any]) -> Value:
    if "integer" in value:
        return int(value["integer"])
    if "real" in value:
        return float(value["real"])
    if "blob" in value:
        return base64.b64decode(value["blob"])
    if "rawText" in value:
        return base64.b64decode(value["rawText"]).decode("utf-8", "surrogateescape")
    return value.get("text")


def _default_token() -> str:
    path = os.environ.get("TELEMARK_TOKEN_FILE")
    return Path(path).read_text("utf-8-sig") if path else os.environ.get("TELEMARK_TOKEN", "")


def _connect(url: str, token: str, ca: str | None, timeout: float) -> http.client.HTTPConnection:
    address = urlsplit(url)
    if address.scheme == "https":
        context = ssl.create_default_context(cafile=ca or os.environ.get("TELEMARK_TLS_CA") or None)
        return http.client.HTTPSConnection(address.netloc, timeout=timeout, context=context)
    if address.scheme != "http":
        raise ValueError(
            f"{url!r} is not the collector's --http address; try http://127.0.0.1:7471"
        )
    is_local = address.hostname in ("localhost", "127.0.0.1", "::1")
    if token and not is_local and os.environ.get("TELEMARK_INSECURE") not in ("1", "true", "yes"):
        raise ValueError(
            f"the token would go to {url} unencrypted; use https://, or set TELEMARK_INSECURE=1 on "
            "a network that you trust"
        )
    return http.client.HTTPConnection(address.netloc, timeout=timeout)


def _read_parts(response: http.client.HTTPResponse) -> Iterator[dict[str, Any]]:
    if response.status != 200:
        raise QueryError(
            "unknown", f"HTTP {response.status}: {response.read(500).decode('latin-1')}"
        )
    while True:
        flags, size = _ENVELOPE.unpack(response.read(_ENVELOPE.size))
        message = json.loads(response.read(size))
        if not flags & _END_OF_STREAM:
            yield message
        elif "error" in message:
            raise QueryError(message["error"]["code"], message["error"].get("message", ""))
        else:
            return


def _read_rows(response: http.client.HTTPResponse) -> list[dict[str, Value]]:
    names: list[str] = []
    rows = []
    for part in _read_parts(response):
        for column in part.get("columns", ()):
            name = column.get("name", "")
            while name in names:
                name += "_"
            names.append(name)
        for text in part.get("warnings", ()):
            warnings.warn(text, QueryWarning, stacklevel=3)
        for row in part.get("rows", ()):
            rows.append(dict(zip(names, map(_from_json, row["values"]), strict=True)))
    return rows


def query(
    sql: str,
    *parameters: Value,
    url: str | None = None,
    token: str | None = None,
    ca: str | None = None,
    timeout: float = 310.0,
) -> list[dict[str, Value]]:
    """Runs one statement, with a value for each `?`, and gives rows that pandas.DataFrame takes.

    `url` is the collector's HTTP address: by default $TELEMARK_URL, or http://127.0.0.1:7471.
    `token` and `ca` come from the variables that `telemark` reads, unless they are given.
    """
    url = url or os.environ.get("TELEMARK_URL") or "http://127.0.0.1:7471"
    token = (_default_token() if token is None else token).strip()
    request = json.dumps({"sql": sql, "parameters": list(map(_to_json, parameters))}).encode()
    headers = {"Content-Type": "application/connect+json"}
    if token:
        headers["Authorization"] = f"Bearer {token}"
    path = urlsplit(url).path.rstrip("/") + "/telemark.v1.Query/Sql"
    with closing(_connect(url, token, ca, timeout)) as connection:
        try:
            connection.request("POST", path, _ENVELOPE.pack(0, len(request)) + request, headers)
            return _read_rows(connection.getresponse())
        except (OSError, http.client.HTTPException, struct.error, json.JSONDecodeError) as error:
            raise QueryError(
                "unavailable", f"no whole answer from {url}: {error}; check url= or TELEMARK_URL"
            ) from error
