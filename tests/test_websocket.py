import json
import time
from contextlib import suppress
from itertools import groupby

import httpx
import numpy as np
import pytest
from helpers import CLIP, RATE, SAID, silence
from scipy.signal import resample_poly
from servers import serving
from websockets.exceptions import ConnectionClosedError, ConnectionClosedOK, InvalidStatus
from websockets.sync.client import connect

from asr import audio
from asr.serving import vosk
from asr.serving.limits import Limits

WAVE = np.concatenate([audio.read(CLIP), silence(1.5), audio.read(CLIP)])


@pytest.fixture(scope="module")
def url():
    with serving(Limits(minutes=0.5, streams=2, stall_seconds=2)) as address:
        yield address.replace("http", "ws")


def talk(url, wave, config=None, **options):
    """As Vosk's example client does."""
    data = audio.as_pcm(wave)
    with connect(url, **options) as socket:
        if config:
            socket.send(json.dumps({"config": config}))
        answers = []
        for message in [*(data[at : at + 6400] for at in range(0, len(data), 6400)), '{"eof" : 1}']:
            socket.send(message)
            answers.append(json.loads(socket.recv(60)))
        with pytest.raises(ConnectionClosedOK):
            socket.recv(60)
    return answers


def wait_for_streams(url, count):
    deadline = time.monotonic() + 30
    while httpx.get(url.replace("ws", "http") + "/health").json()["streams"] != count:
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_each_message_gets_one_answer_in_vosks_shape(url, recognizer):
    answers = talk(url, WAVE, {"sample_rate": RATE})
    assert {tuple(answer) for answer in answers} == {("partial",), ("result", "text")}
    assert {"partial": "she opened the letter"} in answers
    stream = recognizer.stream(RATE)
    assert [answer["result"] for answer in answers if "text" in answer] == [
        [{"word": w.word, "start": w.start, "end": w.end, "conf": w.confidence} for w in each.words]
        for each in stream.feed(audio.as_pcm(WAVE)) + stream.finish()
    ]
    assert answers[-1]["text"] == SAID


def test_a_busy_server_repeats_the_provisional_text_and_gives_the_same_results(url, monkeypatch):
    idle, data, busy = talk(url, WAVE, {"sample_rate": RATE}), audio.as_pcm(WAVE), []
    with connect(url) as socket:
        socket.send(json.dumps({"config": {"sample_rate": RATE}}))
        for message in [*(data[at : at + 6400] for at in range(0, len(data), 6400)), '{"eof" : 1}']:
            socket.send(message)
            busy.append(json.loads(socket.recv(60)))
            if busy[-1] == {"partial": "she opened the letter"}:
                monkeypatch.setattr(vosk, "BUSY", 0)
    assert [each for each in busy if "text" in each] == [each for each in idle if "text" in each]
    since = busy[busy.index({"partial": "she opened the letter"}) :]
    shown = [text for text, _ in groupby(each.get("partial") for each in since)]
    assert shown == ["she opened the letter", None, "", None]


def test_the_default_rate_is_8000_and_words_can_be_left_out(url):
    assert "letter" in talk(url, resample_poly(WAVE, 1, 2))[-1]["text"]
    assert talk(url, WAVE, {"sample_rate": 16000.0, "words": 0})[-1] == {"text": SAID}
    assert talk(url, silence(1))[-1] == {"text": ""}


@pytest.mark.parametrize(
    ("phrases", "text", "tags"),
    [
        (["open the door", SAID, "[unk]"], SAID, None),
        (["open the door", "[unk]"], "", None),
        ("public <a> = she opened the (letter {mail} | door) and read it twice;", SAID, ["mail"]),
    ],
)
def test_a_phrase_list_is_a_grammar(url, phrases, text, tags):
    answer = talk(url, audio.read(CLIP), {"sample_rate": RATE, "phrase_list": phrases})[-1]
    assert (answer["text"], answer.get("tags")) == (text, tags)


@pytest.mark.parametrize(
    ("messages", "code"),
    [
        (["hello"], "invalid_value"),
        (['{"config": {"sample_rate": "fast"}}', b"00"], "invalid_value"),
        (['{"config": {"sample_rate": 0}}', b"00"], "invalid_value"),
        (['{"config": {"phrase_list": [1]}}', b"00"], "invalid_value"),
        (['{"config": {"phrase_list": ["\u043c\u0438\u0440"]}}', b"00"], "invalid_value"),
        ([bytes(31 * 16000)], "audio_too_long"),
        ([], "stream_stalled"),
    ],
)
def test_a_bad_or_silent_client_is_told_why_and_dropped(url, messages, code):
    with connect(url) as socket:
        for message in messages:
            socket.send(message)
        assert json.loads(socket.recv(60))["error"]["code"] == code
        with pytest.raises(ConnectionClosedError, match=code):
            socket.recv(60)


def test_a_client_that_trickles_is_dropped(url):
    with connect(url) as socket:
        for _ in range(40):
            time.sleep(0.2)
            with suppress(ConnectionClosedError):
                socket.send(b"00")
            if "error" in (answer := socket.recv(60)):
                break
    assert "stream_stalled" in answer


def test_one_stream_too_many_is_refused_until_another_goes(url):
    wait_for_streams(url, 0)
    with connect(url), connect(url) as second:
        with pytest.raises(InvalidStatus) as caught:
            connect(url).__enter__()
        assert caught.value.response.status_code == 429
        assert b"limit of 2 streams" in caught.value.response.body
        second.close_socket()  # with no goodbye
        wait_for_streams(url, 1)
        assert talk(url, silence(0.1))[-1] == {"text": ""}


def test_the_key_and_the_origin_rules_hold():
    with serving(api_key="sesame") as address:
        url, right = address.replace("http", "ws"), {"Authorization": "Bearer sesame"}
        for options, status in (
            ({}, 401),
            ({"additional_headers": {"Authorization": "Bearer wrong"}}, 401),
            ({"subprotocols": ["key.zz"]}, 401),
            ({"additional_headers": right, "origin": "https://other.example"}, 403),
        ):
            with pytest.raises(InvalidStatus) as caught:
                talk(url, silence(0.1), **options)
            assert caught.value.response.status_code == status
        assert talk(url, silence(0.1), additional_headers=right)
        assert talk(url.replace("//", "//any:sesame@"), silence(0.1))
        assert talk(url, silence(0.1), subprotocols=["key." + b"sesame".hex()], origin=address)
