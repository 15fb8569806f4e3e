"""Our beam search beside flashlight-text's, on the same log-probabilities, lexicon and n-gram."""

import math
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from flashlight.lib.text import decoder as _  # noqa: F401  torchaudio hides that it is missing
from torchaudio.models.decoder import ctc_decoder

from asr.decoding.beam import BeamDecoder, Pruning
from asr.decoding.decoder import LogProbs
from asr.folder import LANGUAGE_MODEL
from asr.lm.ngram import unpack
from asr.lm.store import LanguageModel
from asr.text.units import BLANK
from benchmarks.common import Setup
from benchmarks.search import log_probs_of

# (beam, tokens tried in a frame): torchaudio's default of all tokens, and its fast settings.
SETTINGS = ((50, None), (300, None), (100, 10), (200, 10), (400, 10), (800, 10))


def compare(setup: Setup) -> None:
    lm = LanguageModel.load(setup.folder.file(LANGUAGE_MODEL))
    units, weights = setup.folder.heads[setup.folder.search_head], setup.folder.search
    heard = log_probs_of(setup)

    def measure(name: str, decode: Callable[[LogProbs], Any]) -> tuple[float, float]:
        decode(heard[0])
        started = time.process_time()
        texts = [" ".join(decode(log_probs).words) for log_probs in heard]
        speed, wer = setup.seconds / (time.process_time() - started), setup.wer(texts)
        print(f"{name:36}{speed:6.0f}x on one core, WER {wer:.2%}", flush=True)
        return speed, wer

    def theirs(decoder: Any, log_probs: LogProbs) -> Any:
        # It has no blank penalty, and only ends a word on a boundary, so one is added at the end.
        frames = torch.from_numpy(np.pad(log_probs, ((0, 1), (0, 0)), constant_values=-30))
        frames[-1, :2] = 0
        frames[:-1, BLANK] -= weights.blank_penalty
        return decoder(frames[None])[0][0]

    search = BeamDecoder(lm, units, weights)
    speed, wer = measure("ours", lambda log_probs: search(log_probs)[0])
    tokens = ["-", "|", *units[2:]]
    _write_arpa(lm, setup.scratch / "lm.arpa")
    with open(setup.scratch / "lexicon.txt", "w", encoding="utf-8") as file:
        for word, run in lm.lexicon(units).runs():
            print(lm.words[word], *(tokens[unit] for unit in run), "|", file=file)
    results = []
    for beam, tried in SETTINGS:
        decoder = ctc_decoder(
            str(setup.scratch / "lexicon.txt"),
            tokens,
            str(setup.scratch / "lm.arpa"),
            beam_size=beam,
            beam_size_token=tried,
            beam_threshold=Pruning.for_vocabulary(len(lm.words), weights.margin).margin,
            lm_weight=weights.lm_weight * math.log(10),
            word_score=weights.word_bonus,
        )
        name = f"flashlight, beam {beam}, {tried or 'all'} tokens"
        results.append(measure(name, partial(theirs, decoder)))
    # Its fastest setting that is about as accurate as ours, or else its most accurate one.
    rivals = [each for each in results if each[1] <= wer + 0.002]
    their_speed, their_wer = max(rivals) if rivals else min(results, key=lambda each: each[1])
    print(
        f"ours is {speed / their_speed:.1f}x as fast, at {100 * (wer - their_wer):+.2f} points "
        "(target: 4x, at +0.2 or less)"
    )


def _write_arpa(lm: LanguageModel, path: Path) -> None:
    levels = unpack(lm.ngram, len(lm.words))
    with open(path, "w", encoding="utf-8") as file:
        file.write("\\data\\\n")
        file.writelines(f"ngram {n}={len(level.word)}\n" for n, level in enumerate(levels, 1))
        names = [""]
        for n, (contexts, words, log_probs, backoffs) in enumerate(levels, 1):
            file.write(f"\n\\{n}-grams:\n")
            pairs = zip(contexts.tolist(), words.tolist(), strict=True)
            names = [f"{names[context]} {lm.words[word]}".lstrip() for context, word in pairs]
            numbers = (np.stack([log_probs, backoffs], axis=1) / math.log(10)).tolist()
            for name, (log_prob, backoff) in zip(names, numbers, strict=True):
                file.write(
                    f"{log_prob:.4f}\t{name}" + f"\t{backoff:.4f}" * (n < len(levels)) + "\n"
                )
        file.write("\n\\end\\\n")
