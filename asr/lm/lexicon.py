"""The lexicon that a head is searched with: pronunciations for phones, spellings for letters."""

from collections.abc import Sequence
from itertools import islice, product

from asr.lm.ngram import MARKERS
from asr.lm.store import LanguageModel, Lexicon
from asr.text.units import BOUNDARY, PHONES

PHRASE_VARIANTS = 8  # pronunciations kept of a phrase, whose words' alternatives multiply


def lexicon_for(lm: LanguageModel, units: Sequence[str]) -> Lexicon:
    if tuple(units) == PHONES:
        return lm.phones
    return make_lexicon(lm.words[len(MARKERS) :], units, len(MARKERS))


def make_lexicon(phrases: Sequence[str], units: Sequence[str], first_id: int) -> Lexicon:
    """Boundaries part a phrase's words. A phrase that the units cannot write is left out."""
    if tuple(units) != PHONES:
        index = {letter: unit for unit, letter in enumerate(units) if unit >= BOUNDARY}
        return Lexicon.of(
            (number, map(index.__getitem__, phrase))
            for number, phrase in enumerate(phrases, first_id)
            if index.keys() >= set(phrase)
        )

    from asr.lm.guesser import pronounce  # a search without hotwords starts without it

    known = pronounce({word for phrase in phrases for word in phrase.split()})
    return Lexicon.of(
        (number, bytes([BOUNDARY]).join(way))
        for number, phrase in enumerate(phrases, first_id)
        for way in islice(product(*(known.get(w, []) for w in phrase.split())), PHRASE_VARIANTS)
    )
