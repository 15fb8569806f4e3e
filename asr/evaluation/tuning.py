"""The beam search's weights, chosen on a validation corpus."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import astuple, dataclass, replace
from functools import cache

import jiwer
import numpy as np
from tqdm import tqdm

from asr.audio import Channels, mixed
from asr.config import FRAME_RATE, SearchWeights
from asr.corpora.utterance import Utterance
from asr.decoding.beam import RESCORED, BeamDecoder, rerank
from asr.decoding.decoder import Hypothesis, logit, timed_words
from asr.errors import InputError
from asr.evaluation.corpus import each_readable
from asr.evaluation.scores import are_right
from asr.folder import CHARACTER_MODEL, LANGUAGE_MODEL, ModelFolder
from asr.inference.phrases import Phrase, PhraseCutter
from asr.inference.recognizer import Recognizer
from asr.lm.store import LanguageModel
from asr.parallel import Workers
from asr.text.normalise import is_untranscribed, normalise

MOST_FRAMES = 75 * 60 * FRAME_RATE  # three numbers need no more speech than this to settle
LEAST_WORDS = 50  # on fewer, the weights would fit chance
FIRST_STEPS = (0.2, 1.0, 1.0)  # of the search's own three weights, in their order
RESCORE_WEIGHTS = (0.0, 0.03, 0.06, 0.1, 0.15, 0.2, 0.3, 0.5)
HALVINGS = 2
MOST_ROUNDS = 12
NEWTON_STEPS = 30

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Tuned:
    weights: SearchWeights
    wer_before: float
    wer: float
    wer_rescored: float | None  # if the model has a character LSTM
    clips: int


def tune_folder(
    folder: ModelFolder, utterances: list[Utterance], name: str, threads: int | None = None
) -> Tuned:
    """Tunes, and saves the weights in the model folder."""
    folder.require_writable()
    log.info("Tuning the beam search on %s", name)
    rescore = folder.has(CHARACTER_MODEL)
    tuned = tune(
        Recognizer(folder, decoder="beam", threads=threads, rescore=rescore, plain=True), utterances
    )
    replace(folder, search=tuned.weights).write_config()
    description = LanguageModel.load(folder.file(LANGUAGE_MODEL)).description
    folder.write_card_section(
        "Beam search",
        f"- Language model: {description}.\n"
        f"- Tuned on {name} ({tuned.clips:,} clips), where WER is {tuned.wer:.1%}.",
    )
    return tuned


def tune(recognizer: Recognizer, utterances: list[Utterance]) -> Tuned:
    """The network runs once; each trial repeats only the search."""
    decoder = recognizer.decoder
    assert isinstance(decoder, BeamDecoder)

    def phrases_of(blocks: Iterable[Channels]) -> list[Phrase]:
        return PhraseCutter().run(recognizer.network(decoder.head).run(mixed(blocks)))

    usable = []
    for index in np.random.default_rng(0).permutation(len(utterances)):
        if is_untranscribed(utterances[index].text):
            log.warning("left out %s: it has no transcript", utterances[index].name)
        else:
            usable.append(utterances[index])
    references, heard, frames = [], [], 0
    for utterance, cut in each_readable(phrases_of, usable, recognizer, strict=True):
        references.append(normalise(utterance.text, recognizer.folder.language))
        heard.append(cut)
        if (frames := frames + sum(len(phrase.log_probs) for phrase in cut)) > MOST_FRAMES:
            break
    if (words := len(" ".join(references).split())) < LEAST_WORDS:
        raise InputError(f"tuning needs {LEAST_WORDS} words, and the clips have {words}")

    @cache
    def wer(weights: SearchWeights) -> float:
        def decode(clip: list[Phrase]) -> str:
            best = (decoder.search(phrase.log_probs, weights)[0] for phrase in clip)
            return " ".join(word for each in best for word in each.words)

        bar.update()
        return float(jiwer.wer(references, list(recognizer.workers.map(decode, heard))))

    with tqdm(desc="Tuning", unit="trial", disable=None, leave=False) as bar:
        start = recognizer.folder.search
        best = pattern_search(wer, start)
        tuned = Tuned(best, wer(start), wer(best), None, len(heard))
    best = _calibrate(decoder, best, references, heard)
    tuned = replace(tuned, weights=best)
    if decoder.rescorer:
        rescored, weight = _tune_rescoring(decoder, recognizer.workers, best, references, heard)
        return replace(tuned, weights=replace(best, rescore_weight=weight), wer_rescored=rescored)
    return tuned


def _calibrate(
    decoder: BeamDecoder, weights: SearchWeights, references: list[str], heard: list[list[Phrase]]
) -> SearchWeights:
    """Logistic regression from each word's raw confidence to whether it is right."""
    raw, right = [], []
    for reference, clip in zip(references, heard, strict=True):
        searched = ((decoder.search(each.log_probs, weights)[0], each.log_probs) for each in clip)
        words = [word for pair in searched for word in timed_words(*pair)]
        raw += [word.confidence for word in words]
        right += are_right(reference, [word.word for word in words])
    x, fit = np.stack([logit(np.array(raw)), np.ones(len(raw))], axis=1), np.array([1.0, 0.0])
    for _ in range(NEWTON_STEPS):  # a weak pull towards no change keeps it finite on few errors
        p = 1 / (1 + np.exp(-x @ fit))
        slope, curvature = x.T @ (p - right) + fit - (1, 0), (x.T * p * (1 - p)) @ x + np.eye(2)
        fit -= np.linalg.solve(curvature, slope).clip(-0.3, 0.3)
    scale, shift = fit.round(3).tolist()
    return replace(weights, confidence_scale=scale, confidence_shift=shift)


def _tune_rescoring(
    decoder: BeamDecoder,
    workers: Workers,
    weights: SearchWeights,
    references: list[str],
    heard: list[list[Phrase]],
) -> tuple[float, float]:
    """The lowest WER, and the weight that gives it. The lists are made and scored only once."""

    def scored(clip: list[Phrase]) -> list[tuple[list[Hypothesis], list[float]]]:
        lists = [decoder.search(phrase.log_probs, weights, n_best=RESCORED) for phrase in clip]
        return [(best, decoder.rescore(best)) for best in lists]

    def wer(weight: float) -> float:
        texts = [
            " ".join(word for phrase in clip for word in rerank(*phrase, weight)[0].words)
            for clip in clips
        ]
        return float(jiwer.wer(references, texts))

    clips = list(workers.map(scored, heard))
    return min((wer(weight), weight) for weight in RESCORE_WEIGHTS)


def pattern_search(cost: Callable[[SearchWeights], float], best: SearchWeights) -> SearchWeights:
    """Moves one weight at a time while that pays, and halves the steps when no move does."""
    halvings = 0
    for _ in range(MOST_ROUNDS):
        before = best
        for axis, step in enumerate(FIRST_STEPS):
            for sign in (1, -1):
                values = list(astuple(best))
                values[axis] = round(values[axis] + sign * step / 2**halvings, 3)
                trial = SearchWeights(*values)
                if trial.lm_weight > 0 and cost(trial) < cost(best):
                    best = trial
                    break
        if best == before and (halvings := halvings + 1) > HALVINGS:
            break
    return best
