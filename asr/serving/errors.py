"""Refusals, in the shape that OpenAI's clients turn into exceptions."""

from fastapi import Request
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

_TYPES = {429: "rate_limit_error", 500: "server_error"}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


class APIError(HTTPException):
    """`code` is for programs, and `param` names the field at fault."""

    def __init__(self, status: int, code: str, message: str, param: str | None = None) -> None:
        super().__init__(status, message, _HEADERS.get(status))
        self.code, self.param = code, param


def abandonment() -> APIError:
    """Nobody reads this one; it only ends the request."""
    return APIError(400, "abandoned", "the client left")


async def error_response(_: Request, error: Exception) -> JSONResponse:
    if not isinstance(error, HTTPException):
        error = APIError(500, "internal_error", "the server failed; its log says why")
    return JSONResponse(error_body(error), error.status_code, error.headers)


def error_body(error: HTTPException) -> dict[str, object]:
    body = {
        "message": error.detail,
        "type": _TYPES.get(error.status_code, "invalid_request_error"),
        "param": getattr(error, "param", None),
        "code": getattr(error, "code", None),
    }
    return {"error": body}
