import itertools
import json
import math

import numpy as np
import pytest
import torch
from helpers import MICRO
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

from asr.cli.train_options import parse
from asr.folder import ModelFolder
from asr.training import callbacks, mmi
from asr.training.data import Targets
from asr.training.mmi import UnitNGram, log_total
from asr.training.module import mmi_loss

TEXTS = st.lists(st.lists(st.integers(1, 3), min_size=1, max_size=60), max_size=8)


def frames(seed, count, units=4, spread=1.0):
    logits = spread * torch.randn(count, units, generator=torch.Generator().manual_seed(seed))
    return logits.log_softmax(1).requires_grad_()


@given(TEXTS)
def test_each_state_has_a_distribution_and_each_unit_leads_to_a_history_that_ends_in_it(texts):
    ngram = UnitNGram.estimate(texts, 4)
    assert ngram.probs.sum(1) == pytest.approx(1, abs=1e-5)
    assert (ngram.probs > 0).all()
    assert (ngram.last[ngram.following] == np.arange(4)).all()


def test_the_ngram_remembers_more_than_one_unit():
    ngram = UnitNGram.estimate([[2, 4, 4, 5], [3, 4, 4, 6]] * 50, 7)
    assert ngram.log_prob([2, 4, 4, 5]) == pytest.approx(math.log(0.5), abs=0.1)
    assert ngram.log_prob([2, 4, 4, 6]) < -3


def test_a_large_alphabet_does_not_fill_the_memory(monkeypatch):
    texts = np.random.default_rng(0).zipf(1.5, (100, 200)).clip(max=199).tolist()
    monkeypatch.setattr(mmi, "TABLE", 50_000)
    assert UnitNGram.estimate(texts, 200).probs.size < 100_000


@given(TEXTS, st.integers(0, 99), st.integers(1, 4))
def test_the_total_and_its_gradient_are_those_of_all_paths(texts, seed, count):
    ngram, log_probs = UnitNGram.estimate(texts, 4), frames(seed, count)
    scores = [
        log_probs[range(count), path].sum()
        + ngram.log_prob([unit for unit, _ in itertools.groupby(path) if unit])
        for path in itertools.product(range(4), repeat=count)
    ]
    exact, pruned = torch.stack(scores).logsumexp(0), log_total(log_probs, ngram)
    assert pruned.item() == pytest.approx(exact.item(), abs=0.02)
    ours, theirs = (torch.autograd.grad(each, log_probs)[0] for each in (pruned, exact))
    torch.testing.assert_close(ours, theirs, atol=0.02, rtol=0)


@pytest.mark.parametrize("spread", [0, 300])
def test_a_long_clip_stays_finite_however_unsure_or_sure_the_network_is(spread):
    ngram = UnitNGram.estimate(np.random.default_rng(0).integers(1, 41, (500, 100)).tolist(), 41)
    log_probs = frames(0, 1000, 41, spread)
    (total := log_total(log_probs, ngram)).backward()
    assert total.isfinite()
    torch.testing.assert_close(log_probs.grad.sum(1), torch.ones(1000))


def test_a_rival_costs_only_if_the_ngram_finds_it_likely():
    ngram = UnitNGram.estimate([[2, 3], [2, 4]] * 50, 6)

    def loss(rival):
        probs = torch.full((1, 2, 6), 1e-9)
        probs[0, 0, 2], probs[0, 1, [3, rival]] = 1, 0.5
        said = Targets(torch.tensor([[2, 3]]), torch.tensor([2]))
        return 2 * float(mmi_loss(probs.log(), torch.tensor([2]), said, ngram))

    assert loss(4) == pytest.approx(math.log(2), abs=0.01)
    assert loss(5) == pytest.approx(0, abs=0.01)


def test_a_wordless_clip_gets_no_help_from_the_ngram():
    log_probs, nothing = frames(0, 5), Targets(torch.zeros(1, 0, dtype=int), torch.tensor([0]))
    loss = mmi_loss(log_probs[None], torch.tensor([5]), nothing, UnitNGram.estimate([[2, 3]], 4))
    torch.testing.assert_close(loss, -log_probs[:, 0].mean())


def test_padding_and_clips_with_no_usable_transcript_teach_nothing():
    log_probs = torch.stack([frames(seed, 5) for seed in range(4)])
    units = torch.tensor([[2, 3, 2]] * 4)
    said = Targets(units, torch.tensor([3, -1, 3, 0]))  # usual, unwritable, too long, wordless
    loss = mmi_loss(log_probs, torch.tensor([4, 5, 2, 5]), said, UnitNGram.estimate([[2, 3]], 4))
    assert torch.autograd.grad(loss, log_probs)[0].any(2).sum(1).tolist() == [4, 0, 0, 5]


@pytest.mark.parametrize("language", ["en", "de"])
def test_mmi_changes_the_result_and_the_run_resumes_exactly(cli, tmp_path, language):
    plain = ["train", *MICRO, "--language", language, "--optim.decay", 0, "--optim.warmup-steps", 0]
    for out, share, steps in (("whole", 0.8, 4), ("parts", 0.8, 2), ("ctc", 0, 4)):
        assert cli(*plain, "--mmi", share, "--max-steps", steps, "--out", out).status == 0
    assert cli("train", "--resume", "--max-steps", 4, "--out", "parts").status == 0
    whole, parts, ctc = (
        load_file(f"{out}/model/weights.safetensors")["cnn.strided.0.weight"]
        for out in ("whole", "parts", "ctc")
    )
    assert torch.equal(whole, parts)
    assert not torch.equal(whole, ctc)
    scales = [
        json.loads((tmp_path / out / "model/config.json").read_text())["search"]["sharpness"]
        for out in ("whole", "ctc")
    ]
    assert scales == [mmi.SHARPNESS, 1]


def test_weights_saved_before_mmi_begins_are_marked_as_plain_ctc(cli, monkeypatch):
    save, marks = callbacks.save_model, []

    def watched(module, folder, splits):
        save(module, folder, splits)
        marks.append(ModelFolder.open(folder.path).search.sharpness)

    monkeypatch.setattr(callbacks, "save_model", watched)
    late = ["--mmi", 0.8, "--mmi-after", 0.7, "--max-steps", 4, "--validate-steps", 2]
    assert cli("train", *MICRO, *late).status == 0
    assert marks == [1, mmi.SHARPNESS]


def test_mmi_waits_for_its_share_of_the_run(cli):
    def weights(out, *flags):
        assert cli("train", *MICRO, "--max-steps", 3, *flags, "--out", out).status == 0
        return load_file(f"{out}/model/weights.safetensors")["cnn.strided.0.weight"]

    ctc = weights("ctc")
    assert torch.equal(weights("never", "--mmi", 0.8, "--mmi-after", 0.7), ctc)
    assert not torch.equal(weights("last", "--mmi", 0.8, "--mmi-after", 0.6), ctc)


@pytest.mark.parametrize(
    ("flags", "share"),
    [
        ("", 0.8),
        ("--language en-GB", 0.8),
        ("--language de --lm text.txt", 0.8),
        ("--language de", 0),
        ("--language de --lm bundled", 0),
        ("--lm none", 0),
        ("--lm none --mmi 0.5", 0.5),
        ("--init bundled --train mine.csv", 0),
    ],
)
def test_the_default_run_has_mmi_only_for_a_beam_search(flags, share):
    assert parse(flags.split(), None)[0].mmi == share
