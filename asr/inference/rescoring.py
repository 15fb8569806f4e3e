"""A second opinion on the beam search's best texts, from the character LSTM."""

from collections.abc import Callable, Sequence

from asr.decoding.paths import Hypothesis
from asr.folder import ModelFolder

N_BEST = 10

Judge = Callable[[Sequence[str]], list[float]]  # texts -> their log-probabilities


def load_judge(folder: ModelFolder) -> Judge:
    path = folder.character_model()
    from asr.model.characters import CharacterLSTM  # only those who rescore wait for torch
    from asr.model.device import on_one_core

    return on_one_core(CharacterLSTM.load(path).log_probs)


def opinions(judge: Judge, hypotheses: list[Hypothesis]) -> list[float]:
    return judge([" ".join(hypothesis.words) for hypothesis in hypotheses])


def reranked(
    hypotheses: list[Hypothesis], log_probs: list[float], weight: float
) -> list[Hypothesis]:
    pairs = zip(hypotheses, log_probs, strict=True)
    return [each for each, _ in sorted(pairs, key=lambda pair: -pair[0].score - weight * pair[1])]
