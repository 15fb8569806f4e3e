"""A language model with its lexicon, from text or from an ARPA file."""

import logging
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path

import numpy as np
import psutil
from tqdm import tqdm

from asr.errors import InputError, UsageError
from asr.lexicon.lexicon import Lexicon, make_lexicon
from asr.lm.arpa import is_arpa, read_arpa, read_counts
from asr.lm.kneser_ney import estimate
from asr.lm.mix import Mixture
from asr.lm.ngram import (
    END,
    INNER_BYTES,
    MARKERS,
    MAX_WORDS,
    START,
    UNKNOWN,
    Ints,
    packed_size,
    unigram_log_probs,
)
from asr.lm.store import LanguageModel, fixed_size
from asr.text.dictionary import cmudict
from asr.text.normalise import is_english, normalise
from asr.text.sentences import find_texts, read_passages
from asr.text.units import PHONES

ORDER = 4
VOCABULARY = 100_000
MAX_MB = 30.0
TEXT_MEMORY = 20  # bytes at the peak of a build, for each word of text and each order
ARPA_MEMORY = 80  # bytes at the peak of an import, for each n-gram

log = logging.getLogger(__name__)


def build(
    sources: Sequence[Path],
    language: str,
    *,
    order: int = ORDER,
    vocabulary: int = VOCABULARY,
    max_mb: float | None = None,
) -> LanguageModel:
    """Text is pruned to `max_mb`, by default 30. An ARPA file is taken whole."""
    if not 1 <= order <= 6 or not 1 <= vocabulary <= MAX_WORDS - len(MARKERS):
        raise UsageError("the order must be from 1 to 6, and the vocabulary from 1 to 1,000,000")
    files = find_texts(sources)
    if arpa := next(filter(is_arpa, files), None):
        if len(files) > 1:
            raise UsageError(f"{arpa}: an ARPA file cannot be mixed with other files")
        if (order, vocabulary) != (ORDER, VOCABULARY):
            raise UsageError(f"{arpa}: an ARPA file has its own order and vocabulary")
        return _from_arpa(arpa, language, max_mb)

    names = ", ".join(source.name for source in sources)
    reading = tqdm(files, "Reading", unit="file", disable=None, leave=False, delay=1)
    passages = (passage for file in reading for passage in read_passages(file))
    return from_text(
        passages, names, language, order, vocabulary, MAX_MB if max_mb is None else max_mb
    )


def build_mixture(
    sources: Sequence[Sequence[Path]],
    language: str,
    *,
    base: LanguageModel | None = None,
    shares: Sequence[float] = (),
    validation: Sequence[Path] = (),
    order: int = ORDER,
    vocabulary: int = VOCABULARY,
    max_mb: float | None = None,
) -> LanguageModel:
    """A model of each source, interpolated with each other and with `base`.

    `shares` are the sources', and `base` gets what they leave. Or `validation` texts choose them.
    By default a mixture with `base` is not pruned, so that all of that stays.
    """
    if not validation and (len(shares) != len(sources) or not all(0 < s < np.inf for s in shares)):
        raise UsageError(f"--shares needs a number above 0 for each of the {len(sources)} texts")
    if base and sum(shares) >= 1:
        raise UsageError("with --add, --shares must come to less than 1: the model gets the rest")
    texts = [_sentences(path, language) for path in validation]
    limit = max_mb if max_mb is not None else np.inf if base else MAX_MB
    # Their n-grams overlap, so between them they may take twice the room.
    each_mb = limit * min(1, 2 / len(sources))
    models = [
        build(
            paths,
            language,
            order=order,
            vocabulary=vocabulary,
            max_mb=np.inf if is_arpa(find_texts(paths)[0]) else each_mb,
        )
        for paths in sources
    ]
    mixture = Mixture([base, *models] if base else models)
    if len(mixture.words) > MAX_WORDS:
        raise UsageError(f"the texts have over {MAX_WORDS:,} words; lower --vocabulary")
    if texts:
        shares = mixture.best_shares(texts)
    elif base:
        shares = [1 - sum(shares), *shares]
    lm = mixture.merge(shares, limit * 1e6)
    if max_mb is not None and lm.size > max_mb * 1e6:
        raise UsageError(f"the {len(lm.words):,} words alone take {lm.size / 1e6:.2f} MB")
    return lm


def _sentences(source: Path, language: str) -> list[str]:
    passages = (passage for file in find_texts([source]) for passage in read_passages(file))
    if not (sentences := [text for each in passages if (text := normalise(each, language))]):
        raise InputError(f"{source}: there are no words in it")
    return sentences


def from_text(
    passages: Iterable[str],
    name: str,
    language: str,
    order: int = ORDER,
    vocabulary: int = VOCABULARY,
    max_mb: float = MAX_MB,
) -> LanguageModel:
    limit = min(psutil.virtual_memory().available // (TEXT_MEMORY * order), 2**31 - 8)
    try:
        tokens, words = tokenise(passages, language, vocabulary, limit)
    except MemoryError:
        raise InputError(
            f"{name}: more than the {limit:,} words that fit in the free memory, at "
            f"{TEXT_MEMORY * order} bytes each; give less text or a lower --order"
        ) from None
    if not len(tokens):
        raise InputError(f"{name}: there are no words in it")
    phones = _phones(words, language)
    fixed = fixed_size(words, phones)
    if (least := fixed + INNER_BYTES * len(words)) > max_mb * 1e6:
        raise UsageError(
            f"the {len(words):,} words alone take {least / 1e6:.2f} MB; "
            "raise --max-mb or lower --vocabulary"
        )
    size = int(np.count_nonzero(tokens > 1))
    log.info("Estimating a %d-gram from %s words", order, f"{size:,}")
    ngram = estimate(tokens, len(words), order, max_mb * 1e6 - fixed)
    return LanguageModel(
        ngram, words, phones, f"Kneser-Ney {order}-gram of {size:,} words ({name})"
    )


def _from_arpa(path: Path, language: str, max_mb: float | None) -> LanguageModel:
    counts = read_counts(path)
    megabytes = packed_size(counts) / 1e6
    if max_mb is not None and megabytes > max_mb:
        raise UsageError(f"{path}: an ARPA file is not pruned, and this takes {megabytes:.1f} MB")
    if (needed := ARPA_MEMORY * sum(counts)) > (free := psutil.virtual_memory().available):
        raise InputError(
            f"{path}: its {sum(counts):,} n-grams need {needed / 1e9:.1f} GB to import, "
            f"and {free / 1e9:.1f} GB is free; use a pruned model"
        )
    ngram, spelt = read_arpa(path)
    words = [*MARKERS, *(normalise(word, language) for word in spelt[len(MARKERS) :])]
    taken = set()
    for index in np.argsort(-unigram_log_probs(ngram, len(words)), kind="stable").tolist():
        if words[index] in taken:  # of words that normalise alike, the likeliest stays
            words[index] = ""
        taken.add(words[index])
    return LanguageModel(
        ngram, words, _phones(words, language), f"{ngram.order}-gram ({path.name})"
    )


def _phones(words: list[str], language: str) -> Lexicon:
    spoken = words[len(MARKERS) :] if is_english(language) else []
    return make_lexicon(spoken, PHONES, len(MARKERS))


def tokenise(
    passages: Iterable[str], language: str, max_words: int, max_tokens: int
) -> tuple[Ints, list[str]]:
    """Ids from START to END for each passage, and their words. The rarest words become UNKNOWN."""
    ids: dict[str, int] = defaultdict(count(len(MARKERS)).__next__)
    stream = array("i")
    for passage in passages:
        if words := normalise(passage, language).split():
            stream.extend((START, *map(ids.__getitem__, words), END))
            if len(stream) > max_tokens:
                raise MemoryError
    tokens = np.frombuffer(stream, np.int32)
    words = [*MARKERS, *ids]

    rank = np.bincount(tokens, minlength=len(words)).astype(np.float64)
    if is_english(language):  # of two rare words, the one in the dictionary is less often a typo
        rank += [1.5 * (word in cmudict()) for word in words]
    rank[: len(MARKERS)] = np.inf
    kept = np.argsort(-rank, kind="stable")[: max_words + len(MARKERS)]
    renumbered = np.full(len(words), UNKNOWN, np.int32)
    renumbered[kept] = np.arange(len(kept))
    return renumbered[tokens], [words[index] for index in kept]
