"""Who may call: those with the key, and no other site, though any page can make a browser try."""

import re
import secrets
from base64 import b64decode
from collections.abc import Collection
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.requests import HTTPConnection

from asr.serving.errors import APIError

KEY_PREFIX = "key."  # of a subprotocol that holds the key in hexadecimal, which stays out of logs
_ADDRESS = re.compile(r"\d+(\.\d+){3}|[\da-f]*:[\da-f:.]*")  # IPv4 or IPv6, which no site can own


def host_name(address: str) -> str:
    """Of an origin, or of a host with or without its port; empty if it has none."""
    try:
        return (urlsplit(address if "//" in address else f"//{address}").hostname or "").rstrip(".")
    except ValueError:
        return ""


def require_key(client: HTTPConnection, api_key: str | None) -> None:
    """As a bearer token; or, for WebSocket clients that can set no header, in two other places."""
    scheme, _, value = client.headers.get("authorization", "").partition(" ")
    given = value.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
    with suppress(ValueError):
        if client.scope["type"] == "websocket" and scheme.lower() == "basic":  # ws://any:KEY@host
            given = b64decode(value).partition(b":")[2]
        elif subprotocol := key_subprotocol(client):
            given = bytes.fromhex(subprotocol.removeprefix(KEY_PREFIX))
    if api_key and not secrets.compare_digest(given, api_key.encode()):
        raise APIError(401, "invalid_api_key", "the API key is missing or wrong")


def key_subprotocol(client: HTTPConnection) -> str | None:
    offered = client.scope.get("subprotocols", ())
    return next((name for name in offered if name.startswith(KEY_PREFIX)), None)


def require_own_site(headers: Headers, allowed: Collection[str], *, loopback: bool) -> None:
    """A page names its site in `Origin`, or in `Host` if it has pointed its own name at us.

    A server that is open to the network cannot know its names, so there any `Host` will do.
    """
    host, origin = headers.get("host", "localhost"), headers.get("origin")
    name = host_name(host)
    is_ours = not loopback or name in ("localhost", *allowed) or bool(_ADDRESS.fullmatch(name))
    if is_ours and origin is not None and origin.partition("://")[2].lower() != host.lower():
        name = host_name(origin)
        is_ours = name in allowed
    if not is_ours:
        message = f"requests from or for {name} are refused; `asr serve --allow-host` lets them in"
        raise APIError(403, "forbidden_site", message)
