"""Keeps other sites out. Any page that the user visits can make their browser call this server."""

import re
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers

from asr.serving.errors import APIError

_ADDRESS = re.compile(r"\d+(\.\d+){3}|[\da-f]*:[\da-f:.]*")  # IPv4 or IPv6, which no site can own


def host_name(address: str) -> str:
    """Of an origin, or of a host with or without its port; empty if it has none."""
    try:
        return (urlsplit(address if "//" in address else f"//{address}").hostname or "").rstrip(".")
    except ValueError:
        return ""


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
