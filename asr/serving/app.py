"""The server's routes."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Collection
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response, WebSocket
from fastapi.responses import FileResponse, StreamingResponse
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

from asr.folder import CONFIG
from asr.inference.recognizer import Recognizer
from asr.serving.access import key_subprotocol, require_key, require_own_site
from asr.serving.errors import APIError, abandonment, error_response
from asr.serving.limits import FIELDS, Limits, bounded
from asr.serving.protocol import events, read_request, respond
from asr.serving.queue import Queue
from asr.serving.vosk import Streams
from asr.transcript import Transcript

PAGE = Path(__file__).with_name("page")
MODEL_ID = "asr"


def create_app(
    recognizer: Recognizer,
    limits: Limits,
    api_key: str | None = None,
    allowed_hosts: Collection[str] = (),
    *,
    loopback: bool = True,
) -> FastAPI:
    queue, streams = Queue(recognizer, limits), Streams(recognizer, limits)
    language = recognizer.folder.language
    created = int(recognizer.folder.file(CONFIG).stat().st_mtime)
    served = {"id": MODEL_ID, "object": "model", "created": created, "owned_by": "local"}

    async def check_key(client: HTTPConnection) -> None:
        require_key(client, api_key)

    async def check_site(client: HTTPConnection) -> None:
        require_own_site(client.headers, allowed_hosts, loopback=loopback)

    api = APIRouter(prefix="/v1", dependencies=[Depends(check_key)])

    @api.post("/audio/transcriptions")
    async def transcriptions(request: Request) -> Response:
        queue.require_room()  # but it takes no place yet, or a slow upload would keep others out
        form = await bounded(request, limits).form(max_files=1, max_part_size=FIELDS)
        try:
            asked = read_request(form, language)
            queue.require_room()
        except APIError:
            await form.close()
            raise
        turns = queue.transcribe(asked)
        if asked.is_streamed:  # a file that cannot be opened still gets a plain refusal
            first = await _unless_abandoned(request, anext(turns))
            return StreamingResponse(events(first, turns), media_type="text/event-stream")
        return respond(await _unless_abandoned(request, _last(turns)), asked, language)

    @api.get("/models")
    async def models() -> dict[str, Any]:
        return {"object": "list", "data": [served]}

    @api.get("/models/{name:path}")
    async def model(name: str) -> dict[str, Any]:
        return served | {"id": name}

    # FastAPI's own docs pages would load scripts from other hosts.
    app = FastAPI(openapi_url=None, dependencies=[Depends(check_site)])
    app.add_exception_handler(HTTPException, error_response)
    app.add_exception_handler(Exception, error_response)
    app.include_router(api)

    @app.get("/health")
    async def health() -> dict[str, Any]:
        shown = {"megabytes": limits.megabytes, "minutes": limits.minutes}
        return {
            "status": "ok",
            "queue": queue.depth,
            "streams": streams.count,
            "limits": shown,
            "needs_key": bool(api_key),
        }

    @app.websocket("/", dependencies=[Depends(check_key)])
    async def live(socket: WebSocket) -> None:
        await streams.serve(socket, key_subprotocol(socket))

    @app.get("/")
    @app.get("/page/{name}")
    async def page(name: str = "index.html") -> Response:
        if name not in os.listdir(PAGE):
            raise HTTPException(404)
        return FileResponse(PAGE / name)

    return app


async def _last(turns: AsyncIterator[Transcript]) -> Transcript:
    async for transcript in turns:
        last = transcript
    return last


async def _unless_abandoned(request: Request, work: Awaitable[Transcript]) -> Transcript:
    result = asyncio.ensure_future(work)
    left = asyncio.ensure_future(request.receive())  # only a disconnection can follow the upload
    try:
        await asyncio.wait([result, left], return_when=asyncio.FIRST_COMPLETED)
        if not result.done():
            raise abandonment()
        return result.result()
    finally:
        left.cancel()
        result.cancel()
