"""What a recogniser returns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Word:
    """A word, its time in seconds from the start of the audio, and how likely it is to be right."""

    word: str
    start: float
    end: float
    confidence: float


@dataclass(frozen=True)
class Segment:
    """A phrase: the words between two pauses, and the next best texts if they were asked for.

    `channel` counts from 1, and is None unless the channels were transcribed apart. `tags`
    are those that a grammar gives its words, and None without a grammar.
    """

    words: tuple[Word, ...]
    alternatives: tuple[str, ...] = ()
    channel: int | None = None
    tags: tuple[str, ...] | None = None

    @property
    def start(self) -> float:
        return self.words[0].start

    @property
    def end(self) -> float:
        return self.words[-1].end

    @property
    def text(self) -> str:
        return " ".join(word.word for word in self.words)


@dataclass(frozen=True)
class Transcript:
    """All that was said in one recording of `duration` seconds."""

    segments: tuple[Segment, ...]
    duration: float

    @property
    def words(self) -> list[Word]:
        return [word for segment in self.segments for word in segment.words]

    @property
    def text(self) -> str:
        return " ".join(word.word for word in self.words)


@dataclass(frozen=True)
class Detection:
    """A keyword as it was typed, when it was said, and how well it fits, from 0 to 1."""

    keyword: str
    start: float
    end: float
    score: float
