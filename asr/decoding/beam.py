"""CTC beam search over a lexicon, with an n-gram language model and hotwords."""

import math
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace

import numpy as np

from asr.config import SearchWeights
from asr.decoding.decoder import Hypothesis, LogProbs
from asr.decoding.kernel import UNFINISHED, UNIT, Hotwords, Settings, search
from asr.decoding.traceback import margins, trace_back
from asr.decoding.tree import build_tree
from asr.errors import UsageError
from asr.lexicon.lexicon import Lexicon, make_lexicon
from asr.lm.ngram import NONE, UNKNOWN, unigram_log_probs
from asr.lm.store import LanguageModel
from asr.text.units import BLANK, PHONES

HOTWORD_PROBABILITY = 1e-3  # about that of a common word, such as "little"
RESCORED = 10  # best texts that a rescorer chooses among
FULL_VOCABULARY = 100_000  # words, for which the default margins were chosen


@dataclass(frozen=True)
class Pruning:
    """What the search gives up for speed. Margins are in nats."""

    beam: int = 300
    margin: float = SearchWeights.margin
    unit_margin: float = 7.0
    sure_blank: float = 0.99  # a frame that is blank with this probability is not searched

    @classmethod
    def for_vocabulary(cls, words: int, margin: float) -> "Pruning":
        """Fewer words offer fewer ways round a misheard unit, so the margins must be wider."""
        slack = max(0.0, math.log(FULL_VOCABULARY / words))
        return cls(margin=margin + slack, unit_margin=cls.unit_margin + slack)


class BeamDecoder:
    """Reads the head whose `units` are given: phones through the lexicon, or else spellings.

    Hotwords are normalised phrases, and `banned` words are written only as hotwords. A `rescorer`
    gives the log-probabilities of texts, by which the best few are reordered.
    """

    name = "beam"

    def __init__(
        self,
        lm: LanguageModel,
        units: Sequence[str],
        weights: SearchWeights,
        hotwords: Sequence[str] = (),
        banned: Container[str] = (),
        rescorer: Callable[[Sequence[str]], list[float]] | None = None,
    ) -> None:
        self.head = "phones" if tuple(units) == PHONES else "letters"
        self.weights, self.rescorer = weights, rescorer
        self.ngram = lm.ngram
        self.words = [*lm.words, *hotwords]
        is_banned = np.fromiter(map(banned.__contains__, lm.words), bool)
        lexicon = lm.lexicon(units).without(np.flatnonzero(is_banned))
        phrases = [[lm.ids.get(word, UNKNOWN) for word in phrase.split()] for phrase in hotwords]
        self.hot = Hotwords(
            len(lm.words),
            np.cumsum([0, *map(len, phrases)], dtype=np.int32),
            np.array([word for phrase in phrases for word in phrase], np.int32),
            math.log(HOTWORD_PROBABILITY),
        )
        log_probs = np.full(len(self.words), self.hot.log_prob, np.float32)
        log_probs[: len(lm.words)] = unigram_log_probs(lm.ngram, len(lm.words))
        if hotwords:
            extra = _hotword_lexicon(hotwords, units, len(lm.words))
            lexicon = lexicon.joined(extra)
        self.tree = build_tree(lexicon, log_probs)

    def __call__(self, log_probs: LogProbs, n_best: int = 1) -> list[Hypothesis]:
        if not self.rescorer:
            return self.search(log_probs, self.weights, n_best=n_best)
        best = self.search(log_probs, self.weights, n_best=max(n_best, RESCORED))
        return rerank(best, self.rescore(best), self.weights.rescore_weight)[:n_best]

    def rescore(self, hypotheses: list[Hypothesis]) -> list[float]:
        assert self.rescorer
        return self.rescorer([" ".join(each.words) for each in hypotheses])

    def search(
        self,
        log_probs: LogProbs,
        weights: SearchWeights,
        *,
        n_best: int = 1,
        pruning: Pruning | None = None,
    ) -> list[Hypothesis]:
        """The best hypothesis, or up to `n_best` with different words, best first."""
        pruning = pruning or Pruning.for_vocabulary(len(self.words), weights.margin)
        [best] = self._pass(log_probs, weights, pruning, 1)
        if best.score < UNFINISHED / 2 and len(self.hot.words):
            # The sound ended inside a hotword, whose head start had crowded out its own words.
            [best] = self._pass(
                log_probs,
                weights,
                replace(pruning, beam=4 * pruning.beam, margin=3 * pruning.margin),
                1,
            )
        if n_best == 1:
            return [best]
        # Keeping texts apart crowds the beam with near copies, so that search can lose the best.
        others = [
            each
            for each in self._pass(log_probs, weights, pruning, n_best)
            if each.words != best.words and each.score > UNFINISHED / 2
        ]
        return sorted([best, *others], key=lambda each: -each.score)[:n_best]

    def _pass(
        self, log_probs: LogProbs, weights: SearchWeights, pruning: Pruning, n_best: int
    ) -> list[Hypothesis]:
        # Of a run of sure blanks one frame stays, as a blank, because it parts two equal units.
        sure = log_probs[:, BLANK] > math.log(pruning.sure_blank)
        searched = np.flatnonzero(~sure | (np.diff(sure, prepend=False) & sure))
        frames = log_probs[searched].astype(np.float32, copy=False)
        frames[sure[searched], BLANK + 1 :] = -np.inf
        frames[:, BLANK] -= weights.blank_penalty

        settings = Settings(
            float(weights.lm_weight),
            float(weights.word_bonus),
            pruning.beam,
            pruning.margin,
            pruning.unit_margin,
            by_history=n_best > 1,
        )
        backpointers, scores, endings = search(frames, self.tree, self.ngram, self.hot, settings)

        found: dict[tuple[str, ...], Hypothesis] = {}
        for ending in np.argsort(-scores, kind="stable"):
            unfinished = scores[ending] < UNFINISHED / 2
            if len(found) == n_best or (found and unfinished):
                break
            rows, completed = trace_back(backpointers, endings[ending])
            units = backpointers[np.arange(1, len(rows)), rows[1:], UNIT]
            ends = np.flatnonzero(completed != NONE)
            if unfinished:
                units[ends.max(initial=-1) + 1 :] = BLANK
            said = [self.words[word].split() for word in completed[ends]]
            words = tuple(word for phrase in said for word in phrase)
            if words not in found:
                path = np.full(len(log_probs), BLANK, np.int32)
                path[searched] = units
                margin = margins(backpointers, rows, completed, endings, scores[ending] - scores)[
                    ends
                ]
                by_word = margin.repeat([len(phrase) for phrase in said]).tolist()
                found[words] = Hypothesis(words, path, float(scores[ending]), by_word)
        return list(found.values())


def rerank(hypotheses: list[Hypothesis], scores: list[float], weight: float) -> list[Hypothesis]:
    pairs = zip(hypotheses, scores, strict=True)
    return [each for each, _ in sorted(pairs, key=lambda pair: -pair[0].score - weight * pair[1])]


def _hotword_lexicon(phrases: Sequence[str], units: Sequence[str], first_id: int) -> Lexicon:
    lexicon = make_lexicon(phrases, units, first_id)
    for word, phrase in enumerate(phrases, first_id):
        if word not in lexicon.words:
            cause = "is too long" if len(phrase) > 200 else "is not in this model's alphabet"
            raise UsageError(f"the hotword {phrase!r} {cause}")
    return lexicon
