"""An aligned recording, cut at pauses into utterances to train on."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise

from asr.alignment.align import Alignment, runs_of
from asr.corpora.utterance import Utterance
from asr.output.subtitles import split_at_pause

LONGEST = 16.0  # seconds, about the longest in LibriSpeech's training sets
LONG_PAUSE = 1.5  # seconds of silence that always end an utterance
CLEAN_BREAK = 0.3  # seconds that must part an utterance from speech that does not match
MARGIN = 0.3  # seconds kept on each side of the words, where the pause allows


def cut(alignment: Alignment, path: str) -> Iterator[Utterance]:
    words = alignment.words
    starts = [word.start for word in words]
    # For each place between two words: when sound before it ends, and when sound after it starts.
    before = [-2 * MARGIN, *(word.end for word in words)]
    after = [*starts, alignment.duration + 2 * MARGIN]
    for first, last in runs_of(alignment.matched, False):  # their times are only guesses
        before[last] = max(before[first], 0.0) - 2 * MARGIN * (first == 0)
        after[first] = after[last]
    breaks = set()
    for start, end in alignment.strays:
        place = bisect_left(starts, start)
        first = last = place
        while first and not alignment.matched[first - 1]:
            first -= 1
        while last < len(words) and not alignment.matched[last]:
            last += 1
        after[first], before[last] = min(after[first], start), max(before[last], end)
        breaks.add(place)
    breaks |= {at for at in range(1, len(words)) if starts[at] - words[at - 1].end > LONG_PAUSE}

    pending = []
    for first, last in runs_of(alignment.matched, True):
        for start, end in pairwise([first, *sorted(b for b in breaks if first < b < last), last]):
            while start < end and starts[start] - before[start] < CLEAN_BREAK:
                start += 1
            while start < end and after[end] - words[end - 1].end < CLEAN_BREAK:
                end -= 1
            pending.append((start, end))
    pending.reverse()
    while pending:
        start, end = pending.pop()
        if end - start > 1 and words[end - 1].end - starts[start] > LONGEST - 2 * MARGIN:
            middle = start + split_at_pause(words[start:end])
            pending += [(middle, end), (start, middle)]
        elif start < end and words[end - 1].end > starts[start]:
            opens = max(starts[start] - MARGIN, (before[start] + starts[start]) / 2, 0.0)
            spoken = words[end - 1].end
            closes = min(spoken + MARGIN, (spoken + after[end]) / 2, alignment.duration)
            text = " ".join(word.word for word in words[start:end])
            yield Utterance(path, text, round(closes - opens, 3), round(opens, 3))
