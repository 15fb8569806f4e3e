"""The server's routes."""

import asyncio
import os
import secrets
from collections.abc import Collection
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.responses import FileResponse
from starlette.exceptions import HTTPException

from asr.folder import CONFIG
from asr.inference.recognizer import Recognizer
from asr.serving.errors import APIError, error_response
from asr.serving.limits import FIELDS, Limits, bounded
from asr.serving.origins import require_own_site
from asr.serving.protocol import read_request, respond
from asr.serving.queue import Queue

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
    queue, language = Queue(recognizer, limits), recognizer.folder.language
    created = int(recognizer.folder.file(CONFIG).stat().st_mtime)
    served = {"id": MODEL_ID, "object": "model", "created": created, "owned_by": "local"}

    async def require_key(request: Request) -> None:
        scheme, _, key = request.headers.get("authorization", "").partition(" ")
        fits = secrets.compare_digest(key.strip().encode("latin-1"), (api_key or "").encode())
        if api_key and not (scheme.lower() == "bearer" and fits):
            raise APIError(401, "invalid_api_key", "the API key is missing or wrong")

    async def require_site(request: Request) -> None:
        require_own_site(request.headers, allowed_hosts, loopback=loopback)

    api = APIRouter(prefix="/v1", dependencies=[Depends(require_key)])

    @api.post("/audio/transcriptions")
    async def transcriptions(request: Request) -> Response:
        queue.require_room()  # but it takes no place yet, or a slow upload would keep others out
        async with bounded(request, limits).form(max_files=1, max_part_size=FIELDS) as form:
            asked = read_request(form, language)
            left = asyncio.ensure_future(request.receive())  # only a disconnection can follow
            try:
                return respond(await queue.transcribe(asked, left), asked, language)
            finally:
                left.cancel()

    @api.get("/models")
    async def models() -> dict[str, Any]:
        return {"object": "list", "data": [served]}

    @api.get("/models/{name:path}")
    async def model(name: str) -> dict[str, Any]:
        return served | {"id": name}

    # FastAPI's own docs pages would load scripts from other hosts.
    app = FastAPI(openapi_url=None, dependencies=[Depends(require_site)])
    app.add_exception_handler(HTTPException, error_response)
    app.add_exception_handler(Exception, error_response)
    app.include_router(api)

    @app.get("/health")
    async def health() -> dict[str, Any]:
        return {"status": "ok", "queue": queue.depth}

    @app.get("/")
    @app.get("/page/{name}")
    async def page(name: str = "index.html") -> Response:
        if name not in os.listdir(PAGE):
            raise HTTPException(404)
        return FileResponse(PAGE / name)

    return app
