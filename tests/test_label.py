import runpy
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

share_out = runpy.run_path(str(Path(__file__).parents[1] / "data/label.py"))["share_out"]
TEXTS = st.lists(st.sampled_from(["a", "cat", "sat.", "Down", "21"]), max_size=6).map(" ".join)


def test_each_clip_gets_its_own_sentence_and_one_that_the_teacher_skipped_gets_none():
    roughs = ["the both sank at new", "nobody came to market", "it rained all day"]
    pieces = share_out(" The boat sank at noon. It rained all day.", roughs)
    assert pieces == ["The boat sank at noon.", "", "It rained all day."]


@given(TEXTS, st.lists(TEXTS, min_size=1, max_size=4))
def test_no_word_is_lost_or_doubled(text, roughs):
    pieces = share_out(text, roughs)
    assert len(pieces) == len(roughs)
    assert " ".join(pieces).split() == text.split()
