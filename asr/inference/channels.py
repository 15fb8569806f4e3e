"""Recordings with several channels: a call's are transcribed apart, and any others mixed."""

import math
from array import array
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from asr.audio import Channels, Mixer, levels
from asr.config import FRAME, FRAME_RATE, SAMPLE_RATE
from asr.inference.stream import Stream
from asr.transcript import Segment, Word

MODES = ("auto", "mix", "split")
STRETCH = 5 * FRAME_RATE  # frames that are judged together
LONGEST_SHARED = 120 * FRAME_RATE  # frames of sound in all channels alike, which prove it no call
REDONE = 30  # seconds before a call is found, which its channels hear again
KEPT = 70 * FRAME_RATE  # frames: those, and the longest phrase
ABOVE_FLOOR, BELOW_PEAK = 15, 45  # dB: a channel is active between these
ALONE = 10  # dB above all others, at which a channel has the sound to itself
LEAST_SHARE, LEAST_FRAMES = 0.4, 8  # of a stretch's active frames that are alone; for one speaker
AROUND, AFTER = 500, 50  # frames before and after a word, from which crosstalk is measured
LOUD, ABOVE_LEAK = 25, 6  # dB below a channel's peak; and above its leak, for a word of one's own
TURN_PAUSE = 0.5  # seconds; another speaker's word in a shorter pause does not end a turn

Keep = Callable[[Word], bool]


class ChannelStream:
    """As a `Stream`, for blocks of (samples, channels).

    The mix is transcribed until a second speaker shows up. Then the channels take over, from the
    end of the last segment that stands.
    """

    def __init__(self, make: Callable[[Keep | None], Stream], mode: str, *, live: bool) -> None:
        self._make, self._mode, self._live = make, mode, live
        self._mixer, self._streams = Mixer(), [make(None)]
        self._channels = self._samples = self._judged = self._shared = 0
        self._recent: deque[Channels] = deque()
        self._recent_start = 0  # in samples
        self._levels, self._rest = array("f"), np.zeros((0, 1), np.float32)
        self._alone = np.zeros(1)  # frames that each channel has had to itself
        self._held: list[Segment] = []
        self._given = self._origin = 0.0  # seconds: the last segment's end; the channels' start

    @property
    def seconds(self) -> float:
        return self._samples / SAMPLE_RATE

    @property
    def partial(self) -> str:
        return " ".join(filter(None, (stream.partial for stream in self._streams)))

    def feed(self, block: Channels) -> list[Segment]:
        if not self._channels:
            self._channels, self._rest = block.shape[1], block[:0]
            if self._channels == 1:
                self._mode = "mix"
            elif self._mode == "split":
                self._streams = [self._make(None) for _ in range(self._channels)]
        self._samples += len(block)
        if self._mode == "mix":
            self._held += self._streams[0].feed(self._mixer(block))
            return self._release(np.inf)
        block = block[:, np.arange(self._channels) % block.shape[1]]  # if the format has changed
        self._measure(block)
        if self._mode == "split":
            self._feed_each(block)
        else:
            self._held += self._streams[0].feed(self._mixer(block))
            self._remember(block)
            if len(self._heard()) >= self._judged + STRETCH:
                self._judge()
        if self._live:
            return self._release(np.inf)
        # What one side has said so far waits for its label, and a call's turns for their order.
        return (
            []
            if self._speakers().size or self._mode == "split"
            else self._release(self.seconds - REDONE)
        )

    def finish(self) -> list[Segment]:
        if self._mode == "auto" and len(self._heard()) > self._judged:
            self._judge()
        if self._mode == "split":
            self._hold([stream.finish() for stream in self._streams])
            self._held = list(_split_turns(self._held))
        else:
            self._held += self._streams[0].finish()
        return self._release(np.inf)

    def _release(self, until: float) -> list[Segment]:
        ready = sorted(
            (each for each in self._held if each.end <= until), key=lambda each: each.start
        )
        self._held = [each for each in self._held if each.end > until]
        self._given = ready[-1].end if ready else self._given
        return ready

    def _remember(self, block: Channels) -> None:
        self._recent.append(block)
        while self._samples - self._recent_start - len(self._recent[0]) > KEPT * FRAME:
            self._recent_start += len(self._recent.popleft())

    def _speakers(self) -> np.ndarray:
        return np.flatnonzero(self._alone >= LEAST_FRAMES)

    def _judge(self) -> None:
        """Counts the frames that a channel has to itself, in a stretch where that is the rule."""
        heard, first = self._heard(), self._speakers()[:1]
        lately, stretch, self._judged = heard[-KEPT:], heard[self._judged :], len(heard)
        least = np.maximum(
            np.percentile(lately, 5, axis=0) + ABOVE_FLOOR, lately.max() - BELOW_PEAK
        )
        active = stretch > least
        alone = active & (stretch > np.sort(stretch, axis=1)[:, -2:-1] + ALONE)
        if alone.sum() >= LEAST_SHARE * (sounding := active.any(axis=1).sum()):
            self._alone = self._alone + alone.sum(axis=0)
        else:
            self._shared += sounding
        if self._speakers().size > 1:
            self._split(int(first[0]) + 1 if first.size else None)
        elif self._shared > LONGEST_SHARED:
            self._mode = "mix"

    def _split(self, first_speaker: int | None) -> None:
        if not self._live:
            earlier = (
                s for s in self._held + self._streams[0].finish() if s.end <= self.seconds - REDONE
            )
            self._held = [replace(each, channel=first_speaker) for each in earlier]
        since = max(
            [self._given, self._recent_start / SAMPLE_RATE, *(each.end for each in self._held)]
        )
        frame = math.ceil(since * FRAME_RATE)
        self._mode, self._origin = "split", frame / FRAME_RATE
        self._streams = [self._make(partial(self._is_own, n)) for n in range(self._channels)]
        self._feed_each(np.concatenate(self._recent)[frame * FRAME - self._recent_start :])
        self._recent.clear()

    def _feed_each(self, block: Channels) -> None:
        pairs = zip(self._streams, np.ascontiguousarray(block.T), strict=True)
        self._hold([stream.feed(samples) for stream, samples in pairs])

    def _hold(self, by_channel: list[list[Segment]]) -> None:
        for channel, segments in enumerate(by_channel, 1):
            for segment in segments:
                words = tuple(map(self._in_the_recording, segment.words))
                self._held.append(replace(segment, words=words, channel=channel))

    def _in_the_recording(self, word: Word) -> Word:
        start, end = (round(self._origin + time, 4) for time in (word.start, word.end))
        return replace(word, start=start, end=end)

    def _measure(self, block: Channels) -> None:
        sound = np.concatenate([self._rest, block])
        self._levels.frombytes(levels(sound).tobytes())
        self._rest = sound[len(sound) // FRAME * FRAME :]

    def _heard(self) -> Channels:
        """(frames, channels), in dB"""
        return np.frombuffer(self._levels, np.float32).reshape(-1, max(self._channels, 1))

    def _is_own(self, channel: int, word: Word) -> bool:
        """False for crosstalk: a word that is no louder than what leaks in from another channel."""
        word = self._in_the_recording(word)  # CTC may write it just before its sound
        first, last = int(word.start * FRAME_RATE), int(word.end * FRAME_RATE) + 3
        heard = self._heard()
        around, during = heard[max(first - AROUND, 0) : last + AFTER], heard[first:last]
        if not len(during):
            return True
        during = during[during[:, channel] >= np.median(during[:, channel])]
        for other in set(range(self._channels)) - {channel}:
            theirs, ours = around[:, other], around[:, channel]
            loud = (theirs > theirs.max() - LOUD) & (theirs > ours)
            leak = (ours - theirs)[loud]
            # A leak rises and falls with its source, where a channel's own noise does not.
            is_leak = len(leak) > 2 and _spread(leak) < 0.7 * _spread(theirs[loud])
            level = np.median(during[:, channel] - during[:, other])
            if is_leak and level < min(np.median(leak) + ABOVE_LEAK, 0):
                return False
        return True


def _spread(values: Channels) -> float:
    return float(np.median(np.abs(values - np.median(values))))


def _split_turns(segments: list[Segment]) -> Iterator[Segment]:
    """A speaker's turn ends at a pause in which another says something."""
    middles = sorted((word.start + word.end) / 2 for each in segments for word in each.words)
    for segment in segments:
        words = segment.words
        cuts = [
            at
            for at, (a, b) in enumerate(pairwise(words), 1)
            if b.start - a.end >= TURN_PAUSE
            and bisect_left(middles, a.end + 1e-3) < bisect_left(middles, b.start)
        ]
        if not cuts or segment.tags is not None:  # a grammar's sentence stays whole
            yield segment
            continue
        for start, end in pairwise([0, *cuts, len(words)]):
            yield replace(segment, words=words[start:end], alternatives=())
