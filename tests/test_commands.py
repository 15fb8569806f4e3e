"""Grammars and keywords."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import ASR, CLIP, EXAMPLES, RATE, SAID, joined_examples, silence, write_media
from hypothesis import given
from hypothesis import strategies as st

import asr
from asr import audio
from asr.decoding.grammar import GrammarDecoder
from asr.decoding.keywords import PADDING, keyword_scores
from asr.text.jsgf import read_grammar
from asr.text.units import BLANK, ENGLISH_LETTERS

WAVE = audio.read(CLIP)
JSGF = """#JSGF V1.0 UTF-8 en;
/* What she may do. */
grammar post;
<thing> = /2/ letter {mail} | /1/ "front door" {door};  // weights are passed over
public <story> = She (opened {open} | closed {close}) the <post.thing> [and read it <times>];
<times> = once {1} | twice {2} | 3 times {3};
"""


def decoder_of(grammar):
    return GrammarDecoder(read_grammar(grammar), "letters", ENGLISH_LETTERS, "xx", plain=True)


def spelt(text):
    units = [u for letter in text for u in (ENGLISH_LETTERS.index(letter), BLANK)]
    return np.log(np.eye(len(ENGLISH_LETTERS), dtype=np.float32)[units] + 1e-20)


WORDS = ["ab", "cd", "ef"]
RULES = st.recursive(
    st.sampled_from([(word, f"{word} ") for word in WORDS]),
    lambda inner: st.one_of(
        st.tuples(inner, inner).map(lambda p: (f"{p[0][0]} {p[1][0]}", p[0][1] + p[1][1])),
        st.tuples(inner, inner).map(
            lambda p: (f"({p[0][0]} | {p[1][0]})", f"({p[0][1]}|{p[1][1]})")
        ),
        inner.map(lambda p: (f"[{p[0]}]", f"({p[1]})?")),
        inner.map(lambda p: (f"({p[0]})*", f"({p[1]})*")),
        inner.map(lambda p: (f"({p[0]})+", f"({p[1]})+")),
    ),
    max_leaves=6,
)


@given(RULES)
def test_a_grammar_accepts_what_its_regular_expression_does(rule):
    decoder = decoder_of(f"public <a> = {rule[0]};")
    for words in np.random.default_rng(0).choice(WORDS, (30, 3)).tolist():
        for said in (words[:1], words[:2], words):
            text = " ".join(said)
            heard = [each.words for each in decoder(spelt(text))]
            assert heard == [said] * bool(re.fullmatch(rule[1], f"{text} "))


def test_a_rule_may_end_with_itself():
    decoder = decoder_of("public <a> = ab {x} <b> | cd; <b> = ef <a>;")
    [found] = decoder(spelt("ab ef ab ef cd"))
    assert (len(found.words), found.tags) == (5, ("x", "x"))
    assert decoder(spelt("ab ef")) == []


@pytest.mark.parametrize(
    "grammar",
    [["pay $5 million  # a lot"], "grammar a.b; public <c> = pay <a.b.d>; <d> = $5 million;"],
)
def test_an_amount_is_read_as_a_whole(grammar):
    decoder = GrammarDecoder(read_grammar(grammar), "letters", ENGLISH_LETTERS, "en", plain=False)
    assert decoder(spelt("pay five million dollars"))[0].words == ["pay", "$5 million"]


def test_millions_of_sentences_make_a_small_graph():
    decoder = decoder_of(f"public <a> = {'<d> ' * 12}; <d> = ab | cd | ef | gh;")
    assert len(decoder._graph.columns) < 400


def test_tags_and_spellings_come_back_in_every_interface(cli, tmp_path):
    (tmp_path / "post.gram").write_text("\ufeff" + JSGF.replace("\n", "\r\n"), encoding="utf-8")
    result = json.loads(cli("transcribe", CLIP, "--grammar", "post.gram", "--format", "json").out)
    [segment] = result["segments"]
    assert (segment["text"], segment["tags"]) == (SAID.capitalize(), ["open", "mail", "2"])
    stream = asr.Recognizer(grammar=tmp_path / "post.gram", plain=True).stream(RATE)
    [live] = stream.feed(np.append(WAVE, silence(1.5)))
    assert (live.text, live.tags) == (SAID, ("open", "mail", "2"))


def test_other_speech_gives_nothing_and_each_command_its_own_segment():
    recognizer = asr.Recognizer(grammar=["# mine", "", SAID, "turn on the light"])
    wave, starts = joined_examples(pause=0.8)
    segments = recognizer.transcribe(
        np.concatenate([wave, WAVE, silence(0.8), WAVE]), RATE
    ).segments
    assert [each.text for each in segments] == [SAID] * 3
    [start] = [at for at, clip in zip(starts, EXAMPLES, strict=True) if clip.path == str(CLIP)]
    assert segments[0].start == pytest.approx(start + 0.1, abs=0.2)


def test_a_pause_inside_a_command_and_an_unknown_word_do_no_harm(recognizer):
    at = round(recognizer.transcribe(CLIP).words[4].start * RATE)
    wave = np.concatenate([WAVE[:at], silence(1.5), WAVE[at:]])
    sentence = SAID.replace("twice", "twyce")
    assert asr.Recognizer(grammar=[sentence]).transcribe(wave, RATE).text == sentence


def test_a_sentence_with_one_quite_other_word_is_refused():
    assert asr.Recognizer(grammar=[SAID.replace("letter", "cupboard")]).transcribe(CLIP).text == ""


def test_a_model_with_letters_alone_takes_a_grammar(tiny_run):
    folder = asr.Recognizer(tiny_run).folder
    del folder.heads["phones"]
    assert asr.Recognizer(folder, grammar=[SAID, "open up"]).transcribe(CLIP).text == SAID


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("public <a> = x\n<b> = y;", 2, "; is missing"),
        ("\npublic <a> = (x | y;", 2, "expected )"),
        ("public <a> = x | ;", 1, "expected a word"),
        ("public <a> = x;\n\npublic <c> = <A>;", 3, "did you mean <a>"),
        ("public <a> = x;\n<a> = y;", 2, "twice"),
        ("<a> = x;", 1, "public"),
        ("public <a> = x {y;", 1, "no partner"),
        ("public <a> = x", 1, "expected ;"),
        ("#JSGF V1.0;\nimport <b.*>;", 2, "import"),
        ("\npublic <a> = <a> x | y;", 2, "contains itself"),
        ("public <a> = x <b> y | z;\n<b> = <a>;", 1, "contains itself"),
        ("\npublic <a> = x <a>;", 2, "never ends"),
        ("go\nмир", 2, "alphabet"),
        ("go\nturn [on | off]", 2, "JSGF"),
    ],
)
def test_a_mistake_gets_its_line_and_cause(cli, tmp_path, text, line, cause):
    (tmp_path / "g").write_text(text, encoding="utf-8")
    cli("transcribe", CLIP, "--grammar", "g").refused(1, f"g:{line}:", cause)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n\n", "no words"),
        ("go\n" * 400_000, "limit"),
        (
            "public <0> = go;" + "".join(f"public <{n + 1}> = <{n}> <{n}>;" for n in range(40)),
            "limit",
        ),
        (f"public <a> = {'(' * 5000}x{')' * 5000};", "nested"),
    ],
    ids=["empty", "long", "doubling", "deep"],
)
def test_an_empty_or_huge_grammar_is_refused(cli, tmp_path, text, cause):
    (tmp_path / "g").write_text(text)
    cli("transcribe", CLIP, "--grammar", "g").refused(1, cause)


def test_a_keyword_is_found_once_each_time_wherever_the_windows_fall(recognizer):
    spotter, letter = (
        asr.Spotter(["The Letter", "photograph"]),
        recognizer.transcribe(CLIP).words[3],
    )
    wave = np.concatenate([silence(22.8), *[np.append(WAVE, silence(0.3))] * 3, EXAMPLES[0].read()])
    stream = spotter.stream(RATE)
    live = [each for chunk in np.array_split(wave, 77) for each in stream.feed(chunk)]
    ends = [22.8 + letter.end + n * (len(WAVE) / RATE + 0.3) for n in range(3)]
    for found in (spotter.spot(wave, RATE), live + stream.finish()):
        assert [each.keyword for each in found] == ["The Letter"] * 3
        assert [each.end for each in found] == pytest.approx(ends, abs=0.13)
        assert all(0.5 < each.score <= 1 for each in found)


def test_spot_prints_each_detection_and_names_each_bad_file(cli, tmp_path):
    write_media(tmp_path / "a\tb.wav", WAVE)
    result = cli("spot", "a\tb.wav", "gone.wav", "--keyword", "opened", "read it twice")
    assert (result.status, len(result.errors)) == (1, 1)
    rows = [line.split("\t") for line in result.out.splitlines()]
    assert [(row[0], row[4]) for row in rows] == [
        ("a\\tb.wav", "opened"),
        ("a\\tb.wav", "read it twice"),
    ]
    command = [
        *ASR,
        "spot",
        "-",
        "--raw",
        str(RATE),
        "--keyword",
        "read it twice",
        "--format",
        "json",
    ]
    found = json.loads(subprocess.check_output(command, input=audio.as_pcm(WAVE)))
    assert list(found) == ["path", "keyword", "start", "end", "score"]
    assert found["start"] == pytest.approx(float(rows[1][1]), abs=0.1)


def test_a_short_keyword_gets_a_warning_and_a_bad_one_an_error(cli):
    assert "too short" in cli("spot", CLIP, "--keyword", "go").err
    assert "too short" not in cli("spot", CLIP, "--keyword", "computer").err
    cli("spot", CLIP, "--keyword", "?!").refused(2, "empty")
    cli("spot", CLIP, "--keyword", "computer", "--sensitivity", "2").refused(2, "between")


def test_a_faint_unit_passes_for_a_pause_only_after_mmi():
    log_probs = np.log([[0.35, 0.05, 0.6]])
    ctc, mmi = (keyword_scores(log_probs, sharpness, ends=True)[PADDING] for sharpness in (1, 0.7))
    unit, edge = 2, -1
    assert ctc[edge] < ctc[unit] == 0
    assert mmi[unit] < mmi[edge] == 0


def test_sensitivity_trades_misses_for_false_alarms():
    found = [len(asr.Spotter("open the ladder", sensitivity=s).spot(CLIP)) for s in (0, 1)]
    assert found == [0, 1]


def test_the_documented_assistant_wakes_and_obeys():
    page = (Path(__file__).parents[1] / "docs/commands.md").read_text(encoding="utf-8")
    program = page.split("```python")[1].partition("```")[0]
    hello, window = (audio.read(CLIP.with_name(f"{name}.wav")) for name in ("hello", "window"))
    sound = audio.as_pcm(np.concatenate([window, silence(2), hello, window, silence(2)]))
    assert subprocess.check_output([sys.executable, "-c", program], input=sound).splitlines() == [
        b"Yes?",
        b"please close the window before you leave the room ('close', 'window')",
    ]
