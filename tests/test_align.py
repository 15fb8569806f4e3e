import json

import numpy as np
import pytest
import torch
import torchaudio
from helpers import CLIP, EXAMPLES, RATE, SAID, joined_examples, said, write_media
from hypothesis import given
from hypothesis import strategies as st

from asr.alignment.align import shared_runs, spoken_words
from asr.corpora.load import load_corpus
from asr.decoding.forced import forced_path
from asr.text.units import frames_needed
from asr.transcript import Word

TEXTS = [clip.text for clip in EXAMPLES]
UNSPOKEN = "Quarterly figures suggest strong demand for industrial pumps throughout Scandinavia."


@pytest.fixture
def align(cli, tmp_path):
    def run(texts, *options, wave=None):
        write_media(tmp_path / "talk.wav", joined_examples(pause=0.5)[0] if wave is None else wave)
        (tmp_path / "talk.txt").write_text("\r\n\r\n".join(texts), encoding="utf-8-sig")
        return cli("align", "talk.wav", "talk.txt", *options)

    return run


@given(st.lists(st.integers(1, 3), min_size=1, max_size=6), st.integers(0, 8), st.integers(0, 99))
def test_forced_alignment_matches_torchaudio(units, spare, seed):
    torch.manual_seed(seed)
    log_probs = torch.randn(frames_needed(units) + spare, 4).log_softmax(1)
    expected, _ = torchaudio.functional.forced_align(log_probs[None], torch.tensor([units]))
    assert (
        forced_path(log_probs.numpy(), np.array(units, np.int32)).tolist() == expected[0].tolist()
    )


@given(st.integers(3, 5), st.lists(st.sampled_from("abcdefghix"), max_size=3))
def test_words_heard_in_other_speech_stay_with_their_own_sentence(split, stray):
    text = list("abcdefghi")
    spoken = [(word, 0.9) for word in text]
    spoken[split:split] = [(word, 0.5) for word in [*stray, "x"]]
    heard = [Word(word, at, at + 1, sure) for at, (word, sure) in enumerate(spoken)]
    assert shared_runs(text, heard) == [(0, heard[:split]), (split, heard[split - len(text) :])]


def test_words_keep_their_spelling_and_get_their_times(align):
    texts = [text.replace("twenty one", "21").replace("Hello,", "“Hello” —") for text in TEXTS]
    result = align(texts)
    assert "warning" not in result.err
    words = json.loads(result.out)["words"]
    assert [word["word"] for word in words] == " ".join(texts).split()
    times = [word[edge] for word in words for edge in ("start", "end")]
    assert times == sorted(times)
    firsts = np.cumsum([0, *(len(text.split()) for text in texts)])[:-1]
    assert [words[at]["start"] for at in firsts] == pytest.approx(
        joined_examples(0.5)[1] + 0.25, abs=0.2
    )


def test_a_single_word_can_be_aligned(align):
    wave = joined_examples(0)[0][round(2.3 * RATE) : round(3.5 * RATE)]
    [word] = json.loads(align(["Afternoon."], wave=wave).out)["words"]
    assert word["confidence"] > 0
    assert word["end"] - word["start"] > 0.4


def test_text_that_is_not_spoken_is_named_and_derails_nothing(align):
    result = align([*[UNSPOKEN] * 5, *TEXTS[:4], UNSPOKEN, *TEXTS[4:]])
    assert result.status == 0
    assert result.err.count('"Quarterly figures') == 2
    unheard = [word["word"] for word in json.loads(result.out)["words"] if word["confidence"] == 0]
    assert unheard == UNSPOKEN.split() * 6


def test_another_text_is_refused(align):
    align([UNSPOKEN] * 6).refused(1, "talk.txt does not match talk.wav")


def test_an_empty_text_is_refused(cli, tmp_path):
    (tmp_path / "empty.txt").write_text("\n - \n")
    cli("align", CLIP, "empty.txt").refused(1, "empty.txt", "no words")


def test_a_manifest_leaves_out_what_does_not_match(align, cli, tmp_path):
    result = align([*TEXTS[:2], *TEXTS[3:5], UNSPOKEN, *TEXTS[6:]], "--format", "manifest")
    (tmp_path / "cut.jsonl").write_text(result.out, encoding="utf-8")
    assert [clip.text for clip in load_corpus("cut.jsonl")] == [
        " ".join(TEXTS[at : at + 2]) for at in (0, 3, 6)
    ]
    assert json.loads(cli("evaluate", "cut.jsonl", "--json").out)["wer"] < 0.2


def test_a_real_chapter_is_cut_into_clips_that_say_their_text(real_clips, align, cli, tmp_path):
    clips = real_clips[:20]
    result = align(
        map(said, clips), "--format", "manifest", wave=np.concatenate([c.read() for c in clips])
    )
    (tmp_path / "cut.jsonl").write_text(result.out, encoding="utf-8")
    cut = load_corpus("cut.jsonl")
    assert max(clip.duration for clip in cut) <= 16
    assert sum(len(clip.text.split()) for clip in cut) > 0.9 * sum(
        len(c.text.split()) for c in clips
    )
    assert json.loads(cli("evaluate", "cut.jsonl", "--json").out)["wer"] < 0.4


@pytest.mark.parametrize(
    "subtitles",
    [
        "1\r\n00:00:00,000 --> 00:00:01,000\r\n<i>she opened</i>\r\nthe letter\r\n\r\n"
        "2\r\n00:00:01,000 --> 00:00:03,000\r\n{\\an8}and read it twice\r\n",
        "\ufeffWEBVTT\n\nNOTE by me\n\n"
        "first\n00:00.000 --> 00:01.000 line:0\n<v Ann>she opened the\n\n"
        "00:01.000 --> 00:03.000\nletter and read&nbsp;it twice",
        "[Events]\nDialogue: 0,0:00:00.00,0:00:03.00,Main,,0,0,0,,"
        "she opened the letter\\Nand read it twice",
    ],
    ids=["srt", "vtt", "ass"],
)
def test_of_subtitles_only_the_text_is_aligned(subtitles, cli, tmp_path):
    (tmp_path / "a.srt").write_bytes(subtitles.encode())
    assert json.loads(cli("align", CLIP, "a.srt").out)["text"] == SAID


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("paid $5 million now", "paid|five|million dollars|now"),
        ("10 km [loud noise] on", "ten|kilometers|||on"),
        ("2 1/2 cups", "two|and a half|cups"),
        ("1 2 3 4 5 $6 billion", "one|two|three|four|five|six|billion dollars"),
    ],
)
def test_a_token_is_spoken_as_its_neighbours_demand(text, expected):
    assert "|".join(map(" ".join, spoken_words(text, "en"))) == expected
