import pytest
from hypothesis import given
from hypothesis import strategies as st

from asr.corpora.load import load_corpus
from asr.text.normalise import normalise
from asr.text.units import frames_needed


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("21", "twenty one"),
        ("Twenty-One!", "twenty one"),
        ("It’s a CAFÉ, naïve Zoë said.", "it's a cafe naive zoe said"),
        ("'Tis the boys' 'ball'", "tis the boys ball"),
        ("rock ''n'' roll", "rock n roll"),
        ("Mr. and Mrs. O'Hara & Dr Who", "mister and missus o'hara and doctor who"),
        (
            "1,234,005 or 105",
            "one million two hundred thirty four thousand five or one hundred five",
        ),
        ("in 1984, the 1990s", "in nineteen eighty four the nineteen nineties"),
        ("the 22nd, 3.14, 50%", "the twenty second three point one four fifty percent"),
        ("$1 and $5.20", "one dollar and five dollars twenty"),
        ("$5 million at 10:00, the Dr's", "five million dollars at ten the doctor's"),
        ("agent 007", "agent zero zero seven"),
        ("\ufeffsoft\u00adware\u00a0 _works_—well", "software works well"),
        ("...", ""),
        ("[noise] so <unk> {breath} (he said) [Loud music]", "so he said"),
        ("if a < b or c > d", "if a b or c d"),
        ("3:05, 12:30pm", "three oh five twelve thirty pm"),
        ("1/2, 3/4, 2½, 24/7", "one half three quarters two and a half twenty four seven"),
        ("-5°C, COVID-19", "minus five degrees celsius covid nineteen"),
        ("$5m, £2.5bn", "five million dollars two point five billion pounds"),
        ("$0.50, £0.01, 5€", "fifty cents one penny five euros"),
        ("10km, 1 kg, 30 mph", "ten kilometers one kilogram thirty miles per hour"),
        ("555-1234", "five five five one two three four"),
        ("(212) 555-0100", "two one two five five five zero one zero zero"),
        ("250-1250, 10 000", "two hundred fifty to twelve fifty ten thousand"),
        (
            "1.5-2.5, 10%-20%, 9:00-5:00",
            "one point five to two point five ten to twenty percent nine to five",
        ),
        ("at 5 Ms. Ash took 5 ms", "at five ms ash took five milliseconds"),
        ("5-10, $5-10, .5", "five to ten five to ten dollars point five"),
    ],
)
def test_english(text, expected):
    assert normalise(text, "en") == expected


def test_other_languages_keep_their_accents_digits_and_marks():
    assert normalise("L’été, 21 Grüße!", "fr") == "l'été 21 grüße"
    assert normalise("Привет, МИР. नमस्ते", "ru") == "привет мир नमस्ते"


@pytest.mark.parametrize("language", ["tr", "az-Latn", "en"])
def test_turkish_capitals(language):
    assert normalise("IŞIK İstanbul", language) == normalise("ışık istanbul", language)
    assert (normalise("I", language) == "i") == (language == "en")


@given(
    st.text("aZé'’ -.,$%&1290_:/[]<>k\tßİmrд\u0301\u00ad½", max_size=20),
    st.sampled_from(["en", "de"]),
)
def test_normalising_twice_changes_nothing(text, language):
    once = normalise(text, language)
    assert normalise(once, language) == once
    assert once == " ".join(once.split())


def test_librispeech_references_only_lose_their_capitals(librispeech):
    for clip in load_corpus(str(librispeech / "train-clean-5")):
        assert normalise(clip.text, "en") == clip.text.lower()


def test_doubled_units_need_a_blank_between_them():
    assert [frames_needed(text) for text in ("", "abc", "hello", "aaa")] == [0, 3, 6, 5]
