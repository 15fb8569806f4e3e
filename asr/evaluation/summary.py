"""The scores of one or more systems on the same clips: as facts, as sentences and as a table."""

from typing import Any

from asr.evaluation.scores import Scored, difference, score

Facts = dict[str, Any]


def summarise(systems: list[list[Scored]], about: list[Facts]) -> list[Facts]:
    """Each after the first is also compared with that. `about` names them, as `model`."""
    rows, first = list[Facts](), [each.counts for each in systems[0]]
    for scored, known in zip(systems, about, strict=True):
        result = score(counts := [each.counts for each in scored])
        fields = ("wer", "cer", "substitutions", "deletions", "insertions", "words")
        facts = {name: getattr(result.counts, name) for name in fields}
        facts |= {"utterances": result.utterances, "wer_interval": result.wer_interval} | known
        if rows:
            change = difference(first, counts)
            facts |= {"difference": change.wer, "difference_interval": change.interval}
            facts["significant"] = change.is_real
        rows.append(facts)
    return rows


def as_object(rows: list[Facts]) -> Facts:
    first, *others = rows
    return (
        first
        | ({"second": others[0]} if others else {})
        | ({"more": others[1:]} if others[1:] else {})
    )


def as_lines(corpora: list[list[Facts]]) -> list[str]:
    """Sentences for one or two systems on one corpus, and else a table."""
    if len(corpora) > 1 or len(corpora[0]) > 2:
        return _table(corpora)
    first, *others = corpora[0]
    if not others:
        return _sentences(first)
    second = others[0]
    change, (low, high) = second["difference"], second["difference_interval"]
    verdict = f"{(second if change < 0 else first)['model']} is significantly better"
    return [
        *(line for each in (first, second) for line in (f"{each['model']}:", *_sentences(each))),
        f"Second minus first: {100 * change:+.2f} points of WER (95% interval {100 * low:+.2f} to "
        f"{100 * high:+.2f}): {verdict if second['significant'] else 'this could be chance'}",
    ]


def _sentences(facts: Facts) -> list[str]:
    return [
        "WER {wer:.2%} (95% interval {wer_interval[0]:.2%} to {wer_interval[1]:.2%}), "
        "CER {cer:.2%}".format(**facts),
        "{substitutions:,} substitutions, {deletions:,} deletions and {insertions:,} insertions "
        "in {words:,} words of {utterances:,} utterances".format(**facts),
    ]


def _table(corpora: list[list[Facts]]) -> list[str]:
    rows = [["corpus", "model", "words", "WER", "95% interval", "CER", "points from the first"]]
    for facts in (facts for corpus in corpora for facts in corpus):
        change = ""
        if "difference" in facts:
            verdict = "significant" if facts["significant"] else "could be chance"
            low, high = (100 * edge for edge in facts["difference_interval"])
            change = f"{100 * facts['difference']:+.2f} ({low:+.2f} to {high:+.2f}): {verdict}"
        names = (" ".join(facts.get(key, "").split()) for key in ("corpus", "model"))
        shapes = (
            "{words:,}",
            "{wer:.2%}",
            "{wer_interval[0]:.2%} to {wer_interval[1]:.2%}",
            "{cer:.2%}",
        )
        rows.append([*names, *(shape.format(**facts) for shape in shapes), change])
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    padded = ([cell.ljust(max(map(len, column))) for cell in column] for column in columns)
    return ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]
