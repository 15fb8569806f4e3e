"""Decoding under a grammar: each stretch between pauses is one of its sentences, or nothing."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from asr.decoding.decoder import Hypothesis, LogProbs
from asr.decoding.viterbi import FILLER, SILENT, GraphBuilder, best_path, in_pause, shortfalls
from asr.errors import InputError
from asr.lexicon.lexicon import make_lexicon
from asr.text.jsgf import Expression, Grammar
from asr.text.normalise import normalise
from asr.text.units import BLANK, BOUNDARY

MOST_STATES = 1_000_000  # about two for each phone or letter, with every rule written out
# The scores were chosen on validation sentences, in and out of their grammars, clean and in noise.
REJECTION = 1.6  # nats for each spoken frame, by which a sentence may fall short of the best path
SPARE = 4.0  # nats more, since in a short sentence one misheard unit weighs much
WORD_BONUS = 1.5  # nats, or optional words would be dropped more often than they are invented
BREAK = 5  # frames of silence on each side of the place where a sentence starts or ends
BLANK_PENALTY = 2.0  # nats more for each spoken frame that a sentence passes over
WORD_LENGTH, WORST_WORD = 8, 28.0  # frames; nats by which no stretch of that length may fall short


class GrammarDecoder:
    """A filler state takes any speech at a fixed price, so a sentence wins only where it fits."""

    name = "grammar"

    def __init__(
        self,
        grammar: Grammar,
        head: str,
        units: Sequence[str],
        language: str,
        *,
        plain: bool,
        sharpness: float = 1.0,
    ) -> None:
        self.head, self._grammar, self._sharpness = head, grammar, sharpness
        self._spoken = {
            word: normalise(word, language) for word in grammar.lines if word not in grammar.rules
        }
        self._plain, self._units = plain, units
        self._ways: dict[str, list[list[int]]] = {word: [] for word in self._spoken}
        spelt = [
            (word, " ".join(word.lower()))
            for word in self._spoken
            if re.fullmatch("[A-Z]{2,4}", word)
        ]
        readings = [*self._spoken.items(), *spelt]  # AM may be said letter by letter
        for number, way in make_lexicon([text for _, text in readings], units, 0).runs():
            self._ways[readings[number][0]].append(way)

        self._builder = builder = GraphBuilder()
        self._labels: dict[int, Expression] = {}  # the state after each word, and each tag's
        self._compiled: dict[tuple[object, ...], int] = {}
        builder.state(len(units))  # the filler
        self._opening = builder.state(len(units) + 1, [FILLER], SPARE)
        try:
            start = builder.state(after=[self._opening, builder.state(BLANK, [self._opening])])
            end = self._compile(grammar.start, start, {}, frozenset())
        except RecursionError:
            raise InputError(f"{grammar.name}: the grammar's rules are nested too deeply") from None
        self._closing = builder.state(len(units) + 1, [end])
        builder.arcs += [(self._closing, FILLER), (self._closing, self._opening)]
        self._graph = builder.build()
        if not any(label.kind == "word" for label in self._labels.values()):
            raise InputError(f"{grammar.name}: the grammar has no words")
        if endless := _endless_rules(grammar):
            raise grammar.error(
                endless[0], f"{endless[0]} always leads back to itself, and never ends"
            )
        del self._builder, self._compiled

    def __call__(self, log_probs: LogProbs, n_best: int = 1) -> list[Hypothesis]:
        """Not rivals, but the sentences that were said one after another. There may be none."""
        log_probs = log_probs / self._sharpness
        spoken = log_probs.argmax(axis=1) > BOUNDARY
        extra = [-REJECTION * spoken, np.where(in_pause(log_probs, BREAK), 0, -np.inf)]
        scores = np.column_stack([shortfalls(log_probs), *extra]).astype(np.float32)
        scores[:, BLANK] -= BLANK_PENALTY * spoken
        silence = np.full((2, scores.shape[1]), -np.inf, np.float32)
        silence[:, [BLANK, -2, -1]] = 0
        steps = best_path(np.concatenate([silence, scores, silence]), self._graph)

        return list(self._sentences(steps - (0, len(silence)), log_probs))

    def _sentences(self, steps: np.ndarray, log_probs: LogProbs) -> Iterator[Hypothesis]:
        path = log_probs[:, : BOUNDARY + 1].argmax(axis=1)
        words, spans, tags, frames = list[str](), list[tuple[int, int]](), list[str](), list[int]()
        for state, frame in steps.tolist():
            column, label = self._graph.columns[state], self._labels.get(state)
            if BOUNDARY < column < len(self._units):
                path[frame] = column
                frames.append(frame)
            elif label and label.kind == "tag":
                tags.append(label.text)
            elif label:
                words.append(self._spoken[label.text] if self._plain else label.text)
                spans.append((frames[0], frames[-1] + 1))
                frames = []
            elif state == self._closing:
                if words and _fits_throughout(path, log_probs, spans):
                    yield Hypothesis(words, path, 0.0, spans=spans, tags=tuple(tags))
                words, spans, tags = [], [], []

    def _compile(
        self, expression: Expression, start: int, entries: dict[str, int], tail: frozenset[str]
    ) -> int:
        """The state after `expression`. Alternatives that start alike share their states.

        `entries` are the first states of the rules that are being compiled, and `tail` names
        those of them in which nothing follows this expression.
        """
        key = (start, expression, tail if expression.kind != "word" else None)
        if key not in self._compiled:
            self._compiled[key] = self._states(expression, start, entries, tail)
            if max(len(self._builder.columns), len(self._compiled)) > MOST_STATES:
                raise InputError(
                    f"{self._grammar.name}: with its rules written out, "
                    f"the grammar is over the limit of {MOST_STATES:,} states"
                )
        return self._compiled[key]

    def _states(
        self, expression: Expression, start: int, entries: dict[str, int], tail: frozenset[str]
    ) -> int:
        builder, (kind, text, parts) = self._builder, expression
        if kind == "sequence":
            for number, part in enumerate(parts, 1):
                start = self._compile(
                    part, start, entries, tail if number == len(parts) else frozenset()
                )
            return start
        if kind == "choice":
            return builder.state(
                after=[self._compile(part, start, entries, tail) for part in parts]
            )
        if kind == "repeat":
            loop = builder.state(after=[start])
            end = self._compile(parts[0], loop, entries, frozenset())
            builder.arcs.append((end, loop))
            return builder.state(after=[end])
        if kind == "rule" and text not in entries:
            entry = builder.state(after=[start])
            return self._compile(
                self._grammar.rules[text], entry, entries | {text: entry}, tail | {text}
            )
        if kind == "rule":
            if text not in tail:
                cause = (
                    f"{text} contains itself with more to follow; a rule may only end with itself"
                )
                raise self._grammar.error(text, f"{cause}, or repeat with + or *")
            builder.arcs.append((start, entries[text]))
            return builder.state()  # which nothing reaches: the rule is left by another way
        if kind == "word" and not self._spoken[text]:  # a dash, say
            return start
        if kind == "word" and not self._ways[text]:
            raise self._grammar.error(
                text, f"{text[:40]} is too long, or not in this model's alphabet"
            )
        ends = builder.word(start, self._ways[text]) if kind == "word" else [start]
        bonus = 0.0
        if kind == "word":  # but a word of one unit would be found in each frame of that sound
            bonus = WORD_BONUS if min(map(len, self._ways[text])) > 1 else -0.1
        end = builder.state(SILENT, ends, bonus)
        self._labels[end] = expression
        return end


def _fits_throughout(path: np.ndarray, log_probs: LogProbs, spans: list[tuple[int, int]]) -> bool:
    """A long sentence could afford one word that is quite another."""
    frames = np.arange(spans[0][0], spans[-1][1])
    costs = -shortfalls(log_probs[frames])[np.arange(len(frames)), path[frames]]
    return bool(np.convolve(costs, np.ones(WORD_LENGTH)).max() <= WORST_WORD)


def _endless_rules(grammar: Grammar) -> list[str]:
    ending = {"<VOID>"}  # which is dead on purpose

    def ends(expression: Expression) -> bool:
        kind, text, parts = expression
        return (
            text in ending
            if kind == "rule"
            else (any if kind == "choice" else all)(map(ends, parts))
        )

    while found := [
        name for name, rule in grammar.rules.items() if name not in ending and ends(rule)
    ]:
        ending.update(found)
    return [name for name in grammar.rules if name not in ending]
