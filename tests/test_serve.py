import http.client
import io
import select
import signal
import socket
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import openai
import pytest
from helpers import ASR, CLIP, EXAMPLES, RATE, joined_examples, silence, write_media
from servers import serving

from asr import audio
from asr.errors import InputError
from asr.media import Upload, open_track
from asr.serving.limits import Limits

ROUTE = "/v1/audio/transcriptions"


@pytest.fixture(scope="module")
def url():
    limits = Limits(megabytes=2, minutes=0.5, stall_seconds=2)
    with serving(limits, allowed_hosts=["mine.example"]) as address:
        yield address


@pytest.fixture
def recognizer(writing):
    return writing


@pytest.fixture
def client(url):
    with openai.OpenAI(base_url=f"{url}/v1", api_key="unused", max_retries=0) as made:
        yield made


def create(client, file=CLIP, **options):
    return client.audio.transcriptions.create(file=file, model="whisper-1", **options)


def post(url, content=None, **fields):
    files = {"file": ("clip", CLIP.read_bytes() if content is None else content)}
    return httpx.post(url + ROUTE, files=files, data=fields, timeout=60)


def begin(url, length, body=b""):
    """A request whose body is left to the caller."""
    connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=30)
    headers = {"Content-Type": "multipart/form-data; boundary=b", "Content-Length": str(length)}
    connection.request("POST", ROUTE, body, headers)
    return connection


def multipart(content):
    head = b'--b\r\nContent-Disposition: form-data; name="file"; filename="x"\r\n\r\n'
    return head + content + b"\r\n--b--\r\n"


def wait_for_queue(url, depth):
    deadline = time.monotonic() + 30
    while httpx.get(f"{url}/health").json()["queue"] != depth:
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(("theirs", "ours"), [("text", "txt"), ("srt", "srt"), ("vtt", "vtt")])
def test_text_formats_are_the_command_lines(client, cli, theirs, ours):
    assert create(client, response_format=theirs) == cli("transcribe", CLIP, "--format", ours).out


def test_json_formats_fit_the_clients_types(client, recognizer):
    expected = recognizer.transcribe(CLIP)
    assert create(client).text == expected.text != ""
    both = {"response_format": "verbose_json", "timestamp_granularities": ["word", "segment"]}
    raw = client.audio.transcriptions.with_raw_response.create(file=CLIP, model="x", **both)
    result = openai.types.audio.TranscriptionVerbose.model_validate_json(raw.content, strict=True)
    assert (result.language, result.duration) == ("en", expected.duration)
    assert [(w.word, w.start, w.end, w.confidence) for w in result.words] == [
        (w.word, w.start, w.end, w.confidence) for w in expected.words
    ]
    assert [(s.text, s.start) for s in result.segments] == [
        (s.text, s.words[0].start) for s in expected.segments
    ]
    plain = create(client, response_format="verbose_json", language="EN-us", temperature=0.2)
    assert plain.segments
    assert plain.words is None


def test_a_prompt_is_hotwords_for_that_request_alone(client):
    assert "Reed it" in create(client, prompt="Ada Lovelace,Reed it twice. ...").text
    assert "reed it" not in create(client).text.lower()
    assert "opened the letter" in create(client, prompt="The letter, she said.").text
    prose = "The note was in a LETTER that she had kept."
    assert "opened the LETTER" in create(client, prompt=prose).text


def test_streamed_text_comes_in_events_and_a_late_error_as_one(client, tmp_path, monkeypatch):
    monkeypatch.setattr("asr.serving.queue.TURN", 0)
    path = write_media(tmp_path / "a.flac", joined_examples(pause=1.5)[0][: 25 * RATE], "flac")
    *deltas, done = create(client, path, stream=True)
    assert {event.type for event in deltas} == {"transcript.text.delta"}
    whole = create(client, path)
    assert "".join(event.delta for event in deltas) == done.text == whole.text
    assert (done.type, whole.usage.type, whole.usage.seconds) == (
        "transcript.text.done",
        "duration",
        25,
    )
    content = bytearray(write_media(path, silence(40), "flac").read_bytes())
    content[22:26] = RATE.to_bytes(4, "big")
    with pytest.raises(openai.APIError, match="longer than the limit"):
        list(create(client, ("a.flac", bytes(content)), stream=True))


@pytest.mark.parametrize(
    ("options", "param"),
    [
        ({"language": "fr"}, "language"),
        ({"response_format": "diarized_json"}, "response_format"),
        ({"timestamp_granularities": ["letter"]}, "timestamp_granularities"),
        ({"stream": True, "response_format": "srt"}, "stream"),
        ({"stream": True, "file": ("x.wav", b"not audio")}, "file"),
        ({"prompt": "Москва"}, "prompt"),
        ({"prompt": "word " * 500}, "prompt"),
        ({"file": ("x.wav", b"not audio")}, "file"),
        ({"file": ("x.wav", b"")}, "file"),
    ],
)
def test_a_bad_request_is_an_error_that_the_client_understands(client, options, param):
    with pytest.raises(openai.BadRequestError) as caught:
        create(client, **options)
    assert (caught.value.param, caught.value.type) == (param, "invalid_request_error")


@pytest.mark.parametrize(
    ("path", "options", "status"),
    [
        (ROUTE, {"json": {"file": "x"}}, 400),
        (ROUTE, {"data": {"file": str(CLIP)}}, 400),
        (ROUTE, {"content": b"x", "headers": {"Content-Type": "multipart/form-data"}}, 400),
        (
            ROUTE,
            {"content": b"x" * 9, "headers": {"Content-Type": "multipart/form-data; boundary=b"}},
            400,
        ),
        ("/v1/audio/translations", {}, 404),
        ("/v1/models", {}, 405),
    ],
)
def test_every_error_has_the_same_shape(url, path, options, status):
    response = httpx.post(url + path, **options)
    assert response.status_code == status
    assert set(response.json()["error"]) == {"message", "type", "param", "code"}


def test_models(client):
    assert [model.id for model in client.models.list()] == ["asr"]
    assert client.models.retrieve("whisper-1").object == "model"


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        *[("a.mp3", "mp3"), ("a.m4a", "aac"), ("a.webm", "libopus"), ("a.ogg", "libopus")],
        *[("a.flac", "flac"), ("a.aiff", "pcm_s16be"), ("a.ts", "mp2"), ("a.aac", "aac")],
    ],
)
def test_an_upload_reads_as_its_file_does(url, tmp_path, recognizer, name, codec):
    path = write_media(tmp_path / name, audio.read(CLIP), codec, 48_000)
    assert post(url, path.read_bytes()).json()["text"] == recognizer.transcribe(path).text != ""


def test_a_playlist_opens_no_other_file_or_address(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_media(tmp_path / "private.mp3", audio.read(CLIP), "mp3")
    concat = "ffconcat version 1.0\nfile private.mp3\n"
    (tmp_path / "list").write_text(concat)
    assert len(audio.read(tmp_path / "list")) > RATE  # as a file of one's own, it does work
    with socket.create_server(("127.0.0.1", 0)) as mock:
        address = f"http://127.0.0.1:{mock.getsockname()[1]}/a.mp3"
        hls = "#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:3,\n{}\n#EXT-X-ENDLIST\n"
        for text in (concat, hls.format(address), hls.format(tmp_path / "private.mp3")):
            with pytest.raises(InputError, match="the upload: not audio"):
                list(audio.read_blocks(Upload(io.BytesIO(text.encode()))))
        mock.setblocking(False)
        with pytest.raises(BlockingIOError):
            mock.accept()


def test_too_large_is_refused_before_it_is_sent_or_as_it_arrives(url, client):
    connection = begin(url, 10**10)
    assert connection.getresponse().status == 413
    connection.close()
    chunks = iter([multipart(bytes(3_000_000))])
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    assert httpx.post(url + ROUTE, content=chunks, headers=headers).status_code == 413
    with pytest.raises(openai.APIStatusError, match="limit of 2 MB"):
        create(client, ("big.wav", bytes(8_000_000)))


@pytest.mark.parametrize("header_says_so", [True, False])
def test_too_long_is_refused(url, tmp_path, header_says_so):
    content = bytearray(write_media(tmp_path / "a.flac", silence(40), "flac").read_bytes())
    if not header_says_so:
        content[22:26] = RATE.to_bytes(4, "big")
        with open_track(Upload(io.BytesIO(content))) as track:
            assert track.estimated_seconds == 1
    response = post(url, bytes(content))
    assert (response.status_code, response.json()["error"]["code"]) == (413, "audio_too_long")


def test_a_guessed_length_refuses_nothing(url, tmp_path):
    wave = np.concatenate([silence(5), *[audio.read(CLIP)] * 6])
    path = write_media(tmp_path / "a.aac", wave, "aac")
    with open_track(path) as track:
        assert track.estimated_seconds > 30 > len(wave) / RATE
    assert post(url, path.read_bytes()).status_code == 200


def test_an_unknown_codec_is_a_bad_file(url, cli, tmp_path):
    content = bytearray(CLIP.read_bytes())
    content[20] = 0x28  # the WAV header's format tag
    (tmp_path / "odd.wav").write_bytes(content)
    assert post(url, bytes(content)).json()["error"]["code"] == "invalid_file"
    cli("transcribe", "odd.wav").refused(1, "odd.wav", "codec")


def test_stalled_uploads_keep_nobody_out_and_leave_nothing(url, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    half = multipart(bytes(2_000_000))[:1_500_000]  # enough to be spooled to disk
    stalled = [begin(url, 2_000_000, half) for _ in range(Limits().queue + 1)]
    assert post(url).status_code == 200
    stalled.pop().close()
    for connection in stalled:
        assert connection.getresponse().status == 408
        connection.close()
    assert not list(tmp_path.iterdir())


def test_long_requests_take_turns_fill_the_queue_and_stop_when_abandoned(monkeypatch):
    real, working = audio.read_channels, set()

    def endless_if_large(upload, track):
        if upload.file.seek(0, 2) < 500_000:
            yield from real(upload, track)
            return
        working.add(upload)
        try:
            while True:
                time.sleep(0.01)
                yield np.zeros((1, 1), np.float32)
        finally:
            working.remove(upload)

    monkeypatch.setattr("asr.serving.queue.read_channels", endless_if_large)
    body = multipart(CLIP.read_bytes() + bytes(500_000))
    with serving(limits=Limits(queue=4)) as url:
        long = [begin(url, len(body), body) for _ in range(3)]  # more than there are threads
        wait_for_queue(url, 3)
        assert "letter" in post(url).json()["text"]
        assert len(working) == 3
        long.append(begin(url, len(body), body))
        wait_for_queue(url, 4)
        refusal = post(url)
        assert (refusal.status_code, refusal.headers["Retry-After"]) == (429, "1")
        for each in long:
            each.close()
        wait_for_queue(url, 0)
        time.sleep(0.5)
        assert not working


def test_requests_at_once_each_get_their_own_text(url, recognizer):
    def ask(number):
        path = EXAMPLES[number % 8].path
        with open(path, "rb") as file:
            response = post(url, b"junk" if number % 5 == 0 else file.read())
        expected = recognizer.transcribe(path).text if number % 5 else None
        return response.json().get("text"), expected

    with ThreadPoolExecutor(8) as pool:
        got, expected = zip(*pool.map(ask, range(30)), strict=True)
    assert got == expected


def test_the_command_serves_on_loopback_with_a_key(recognizer):
    command = [*ASR, "serve", "--port", "0", "--api-key", "sesame"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(line for line in server.stderr if "Serving" in line).split()[-1]
            assert url.startswith("http://127.0.0.1:")
            with openai.OpenAI(base_url=f"{url}/v1", api_key="sesame") as client:
                assert create(client).text == recognizer.transcribe(CLIP).text
                with pytest.raises(openai.AuthenticationError):
                    create(client.with_options(api_key="wrong"))
            assert httpx.get(f"{url}/v1/models").status_code == 401
            assert httpx.get(f"{url}/health").json()["status"] == "ok"
        finally:
            server.send_signal(signal.SIGINT)
        assert server.stderr.read() == ""


def test_a_port_in_use_and_an_empty_key_are_one_line(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        cli("serve", "--port", port).refused(1, port, "in use")
    cli("serve", "--api-key", "").refused(2, "empty")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Host": "other.example"}, 403),
        ({"Host": "other.example", "Origin": "http://other.example"}, 403),
        ({"Host": "LOCALHOST:80", "Origin": "http://localhost:80"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "mine.example"}, 200),
        ({"Origin": "https://mine.example"}, 200),
    ],
)
def test_another_site_is_refused_unless_it_is_allowed(url, headers, status):
    files = {"file": CLIP.read_bytes()}
    assert httpx.post(url + ROUTE, files=files, headers=headers).status_code == status
    for path in ("/", "/health", "/page/page.js"):
        assert httpx.get(url + path, headers=headers).status_code == status


@pytest.mark.parametrize("sent", [b"", b"GET / HTTP/1.1\r\nHost: loc"])
def test_a_connection_that_brings_no_request_is_closed(url, sent):
    with socket.create_connection(("127.0.0.1", httpx.URL(url).port), timeout=10) as idle:
        idle.sendall(sent)
        assert idle.recv(1) == b""


@pytest.mark.parametrize(
    "limits",
    [
        Limits(connections=4),
        Limits(unfinished_megabytes=0.2),
        Limits(unfinished_megabytes=0.45, uploads_held=0),
    ],
)
def test_the_stalest_uploads_make_way_when_the_server_is_full(limits):
    with serving(limits) as url:
        stalled = []
        for _ in range(6):
            stalled.append(begin(url, 2_000_000, multipart(bytes(100_000))[:100_000]))
            time.sleep(0.05)
        assert post(url).status_code == 200
        assert [each.getresponse().status for each in stalled[:2]] == [429, 429]
        for each in stalled:
            each.close()


def test_an_upload_that_trickles_is_ended(url):
    connection, started = begin(url, 1_000_000, multipart(b"")[:-9]), time.monotonic()
    while not select.select([connection.sock], [], [], 0.3)[0] and time.monotonic() < started + 20:
        connection.send(b"x")
    assert time.monotonic() < started + 20
    assert connection.getresponse().status == 408
    connection.close()
