"""What G2P, hotwords, confidences and word times are worth."""

import math
import random

import numpy as np
from rapidfuzz.distance import Levenshtein

from asr.audio import as_pcm
from asr.decoding.beam import BeamDecoder
from asr.decoding.decoder import LogProbs
from asr.evaluation.scores import are_right
from asr.folder import LANGUAGE_MODEL
from asr.lexicon.g2p import G2P
from asr.lm.ngram import unigram_log_probs
from asr.lm.store import LanguageModel
from asr.text.dictionary import cmudict
from benchmarks.common import Setup

HELD_OUT = 5000
RARE = 1e-6  # a word's probability out of context


def log_probs_of(setup: Setup) -> list[LogProbs]:
    recognizer = setup.recognizer(decoder="beam")
    head = recognizer.decoder.head
    return [np.concatenate(recognizer.network(head).run([clip.read()])) for clip in setup.clips]


def g2p(_: Setup) -> None:
    dictionary = dict(cmudict())
    held_out = {w: dictionary.pop(w) for w in random.Random(0).sample(sorted(dictionary), HELD_OUT)}
    guess = G2P(dictionary)
    errors, lengths = np.array(
        [
            min((Levenshtein.distance(way, guess(word)), len(way)) for way in ways)
            for word, ways in held_out.items()
        ]
    ).T
    print(
        f"{HELD_OUT} held-out CMUdict words: {np.mean(errors == 0):.1%} exactly right, "
        f"{errors.sum() / lengths.sum():.1%} of phones wrong"
    )


def hotwords(setup: Setup) -> None:
    """One list for the whole corpus: all its rare words, and as many rare words that it lacks."""
    lm = LanguageModel.load(setup.folder.file(LANGUAGE_MODEL))
    is_rare = unigram_log_probs(lm.ngram, len(lm.words)) < math.log(RARE)
    references = [text.split() for text in setup.references]
    spoken = {word for words in references for word in words}
    rare = {word for word in spoken if word not in lm.ids or is_rare[lm.ids[word]]}
    absent = [lm.words[index] for index in np.flatnonzero(is_rare) if index > 2]
    listed = rare | set(random.Random(0).sample([w for w in absent if w not in spoken], len(rare)))
    total = sum(word in rare for words in references for word in words)
    others = sum(map(len, references)) - total
    print(f"{len(rare)} rare words, said {total} times, among {len(rare)} decoys")

    heard = log_probs_of(setup)
    for name, phrases in (("without", []), ("with", sorted(listed))):
        search = BeamDecoder(
            lm, setup.folder.heads[setup.folder.search_head], setup.folder.search, phrases
        )
        missed = other_errors = 0
        for words, log_probs in zip(references, heard, strict=True):
            for edit in Levenshtein.editops(words, search(log_probs)[0].words):
                is_miss = edit.tag != "insert" and words[edit.src_pos] in rare
                missed, other_errors = missed + is_miss, other_errors + (not is_miss)
        print(f"{name:8}{missed:5} missed; WER on the rest {other_errors / others:.2%}")


def confidence(setup: Setup) -> None:
    recognizer, judged = setup.recognizer(), list[tuple[float, bool]]()
    for clip, reference in zip(setup.clips, setup.references, strict=True):
        words = recognizer.transcribe_blocks([clip.read()]).words
        right = are_right(reference, [word.word for word in words])
        judged += zip((word.confidence for word in words), right, strict=True)
    values, is_right = np.array(judged).T
    gap = 0.0
    for fifth in range(5):
        if (chosen := np.minimum(5 * values, 4).astype(int) == fifth).any():
            stated, found = values[chosen].mean(), is_right[chosen].mean()
            gap += chosen.mean() * abs(stated - found)
            print(f"{chosen.sum():6} words of mean confidence {stated:.2f}: {found:.1%} right")
    print(f"expected calibration error {gap:.3f} (target: 0.05)")


def times(setup: Setup) -> None:
    """Against PocketSphinx's forced alignment of the transcript, where the words agree."""
    from pocketsphinx import Decoder

    recognizer, sphinx, late = (
        setup.recognizer(),
        Decoder(loglevel="FATAL", lm=None, bestpath=False),
        [],
    )
    for clip, reference in zip(setup.clips, setup.references, strict=True):
        if not all(map(sphinx.lookup_word, reference.split())):
            continue
        sphinx.set_align_text(reference)
        sphinx.start_utt()
        sphinx.process_raw(as_pcm(clip.read()), full_utt=True)
        sphinx.end_utt()
        theirs = [each for each in sphinx.seg() or () if each.word[0] not in "<["]
        ours = recognizer.transcribe(clip.path).words
        for step in Levenshtein.opcodes(
            [s.word.partition("(")[0] for s in theirs], [w.word for w in ours]
        ):
            pairs = zip(
                theirs[step.src_start : step.src_end], ours[step.dest_start :], strict=False
            )
            for aligned, word in pairs if step.tag == "equal" else ():
                late.append(
                    (
                        1000 * word.start - 10 * aligned.start_frame,
                        1000 * word.end - 10 * aligned.end_frame - 10,
                    )
                )
    for name, values in zip(("starts", "ends"), np.array(late).T, strict=True):
        low, median, high = np.percentile(values, [10, 50, 90])
        print(f"{len(values)} {name}: median {median:+.0f} ms; 80% from {low:+.0f} to {high:+.0f}")
