"""Grammars and trigger words, beside PocketSphinx. The corpus is speech that holds neither."""

import json
import re
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import yaml

from asr import Spotter, audio
from asr.audio import Samples, as_pcm
from asr.config import SAMPLE_RATE
from asr.corpora.load import load_corpus
from asr.media import find_media
from asr.training.augment import add_noise
from benchmarks.common import Setup
from benchmarks.live import CHUNK, chunks

DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
SPHINX_EVERY = 5  # it is slow, so it hears one clip in so many
SPHINX_THRESHOLD = "1e-20"


def conditions(setup: Setup, snr: float) -> dict[str, Callable[[Samples], Samples]]:
    changes: dict[str, Callable[[Samples], Samples]] = {"clean": np.asarray}
    if setup.noise:
        noises, random = list(map(audio.read, find_media(setup.noise))), np.random.default_rng(0)
        changes[f"{snr:g} dB"] = lambda x: add_noise(x, noises[random.integers(len(noises))], snr)
    return changes


def coffee_grammar(path: Path) -> str:
    """Picovoice's YAML as JSGF, with a tag such as `size=large` on each slot's values."""
    context = yaml.safe_load(path.read_text(encoding="utf-8"))["context"]
    orders = (
        re.sub(r"\$(\w+):\w+", r"<\1>", order.lower().translate(str.maketrans("[],", "()|")))
        for order in context["expressions"]["orderDrink"]
    )
    # Each order is any start, any run of details, the drink and any ending. Written so, it is the
    # same language, and PocketSphinx can search it.
    parts = (re.split(r"(?<=an\)) ?|(<coffeedrink>)", order) for order in orders)
    columns = (
        sorted({part.strip() or "<NULL>" for part in column if part is not None})
        for column in zip(*parts, strict=True)
    )
    order = " ".join(f"({' | '.join(column)})" for column in columns if column)
    rules = (
        f"<{slot.lower()}> = {' | '.join(f'({value}) {{{slot}={value}}}' for value in values)};\n"
        for slot, values in context["slots"].items()
    )
    return f"#JSGF V1.0;\ngrammar coffee;\npublic <order> = {order};\n{''.join(rules)}"


def orders(setup: Setup) -> None:
    """--data: Picovoice's clips, with their label.json and coffee_maker.yaml, in one folder."""
    folder = setup.require_data()
    grammar = coffee_grammar(folder / "coffee_maker.yaml")
    labels = json.loads((folder / "label.json").read_bytes())
    clips = [path for path in find_media(folder) if path.name in labels]
    wanted = [{f"{k}={v.strip()}" for k, v in labels[c.name]["slots"].items()} for c in clips]
    recognizer = setup.recognizer(grammar=grammar)

    def tags(wave: Samples) -> set[str]:
        segments = recognizer.transcribe(wave, SAMPLE_RATE).segments
        return {tag for segment in segments for tag in segment.tags or ()}

    def score(name: str, hear: Callable[[Samples], set[str]], every: int) -> None:
        for condition, change in conditions(setup, 12).items():
            right = [
                hear(change(audio.read(c))) == w
                for c, w in list(zip(clips, wanted, strict=True))[::every]
            ]
            print(f"{name}, {condition}: every slot right in {np.mean(right):.1%} of {len(right)}")
        taken = [bool(hear(clip.read())) for clip in setup.clips[::every]]
        print(
            f"{name}: {sum(taken)} of {len(taken)} other sentences taken for an order", flush=True
        )

    score("asr", tags, 1)
    sphinx, values = _sphinx_grammar(grammar), re.findall(r"\{(\w+=([^}]*))\}", grammar)

    def sphinx_tags(wave: Samples) -> set[str]:  # it gives no tags, so they are read off its text
        text, found = f" {sphinx(wave)} ", set()
        for tag, value in sorted(values, key=lambda pair: -len(pair[1])):
            if f" {value} " in text:
                text = text.replace(f" {value} ", " | ")
                found.add(tag)
        return found

    score("PocketSphinx", sphinx_tags, SPHINX_EVERY)


def digits(setup: Setup) -> None:
    """--data: a corpus of single digits."""
    clips, recognizer = load_corpus(str(setup.require_data())), setup.recognizer(grammar=DIGITS)
    right = [recognizer.transcribe(clip.path).text == clip.text.lower() for clip in clips]
    print(f"asr: {np.mean(right):.1%} of {len(clips)} right", flush=True)
    sphinx = _sphinx_grammar(f"#JSGF V1.0; grammar digits; public <d> = {' | '.join(DIGITS)};")
    print(f"PocketSphinx: {np.mean([sphinx(c.read()) == c.text.lower() for c in clips]):.1%} right")


def triggers(setup: Setup) -> None:
    """--data: a corpus in which each clip's text is the trigger phrase that it holds."""
    clips = load_corpus(str(setup.require_data()))
    phrases = sorted({clip.text for clip in clips})
    spotter = Spotter(phrases, setup.folder, threads=setup.threads)

    def score(name: str, find: Callable[[Samples], list[str]], every: int) -> None:
        for condition, change in conditions(setup, 10).items():
            missed = {
                phrase: np.mean(
                    [
                        phrase not in find(change(c.read()))
                        for c in clips[::every]
                        if c.text == phrase
                    ]
                )
                for phrase in phrases
            }
            shares = ", ".join(f"{phrase} {share:.1%}" for phrase, share in missed.items())
            print(f"{name}, {condition}: missed {np.mean(list(missed.values())):.1%} ({shares})")
        others = [c for c in setup.clips[::every] if not any(p in c.text.lower() for p in phrases)]
        alarms = Counter(phrase for clip in others for phrase in find(clip.read()))
        hours = sum(clip.duration or 0.0 for clip in others) / 3600
        print(f"{name}: false alarms in {hours:.1f} hours: {dict(alarms) or 'none'}", flush=True)

    score("asr", lambda wave: [each.keyword for each in spotter.spot(wave, SAMPLE_RATE)], 1)
    waves = [clip.read() for clip in clips[::10]]
    stream, late, busy = spotter.stream(SAMPLE_RATE), [], 0.0
    for number, message in enumerate(messages := chunks(waves), 1):
        started = time.process_time()
        found = stream.feed(message)
        busy += (spent := time.process_time() - started)
        late += [number * CHUNK + spent - each.end for each in found]
    stream, started = spotter.stream(SAMPLE_RATE), time.process_time()
    stream.feed(talk := np.concatenate([clip.read() for clip in setup.clips[:40]]))
    share = (time.process_time() - started) * SAMPLE_RATE / len(talk)
    median, slow = np.percentile(late, [50, 95])
    print(
        f"live: {len(late)} detections in {len(waves)} clips, {median:.2f} s late at the median "
        f"and {slow:.2f} s at 95%; {busy / len(messages) / CHUNK:.1%} of a core, "
        f"and {share:.1%} in steady talk"
    )
    score("PocketSphinx", _sphinx_keywords(phrases, setup.scratch), SPHINX_EVERY)


def _sphinx_grammar(grammar: str) -> Callable[[Samples], str]:
    from pocketsphinx import Decoder

    decoder = Decoder(loglevel="FATAL", lm=None, bestpath=False)
    decoder.add_jsgf_string("grammar", re.sub(r"\{[^}]*\}", "", grammar))
    decoder.activate_search("grammar")

    def hear(wave: Samples) -> str:
        decoder.start_utt()
        decoder.process_raw(as_pcm(wave), full_utt=True)
        decoder.end_utt()
        return str(decoder.hyp().hypstr) if decoder.hyp() else ""

    return hear


def _sphinx_keywords(phrases: list[str], scratch: Path) -> Callable[[Samples], list[str]]:
    from pocketsphinx import Decoder

    (scratch / "keywords").write_text("".join(f"{p} /{SPHINX_THRESHOLD}/\n" for p in phrases))
    decoder = Decoder(loglevel="FATAL", lm=None, kws=str(scratch / "keywords"))

    def find(wave: Samples) -> list[str]:
        decoder.start_utt()
        decoder.process_raw(as_pcm(wave), full_utt=True)
        decoder.end_utt()
        return [each.word.strip() for each in decoder.seg() or ()]

    return find
