"""A transcript's words in paragraphs: one for each turn, and long ones parted between sentences."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from asr.punctuation.labels import ends_sentence
from asr.transcript import Segment

SHORTEST, LONGEST = 40, 130  # words; a sentence may run past the second


def paragraphs(segments: Iterable[Segment]) -> Iterator[Segment]:
    """Each ends at the longest pause after a sentence that leaves it a usual length."""
    for channel, turn in groupby(segments, lambda segment: segment.channel):
        words = [word for segment in turn for word in segment.words]
        start, best = 0, (-1.0, 0)  # the pause, and the word after it
        for at in range(1, len(words)):
            if at - start >= SHORTEST and ends_sentence(words[at - 1].word):
                best = max(best, (words[at].start - words[at - 1].end, at))
            if at - start >= LONGEST and best[1]:
                yield Segment(tuple(words[start : best[1]]), channel=channel)
                start, best = best[1], (-1.0, 0)
        yield Segment(tuple(words[start:]), channel=channel)


def speaker(channel: int | None) -> str:
    return f"Channel {channel}: " if channel else ""
