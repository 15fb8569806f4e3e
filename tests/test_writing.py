"""Punctuation, capitals, digits, paragraphs and channels."""

import json
import os
import shutil
from itertools import pairwise

import numpy as np
import pytest
from helpers import CLIP, EXAMPLES, RATE, SAID, said, silence, word_errors, write_media
from hypothesis import given
from hypothesis import strategies as st

import asr
from asr import Segment, Transcript, Word, audio, paths
from asr.folder import PUNCTUATION
from asr.output.formats import render
from asr.output.subtitles import cues
from asr.punctuation.labels import COMMA, FULL_STOP, QUESTION, label
from asr.punctuation.numbers import find_numbers
from asr.punctuation.tagger import Tagger
from asr.punctuation.writer import Writer
from asr.text.normalise import normalise

WAVE = audio.read(CLIP)
AMBIGUOUS = (
    "a twenty second delay, point five percent, a couple hundred fifty dollars, "
    "fifteen twenty minutes, about ten fifteen minutes, five to ten thousand dollars, "
    "half a million dollars, at one point two men came, in May two people died, "
    "one hundred and twenty thirty, ten thousand ten thousand"
)


@pytest.fixture(scope="module")
def tagger():
    return Tagger(paths.BUNDLED_MODEL / PUNCTUATION)


def timed(text, start=0.0):
    words = enumerate(text.split())
    return Segment(tuple(Word(w, start + 0.4 * n, start + 0.4 * n + 0.35, 0.9) for n, w in words))


def write(tagger, text, hotwords=(), language="en"):
    return Writer(tagger, language, hotwords, live=False).finish([timed(text)])[0]


def with_digits(text):
    words = text.split()
    for start, end, digits in reversed(list(find_numbers(words))):
        words[start:end] = [digits]
    return " ".join(words)


def test_a_sentence_gets_marks_capitals_and_digits_and_keeps_its_times(tagger):
    segment = write(tagger, "on march third nineteen eighty four ada paid twenty five dollars")
    assert segment.text == "On March 3rd, 1984, Ada paid $25."
    times = [edge for word in segment.words[3::2] for edge in (word.start, word.end)]
    assert times == pytest.approx([1.2, 2.35, 2.8, 3.15])
    assert write(tagger, "what time is it").text == "What time is it?"


@pytest.mark.parametrize(
    ("spoken", "written"),
    [
        ("one hundred and five", "105"),
        ("a hundred and fifty euros", "€150"),
        ("twenty three thousand four hundred", "23,400"),
        ("two point five billion dollars", "$2.5 billion"),
        ("five dollars and twenty cents", "$5.20"),
        ("three percent", "3%"),
        ("in twenty twenty one and nineteen oh five", "in 2021 and 1905"),
        ("two thousand and nine", "2009"),
        ("the nineteen eighties", "the 1980s"),
        ("at ten thirty", "at 10:30"),
        ("the twenty first century", "the 21st century"),
        ("the third of May", "the 3rd of May"),
        ("July four seventeen seventy six", "July 4 1776"),
        ("forty second street", "42nd street"),
        ("one point twenty five million dollars", "$1.25 million"),
        ("five dollars fifty", "$5.50"),
        *[(same, same) for same in AMBIGUOUS.split(", ")],
        ("between one hundred and two hundred", "between 100 and 200"),
        ("five five five oh one two three", "555-0123"),
        *[(same, same) for same in ("one of the first two", "you may second it", "ten thirty")],
        *[(same, same) for same in ("a hundred times", "one two three", "two thirds", "a point")],
    ],
)
def test_numbers(spoken, written):
    assert with_digits(spoken) == written


@given(st.integers(0, 10**10), st.sampled_from(["{:,}", "${:,}", "{:,}%", "{:,}.05"]))
def test_a_written_number_is_read_as_it_was_spoken(number, shape):
    spoken = normalise(shape.format(number), "en")
    assert normalise(with_digits(spoken), "en") == spoken or 2000 < number < 2100


SOME = "i i'm what is the mister new york nasa iphone zzyzx one two twenty nineteen dollars may"


@given(st.lists(st.lists(st.sampled_from(SOME.split()), min_size=1), max_size=4), st.booleans())
def test_no_spoken_word_is_changed_added_or_dropped(tagger, phrases, live):
    segments = [timed(" ".join(words), 100 * n) for n, words in enumerate(phrases)]
    writer = Writer(tagger, "en", ["New-York"], live=live)
    written = [each for segment in segments for each in writer.feed([segment])] + writer.finish()
    for before, after in zip(segments, written, strict=True):
        spoken = before.text.replace("dollars", "dollar")
        assert normalise(after.text, "en").replace("dollars", "dollar") == spoken
        assert (after.start, after.end) == (before.start, before.end)
        assert all(a.end <= b.start for a, b in pairwise(after.words))


def test_a_hotword_keeps_its_spelling(tagger, cli):
    hotwords = ["eBPF", "GPT-4", "van Gogh", "kubectl"]
    text = write(tagger, "ebpf and gpt four met van gogh with kubectl", hotwords).text
    assert [each for each in hotwords if each in text] == hotwords
    assert write(tagger, "it is a job at yahoo", ["Yahoo!", "A+"]).text == "It is a job at Yahoo!"
    assert (
        "leave the room"
        in cli("transcribe", CLIP.with_name("window.wav"), "--hotword", "leave the room now").out
    )
    assert "21 apples" in write(tagger, "he bought twenty one apples", ["One"]).text
    assert "the LeTTer" in cli("transcribe", CLIP, "--hotword", "LeTTer").out
    assert cli("transcribe", CLIP, "--hotword", "LeTTer", "--plain").out == SAID + "\n"


def test_errors_are_counted_in_spoken_words(cli):
    assert cli("evaluate", "examples", "--hypotheses", "h.jsonl").status == 0
    with open("h.jsonl") as file:
        assert SAID in [json.loads(line)["pred_text"] for line in file]


def test_labels_tell_abbreviations_from_sentence_ends():
    found = label('"Why?" asked Mr. J. Lee--twice. Is it $5?', "en")
    marks = {each.word: each.mark for each in found if each.mark}
    assert marks == {"why": COMMA, "lee": COMMA, "twice": FULL_STOP, "dollars": QUESTION}


def test_a_tagger_learns_a_users_own_text_and_language(cli, tmp_path, tiny_run):
    model = shutil.copytree(tiny_run / "model", tmp_path / "model")
    config = json.loads((model / "config.json").read_text())
    (model / "config.json").write_text(json.dumps(config | {"language": "de"}))
    assert cli("transcribe", CLIP, "--model", model).out == SAID + "\n"
    (tmp_path / "t.txt").write_text(
        "Title\n\n" + "She opened the Letter، and read it twice۔\n" * 80
    )
    call = ("lm", "punctuation", "t.txt", "--model", model, "--out", model, "--max-steps", 12)
    assert cli(*call).status == 0
    assert (
        cli("transcribe", CLIP, "--model", model).out
        == "She opened the Letter، and read it twice۔\n"
    )
    cli(*call).refused(2, "--overwrite")
    (tmp_path / "t.txt").write_text(f"{SAID}\n" * 200)
    cli(*call, "--overwrite").refused(1, "punctuated")


def test_long_text_has_paragraphs_and_cues_end_with_sentences():
    sentence = "One two three, four five six seven."
    segments = tuple(timed(sentence, 2.8 * n + (n >= 11)) for n in range(40))
    text = render(Transcript(segments, 200), "", "txt")
    assert text.split() == sentence.split() * 40
    assert len(text.partition("\n\n")[0].split()) == 11 * 7
    assert all(
        each.strip().endswith(".") and len(each.split()) <= 140 for each in text.split("\n\n")
    )
    assert [cue.lines for cue in cues([timed(f"{sentence} " * 3)])] == [[sentence]] * 3


def test_skip_existing_does_what_is_new_or_changed_and_loses_no_correction(cli, tmp_path):
    (tmp_path / "in").mkdir()
    for name in "ab":
        shutil.copy(CLIP, f"in/{name}.wav")
    call = ("transcribe", "in", "--output-dir", "out", "--skip-existing", "--plain")
    assert cli(*call).status == 0
    for name in "ab":
        (tmp_path / f"out/{name}.txt").write_text("mine")
    os.utime("out/b.txt", (0, 0))
    shutil.copy(CLIP, "in/c.wav")
    assert cli(*call).status == 0
    found = {path.name: path.read_text().strip() for path in (tmp_path / "out").iterdir()}
    assert found == {"a.txt": "mine", "b.txt": SAID, "b.txt.old": "mine", "c.txt": SAID}


def make_call(crosstalk=0.0, wait=0.0):
    """Four turns, each of which starts half a second before the last has ended."""
    call, at = np.zeros((round((20 + wait) * RATE), 2), np.float32), 0
    for turn, clip in enumerate(EXAMPLES[:4]):
        wave = clip.read()
        call[at : at + len(wave), turn % 2] = wave * (1, 0.3)[turn % 2]
        at += len(wave) - RATE // 2 + round(wait * RATE) * (turn == 0)
    return call + crosstalk * call[:, ::-1]


@pytest.mark.parametrize(("crosstalk", "wait"), [(0, 0), (0.05, 0), (0, 130)])
def test_a_calls_turns_come_in_order_with_their_channels(recognizer, crosstalk, wait):
    segments = recognizer.transcribe(make_call(crosstalk, wait), RATE).segments
    assert [each.channel for each in segments] == [1, 2, 1, 2]
    assert sum(word_errors(said(c), s.text) for c, s in zip(EXAMPLES, segments, strict=False)) <= 4


def test_a_call_may_start_late(recognizer):
    call = np.concatenate([np.zeros((130 * RATE, 2), np.float32), make_call()])
    segments = recognizer.transcribe(call, RATE).segments
    assert [each.channel for each in segments] == [1, 2, 1, 2]
    assert segments[0].start == pytest.approx(130.15, abs=0.15)


def test_a_live_call_is_split_once_both_have_spoken(recognizer):
    stream = recognizer.stream(RATE)
    segments = stream.feed(make_call()) + stream.finish()
    assert [each.channel for each in segments] == [1, 2, 1, 2]


@pytest.mark.parametrize("format", ["txt", "json", "srt", "vtt"])
def test_every_format_names_the_channel(cli, tmp_path, format):
    write_media(tmp_path / "call.wav", make_call().T)
    out = cli("transcribe", "call.wav", "--format", format).out
    if format == "json":
        assert [each["channel"] for each in json.loads(out)["segments"]] == [1, 2, 1, 2]
    else:
        assert (out.count("Channel 1: "), out.count("Channel 2: ")) >= (2, 2)
    assert (
        "hannel" not in cli("transcribe", "call.wav", "--format", format, "--channels", "mix").out
    )


@pytest.mark.parametrize("right", ["same", "faint", "late", "hiss", "dead"])
@pytest.mark.parametrize("repeats", [1, 50])
def test_ordinary_stereo_says_nothing_twice(recognizer, right, repeats):
    left = np.tile(np.append(WAVE, silence(0.5)), repeats)
    hiss = np.random.default_rng(0).normal(0, 0.003, len(left))
    other = {
        "same": left,
        "faint": left / 4 + hiss / 5,
        "late": np.roll(left, 40),
        "hiss": hiss,
        "dead": 0 * left,
    }
    transcript = recognizer.transcribe(np.stack([left, other[right]], axis=1), RATE)
    assert {each.channel for each in transcript.segments} == {None}
    assert word_errors(f"{SAID} " * repeats, transcript.text) <= repeats


def test_split_overrides_the_choice(recognizer):
    segments = recognizer.transcribe(np.stack([WAVE] * 2, axis=1), RATE, channels="split").segments
    assert [(each.channel, each.text) for each in segments] == [(1, SAID), (2, SAID)]
    with pytest.raises(asr.UsageError, match="auto, mix or split"):
        recognizer.transcribe(CLIP, channels="both")
