import numpy as np
import pytest
import torch
from helpers import EXAMPLES, said
from hypothesis import given
from hypothesis import strategies as st

from asr.config import AugmentConfig, ModelConfig, OptimConfig, TrainConfig
from asr.corpora.utterance import Utterance
from asr.model.network import Network
from asr.text.units import ENGLISH_LETTERS, PHONES
from asr.training.augment import WaveAugmenter, add_noise, augment_spectrograms, by_telephone
from asr.training.data import Labeller
from asr.training.module import ctc_loss
from asr.training.optimiser import MuonAdamW, orthogonalise
from asr.training.sampler import BatchPlan
from asr.training.schedule import RunState
from asr.training.splits import hold_out

HEADS = {"letters": ENGLISH_LETTERS, "phones": PHONES}


def epoch(plan, number):
    return [plan[number * len(plan) + n].tolist() for n in range(len(plan))]


@given(
    st.lists(st.floats(0.01, 40), min_size=1, max_size=200), st.floats(1, 200), st.integers(0, 3)
)
def test_each_epoch_has_every_clip_once_within_the_cap(durations, cap, number):
    batches = epoch(BatchPlan(durations, cap, seed=0), number)
    assert sorted(clip for batch in batches for clip in batch) == list(range(len(durations)))
    for batch in batches:
        assert len(batch) == 1 or len(batch) * max(durations[clip] for clip in batch) <= cap + 1e-9


def test_batches_are_new_each_epoch_pad_little_and_need_no_replay():
    durations = np.random.default_rng(0).uniform(1, 17, 3000)
    plan = BatchPlan(durations, 100, seed=1)
    first, second = epoch(plan, 0), epoch(plan, 1)
    assert len(set(map(frozenset, first)) & set(map(frozenset, second))) < 0.05 * len(plan)
    assert sum(len(batch) * durations[batch].max() for batch in first) < 1.05 * durations.sum()
    assert epoch(BatchPlan(durations, 100, seed=1), 1) == second


def run_schedule(config, seconds_a_step):
    progress, rates = RunState(), []
    progress.start_budget(config)
    while not progress.finished:
        rates.append(progress.learning_rate(config))
        progress.step += 1
        progress.seconds += seconds_a_step
        progress.watch_clock(config)
    return rates


def test_the_schedule_warms_up_holds_and_decays():
    rates = run_schedule(TrainConfig(max_steps=1000, optim=OptimConfig(lr=1, decay=0.4)), 1)
    assert len(rates) == 1000
    assert rates[:101] == pytest.approx(np.arange(1, 102) / 101)
    assert set(rates[100:601]) == {1}
    assert rates[600:] == pytest.approx(np.arange(400, 0, -1) / 400)


def test_minutes_give_the_schedule_of_the_steps_that_fit_them():
    by_steps = run_schedule(TrainConfig(max_steps=1200), 0.5)
    assert run_schedule(TrainConfig(max_minutes=10), 0.5) == by_steps
    assert run_schedule(TrainConfig(max_minutes=10, max_steps=9999), 0.5) == by_steps
    assert run_schedule(TrainConfig(max_minutes=999, max_steps=1200), 0.5) == by_steps


def test_a_clip_with_no_pronunciation_skips_only_the_phone_loss():
    torch.manual_seed(0)
    logits = {
        head: torch.randn(2, 20, len(units), requires_grad=True) for head, units in HEADS.items()
    }
    targets = Labeller(HEADS, {"no": bytes([5, 6])})(["no no", "no xq"])
    assert targets["phones"].units[0].tolist() == [5, 6, 1, 5, 6]
    ctc_loss(
        {h: x.log_softmax(2) for h, x in logits.items()}, torch.tensor([20, 20]), targets
    ).backward()
    assert logits["letters"].grad.flatten(1).any(1).tolist() == [True, True]
    assert logits["phones"].grad.flatten(1).any(1).tolist() == [True, False]


@pytest.mark.parametrize("texts", [["", ""], ["far too many letters", "a"]])
def test_the_loss_stays_finite(texts):
    log_probs = {"letters": torch.zeros(2, 3, len(ENGLISH_LETTERS)).log_softmax(2)}
    loss = ctc_loss(
        log_probs, torch.tensor([3, 3]), Labeller({"letters": ENGLISH_LETTERS}, {})(texts)
    )
    assert 0 < loss < 10


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_orthogonalising_evens_out_the_singular_values(dtype):
    torch.manual_seed(0)
    matrices = torch.randn(2, 40, 10) * torch.logspace(0, 1.5, 10)
    values = torch.linalg.svdvals(orthogonalise(matrices.to(dtype)).float())
    assert 0.6 < values.min() < values.max() < 1.25


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_optimiser_moves_every_weight_against_its_gradient(dtype):
    torch.manual_seed(0)
    network = Network(ModelConfig(width=8, hidden=4), HEADS)
    before = [(w, w.detach().clone(), torch.randn_like(w)) for w in network.parameters()]
    for weight, _, gradient in before:
        weight.grad = gradient.clone()
    optimiser = MuonAdamW(network, OptimConfig(weight_decay=0))
    optimiser.dtype = dtype
    optimiser.step()
    assert all(((weight - old) * gradient).sum() < 0 for weight, old, gradient in before)


@given(st.lists(st.integers(1, 400), min_size=1, max_size=4), st.integers(0, 99))
def test_augmented_spectrograms_keep_their_padding_empty(lengths, seed):
    torch.manual_seed(seed)
    lengths = torch.tensor(lengths)
    x = torch.ones(len(lengths), 16, lengths.max()) * (
        torch.arange(lengths.max()) < lengths[:, None, None]
    )
    y, stretched = augment_spectrograms(x, lengths, AugmentConfig(stretch=0.1))
    assert stretched.max() == y.shape[2]
    assert ((stretched - lengths).abs() <= 0.1 * lengths + 2).all()
    assert not any(clip[:, length:].any() for clip, length in zip(y, stretched, strict=True))


def test_zero_turns_each_augmentation_off():
    off = AugmentConfig(0, 0, 0, 0, noise=0, rooms=0, pauses=0, wordless=0)
    x, lengths = torch.randn(2, 64, 1000), torch.tensor([1000, 1000])
    assert torch.equal(augment_spectrograms(x, lengths, off)[0], x)
    torch.manual_seed(0)
    masked, _ = augment_spectrograms(x, lengths, AugmentConfig(stretch=0, warp=0))
    assert (masked == 0).all(1).any()
    assert (masked == 0).all(2).any()
    clip = (EXAMPLES[0].read(), said(EXAMPLES[0]))
    assert WaveAugmenter(off)([clip], np.random.default_rng(0))[0][0] is clip[0]


@given(st.integers(1, 3000))
def test_a_telephone_keeps_the_length(samples):
    assert by_telephone(np.full(samples, 0.1, np.float32)).shape == (samples,)


def test_a_telephone_passes_the_middle_of_the_band_and_nothing_above_it():
    wave = np.random.default_rng(0).normal(0, 0.1, 16_000).astype(np.float32)
    only = AugmentConfig(noise=0, pauses=0, wordless=0, telephone=1)
    [(heard, text, _)] = WaveAugmenter(only)([(wave, "hiss")], np.random.default_rng(0))
    before, after = (np.abs(np.fft.rfft(each)) ** 2 for each in (wave, heard))  # a bin is 1 Hz
    assert after[600:2500].sum() == pytest.approx(before[600:2500].sum(), rel=0.05)
    assert after[4500:].sum() < 1e-4 * before[4500:].sum()
    assert (text, heard.dtype) == ("hiss", np.float32)


def test_noise_is_added_at_its_ratio():
    wave = EXAMPLES[0].read()
    added = add_noise(wave, np.random.default_rng(0).normal(size=999), snr=10) - wave
    assert np.mean(wave**2) / np.mean(added**2) == pytest.approx(10, rel=1e-3)


@pytest.mark.parametrize("speakers", [1, 2, 30])
def test_a_part_is_held_out_by_speaker_where_there_are_enough(speakers):
    clips = [Utterance(str(n), "a", speaker=str(n % speakers)) for n in range(300)]
    train, val = hold_out(clips)
    assert sorted([*train, *val], key=lambda clip: int(clip.path)) == clips
    assert 15 <= len(val) <= 30
    assert {c.speaker for c in train}.isdisjoint(c.speaker for c in val) == (speakers == 30)
