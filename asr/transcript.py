"""What a recogniser returns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Word:
    """A word, its time in seconds from the start of the audio, and a confidence from 0 to 1."""

    word: str
    start: float
    end: float
    confidence: float


@dataclass(frozen=True)
class Segment:
    """A phrase: the words between two pauses, and the next best texts if they were asked for."""

    words: tuple[Word, ...]
    alternatives: tuple[str, ...] = ()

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
