"""The server under load over loopback, beside the command line on the same files."""

import http.client
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import psutil

from benchmarks.common import Setup, run_python

CLIENTS = 16
REQUESTS = 1000
BOUNDARY = "8c1f0e5a7b3d4962"


def _form(file: bytes, **fields: str) -> bytes:
    parts = [(f'name="{name}"', value.encode()) for name, value in fields.items()]
    head = f"--{BOUNDARY}\r\nContent-Disposition: form-data; "
    body = b"".join(
        f"{head}{name}\r\n\r\n".encode() + value + b"\r\n"
        for name, value in [*parts, ('name="file"; filename="clip"', file)]
    )
    return body + f"--{BOUNDARY}--\r\n".encode()


def _post(port: int, body: bytes, claimed: int = 0, *, leave: bool = False) -> tuple[int, str]:
    connection = http.client.HTTPConnection("127.0.0.1", port)
    headers = {
        "Content-Type": f"multipart/form-data; boundary={BOUNDARY}",
        "Content-Length": str(claimed or len(body)),
    }
    try:
        connection.request("POST", "/v1/audio/transcriptions", body, headers)
        if leave:
            return 0, ""
        response = connection.getresponse()
        return response.status, json.load(response).get("text", "")
    finally:
        connection.close()


def _misbehave(port: int, kind: int, clip: bytes) -> None:
    body = _form(clip)
    match kind % 5:
        case 0:
            assert _post(port, _form(b"not audio" * 1000))[0] == 400
        case 1:
            assert _post(port, _form(clip, language="xx"))[0] == 400
        case 2:
            assert _post(port, b"", claimed=10**9)[0] == 413
        case 3:
            _post(port, body[: len(body) // 2], claimed=len(body), leave=True)
        case 4:
            _post(port, body, leave=True)


@contextmanager
def running_server(setup: Setup) -> Iterator[tuple[int, psutil.Process]]:
    """Gives its port and its process."""
    options = setup.transcribe_command()[3:]
    command = [sys.executable, "-m", "asr", "serve", "--port", "0", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        assert server.stderr
        try:
            address = next(line for line in server.stderr if line.startswith("Serving"))
            yield int(address.rpartition(":")[2]), psutil.Process(server.pid)
        finally:
            server.terminate()


def load(setup: Setup) -> None:
    clips = list(islice(cycle(setup.clips), REQUESTS))
    good = [number for number in range(REQUESTS) if number % 10 != 9]
    run_python(*setup.transcribe_command(clips[0].path))  # compiles, if it must
    alone = run_python(*setup.transcribe_command(*(clips[number].path for number in good)))
    expected = {n: line.partition("\t")[2] for n, line in zip(good, alone.lines, strict=True)}

    with running_server(setup) as (port, process):
        latencies, megabytes, same = [], [], []

        def client(number: int) -> None:
            clip, sent = Path(clips[number].path).read_bytes(), time.perf_counter()
            if number not in expected:
                return _misbehave(port, number // 10, clip)
            same.append(_post(port, _form(clip)) == (200, expected[number]))
            latencies.append(time.perf_counter() - sent)
            megabytes.append(process.memory_info().rss / 1e6)

        started = time.perf_counter()
        with ThreadPoolExecutor(CLIENTS) as pool:
            list(pool.map(client, range(REQUESTS)))
        seconds = time.perf_counter() - started

    heard = sum(clips[number].duration or 0.0 for number in good)
    median, slowest = np.percentile(latencies, [50, 99])
    quarters = ", ".join(f"{part.max():.0f}" for part in np.array_split(megabytes, 4))
    print(f"{CLIENTS} clients; {sum(same)} of {len(good)} good requests got the command's text")
    print(f"latency: median {median:.2f} s, 99th percentile {slowest:.2f} s")
    print(f"peak memory in each quarter of the run: {quarters} MB")
    print(
        f"server {heard / seconds:.0f}x, command line {heard / alone.seconds:.0f}x real time: "
        f"{alone.seconds / seconds:.0%} (target: 80%)"
    )
