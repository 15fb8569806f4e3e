from itertools import pairwise

import av
import pytest
from helpers import EXAMPLES, joined_examples, write_media
from hypothesis import given
from hypothesis import strategies as st

from asr import Segment, Word
from asr.output.subtitles import LINE, PAUSE, cues, srt, vtt


def read_back(path):
    """Each cue's start and text, as FFmpeg shows it."""
    with av.open(path) as file:
        packets = [packet for packet in file.demux() if packet.size]
        shown = [packet.decode()[0].dialogue.decode() for packet in packets]
        return [(float(p.pts * p.time_base), text) for p, text in zip(packets, shown, strict=True)]


@given(
    st.lists(
        st.tuples(
            st.integers(1, 20),
            st.sampled_from([0, 0.04, 0.3, 0.7, 2]),
            st.sampled_from([0, 0.1, 0.9]),
        ),
        min_size=1,
        max_size=60,
    )
)
def test_cues_fit_keep_every_word_and_never_overlap(shapes):
    words, now = [], 0.0
    for number, (letters, gap, length) in enumerate(shapes):
        words.append(Word(f"{number}{'x' * letters}", now + gap, now := now + gap + length, 1.0))
    made = list(cues([Segment(tuple(words))]))
    assert " ".join(line for cue in made for line in cue.lines).split() == [w.word for w in words]
    assert all(len(cue.lines) <= 2 and max(map(len, cue.lines)) <= LINE for cue in made)
    assert all(cue.start < cue.end for cue in made)
    assert all(first.end <= second.start for first, second in pairwise(made))
    openers = {cue.lines[0].split()[0] for cue in made}
    assert all(b.word in openers for a, b in pairwise(words) if b.start - a.end >= PAUSE)


def test_a_word_longer_than_a_cue_is_spread_over_several():
    made = list(cues([Segment((Word("x" * 100, 0, 1, 1),))]))
    assert [list(map(len, cue.lines)) for cue in made] == [[42, 42], [16]]


@pytest.mark.parametrize("format", ["srt", "vtt"])
def test_ffmpeg_reads_them_back(format, cli, tmp_path):
    wave, starts = joined_examples(pause=1)
    write_media(tmp_path / "talk.wav", wave)
    assert cli("transcribe", "talk.wav", "--format", format, "--output-dir", ".").status == 0
    times, texts = zip(*read_back(tmp_path / f"talk.{format}"), strict=True)
    assert " ".join(texts).split() == cli("transcribe", "talk.wav").out.split()
    assert len(times) == len(EXAMPLES)
    assert times == pytest.approx(starts + 0.25, abs=0.25)


@pytest.mark.parametrize("write", [srt, vtt])
def test_markup_in_the_text_stays_text(write, tmp_path):
    text = "<i>a</i> & b --> <font>"
    segment = Segment(tuple(Word(word, 0, 1, 1) for word in text.split()))
    path = tmp_path / f"a.{write.__name__}"
    path.write_text("".join(write([segment])), encoding="utf-8")
    [(_, shown)] = read_back(path)
    assert shown.replace("\u2060", "") == text
