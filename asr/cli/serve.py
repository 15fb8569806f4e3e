"""Run an OpenAI-compatible transcription endpoint and a microphone page."""

import ipaddress
import logging
import math
import os
import socket

from asr import paths
from asr.cli.options import Parser, add_decoding, add_model, add_plain, open_recognizer
from asr.errors import InputError, UsageError

KEY_VARIABLE = "ASR_API_KEY"

log = logging.getLogger(__name__)


def run(arguments: list[str]) -> int:
    parser = Parser("asr serve", __doc__)
    parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
    parser.add_number("--port", 8000)
    about = f"which clients must send; default: ${KEY_VARIABLE}, or none"
    parser.add_argument("--api-key", default=os.getenv(KEY_VARIABLE), metavar="KEY", help=about)
    parser.add_repeatable("--allow-host", "NAME", "a name that browsers or a proxy reach it by")
    parser.add_number("--max-mb", 700.0, "of an upload")
    parser.add_number("--max-minutes", 120.0, "of an upload or a stream")
    parser.add_number("--max-streams", 32, "live streams at once")
    add_plain(parser)
    add_model(parser)
    add_decoding(parser)
    args = parser.parse_args(arguments)
    if not 0 <= args.port <= 65535:
        parser.error(f"--port must be between 0 and 65535, not {args.port}")
    if not (
        0 < args.max_mb < math.inf and 0 < args.max_minutes < math.inf and args.max_streams >= 0
    ):
        parser.error("--max-mb and --max-minutes must be above 0, and --max-streams at least 0")
    if args.api_key is not None and not args.api_key.strip():
        parser.error(f"the API key is empty; give one, or neither --api-key nor ${KEY_VARIABLE}")
    try:
        import python_multipart  # noqa: F401  or every upload would fail
        import websockets  # noqa: F401

        from asr.serving.access import host_name
        from asr.serving.app import create_app
        from asr.serving.limits import Limits
        from asr.serving.server import make_server
    except ModuleNotFoundError as error:
        raise UsageError(f'serving needs {error.name}: pip install -e ".[serve]"') from None

    recognizer = open_recognizer(args.model, args)
    with _listen(args.host, args.port) as listener:
        recognizer.transcribe(paths.EXAMPLES / "hello.wav")  # loads the compiled search
        key = args.api_key and args.api_key.strip()
        limits = Limits(args.max_mb, args.max_minutes, streams=args.max_streams)
        names = set(map(host_name, args.allow_host))
        if args.host not in ("localhost", listener.getsockname()[0]):
            names.add(host_name(args.host))
        loopback = ipaddress.ip_address(listener.getsockname()[0]).is_loopback
        app = create_app(recognizer, limits, key, names - {""}, loopback=loopback)
        host = f"[{args.host}]" if listener.family == socket.AF_INET6 else args.host
        log.info("Serving on http://%s:%d", host, listener.getsockname()[1])
        make_server(app, limits).run([listener])
    return 0


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits 40 ms
    return listener
