"""`check_small_install.py VENV`: uses an install without torch as its documentation says."""

import subprocess
import sys
from pathlib import Path

import httpx
from helpers import CLIP, SAID
from websockets.sync.client import connect

venv = Path(sys.argv[1]).resolve()
asr = venv / "bin/asr"


def run(*arguments):
    return subprocess.run([asr, *arguments], capture_output=True, text=True, cwd=venv)


assert not list(venv.glob("lib/*/site-packages/torch"))
assert "Zorbulon" not in (out := run("transcribe", CLIP, "--hotword", "Zorbulon 2").stdout)
assert "the letter" in out
assert "the letter" in run("spot", CLIP, "--keyword", "the letter").stdout
(venv / "phrases.txt").write_text(SAID)
assert run("transcribe", CLIP, "--grammar", "phrases.txt").stdout == SAID + "\n"
for call in (["train"], ["evaluate", "examples"], ["inspect", CLIP, "--out", "x.png"]):
    [line] = [each for each in run(*call).stderr.splitlines() if not each.startswith("Model")]
    assert "small install" in line

with subprocess.Popen([asr, "serve", "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
    try:
        url = next(line for line in server.stderr if "Serving" in line).split()[-1]
        files = {"file": CLIP.read_bytes()}
        assert "the letter" in httpx.post(f"{url}/v1/audio/transcriptions", files=files).text
        with connect(url.replace("http", "ws")) as socket:
            socket.send(bytes(1600))
            assert socket.recv() == '{"partial": ""}'
    finally:
        server.terminate()

megabytes = sum(path.lstat().st_size for path in venv.rglob("*")) / 1e6
print(f"The small install works, and takes {megabytes:.0f} MB.")
assert megabytes < 600
