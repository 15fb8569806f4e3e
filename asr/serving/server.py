"""The HTTP server, with limits on what idle connections and unfinished uploads may hold."""

import asyncio
import json
import socket
import time
from typing import Any

import uvicorn
from fastapi import FastAPI
from uvicorn.protocols.http.h11_impl import H11Protocol

from asr.serving.errors import APIError, error_body
from asr.serving.limits import Limits

GRACE = 10  # seconds that requests get to finish after Ctrl-C
LARGEST_MESSAGE = 1 << 22  # bytes, on a WebSocket
SPARED = 2  # of the largest uploads that have not paused
PAUSED = 1.0  # seconds of silence after which an upload has paused


def make_server(app: FastAPI, limits: Limits) -> uvicorn.Server:
    protocol = type("Connection", (Connection,), {"limits": limits})
    config = uvicorn.Config(
        app,
        http=protocol,
        ws="websockets-sansio",
        ws_max_size=LARGEST_MESSAGE,
        ws_per_message_deflate=False,  # sound hardly shrinks
        ws_ping_interval=None,  # a simple client answers none while it waits for its microphone
        log_level="warning",
        timeout_graceful_shutdown=GRACE,
    )
    return uvicorn.Server(config)


class Connection(H11Protocol):
    """When the server is full, the client that has kept it waiting longest is dropped.

    Refusing the newest instead would let a few stalled clients keep everybody out.
    """

    limits: Limits
    held = 0  # bytes of a request that has not been answered

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        if hasattr(socket, "TCP_USER_TIMEOUT"):  # drops a client that never reads its answer
            milliseconds = round(2000 * self.limits.stall_seconds)
            transport.get_extra_info("socket").setsockopt(
                socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, milliseconds
            )
        self.heard = time.monotonic()
        self._deadline = self._expect_request()
        if len(self._open()) > self.limits.connections:
            _drop_stalest([each for each in self._open() if not each._is_served()])

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self.heard = time.monotonic()
        self.held = self.held + len(data) if self._is_uploading() or self._is_served() else 0
        limits, uploads = self.limits, [each for each in self._open() if each._is_uploading()]
        # A few large uploads may arrive side by side, but many unfinished ones may not pile up.
        moving = [each for each in uploads if each.heard > self.heard - PAUSED]
        spared = sum(sorted(each.held for each in moving)[-SPARED:])
        unfinished = sum(each.held for each in uploads) - spared
        beyond = (
            sum(each.held for each in self._open()) - limits.uploads_held * limits.megabytes * 2**20
        )
        if uploads and max(unfinished, beyond) > limits.unfinished_megabytes * 2**20:
            _drop_stalest(uploads)

    def handle_websocket_upgrade(self, event: Any) -> None:
        self._deadline.cancel()  # from here on, the stream's own limits hold
        super().handle_websocket_upgrade(event)

    def on_response_complete(self) -> None:
        self.held = 0
        self._deadline.cancel()
        self._deadline = self._expect_request()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._deadline.cancel()
        super().connection_lost(exc)

    def _expect_request(self) -> asyncio.TimerHandle:
        """uvicorn's own timer covers neither a first request nor headers that trickle in."""

        def expire() -> None:
            if not (self._is_uploading() or self._is_served()):
                self.transport.abort()

        return self.loop.call_later(self.limits.stall_seconds, expire)

    def _open(self) -> list["Connection"]:
        ours = (each for each in self.connections if isinstance(each, Connection))
        return [each for each in ours if not each.transport.is_closing()]

    def _is_uploading(self) -> bool:
        return bool(self.cycle and not self.cycle.response_complete and self.cycle.more_body)

    def _is_served(self) -> bool:
        return bool(self.cycle and not self.cycle.response_complete and not self.cycle.more_body)


def _drop_stalest(connections: list[Connection]) -> None:
    stalest = min(connections, key=lambda each: each.heard)
    if stalest._is_uploading():
        busy = APIError(429, "server_busy", "too many uploads are unfinished; try again soon")
        body = json.dumps(error_body(busy))
        stalest.transport.write(
            "HTTP/1.1 429 Too Many Requests\r\nContent-Type: application/json\r\nRetry-After: 1\r\n"
            f"Connection: close\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
    stalest.transport.close()
