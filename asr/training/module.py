"""The Lightning module: the losses, one step of training, and validation."""

from copy import deepcopy

import pytorch_lightning as pl
import torch
import torch.nn.functional as F
from torch import Tensor

from asr.config import TrainConfig
from asr.decoding.greedy import GreedyDecoder
from asr.evaluation.scores import Counts, count_errors, total
from asr.folder import Heads, ModelFolder
from asr.model.network import Network
from asr.pretrained import Pretrained
from asr.text.units import BLANK
from asr.training.data import MOST_UNREADABLE, Batch, Targets
from asr.training.mmi import UnitNGram, log_total
from asr.training.optimiser import MuonAdamW
from asr.training.schedule import RunState
from asr.training.teacher import Teacher
from asr.training.trainer import sum_over_ranks

SAMPLES = 3  # validation transcripts that are shown


def clip_losses(log_probs: Tensor, frames: Tensor, targets: Targets) -> Tensor:
    """One head's CTC loss. (batch, frames, units), (batch,) -> (batch,)"""
    x, (units, lengths) = log_probs.transpose(0, 1), targets
    if x.device.type == "mps":  # Apple's GPUs have no CTC kernel
        x, units = x.cpu(), units.cpu()
    # Time stretch can squeeze a fast talker below one frame a unit; that clip counts as zero.
    each = F.ctc_loss(
        x, units, frames.cpu(), lengths.clamp(min=0).cpu(), BLANK, "none", zero_infinity=True
    )
    return each.to(lengths.device) * (lengths >= 0)


def ctc_loss(log_probs: dict[str, Tensor], frames: Tensor, targets: dict[str, Targets]) -> Tensor:
    """Nats a frame, averaged over the heads."""
    losses = [clip_losses(log_probs[head], frames, targets[head]).sum() for head in targets]
    return torch.stack(losses).mean() / frames.sum()


def mmi_loss(log_probs: Tensor, frames: Tensor, targets: Targets, ngram: UnitNGram) -> Tensor:
    """Nats a frame: minus the log of each transcript's share of all that its clip could say."""
    losses = clip_losses(log_probs, frames, targets)
    total = losses.sum()
    for loss, clip, length, units, count in zip(losses, log_probs, frames, *targets, strict=True):
        # A wordless clip keeps its CTC loss. MMI would let noise pass for unlikely speech.
        if loss and count:
            total = total + log_total(clip[:length], ngram) - ngram.log_prob(units[:count].tolist())
    return total / frames.sum()


def divergence(now: dict[str, Tensor], then: dict[str, Tensor]) -> Tensor:
    """The Kullback-Leibler divergence in nats a frame, averaged over the heads."""
    each = [(then[h].exp() * (then[h] - now[h])).sum(2).mean() for h in then]
    return torch.stack(each).mean()


class CTCModule(pl.LightningModule):
    """`network` learns, and `result` is validated and saved. In fine-tuning, that is a blend."""

    def __init__(
        self,
        config: TrainConfig,
        heads: Heads,
        state: RunState,
        pretrained: Pretrained | None = None,
    ) -> None:
        super().__init__()
        self.config, self.heads = config, heads
        self.decoder = GreedyDecoder(heads["letters"])
        self.state = state
        torch.manual_seed(config.seed)
        self.network = Network(config.model, heads, pretrained)
        self.optimiser = MuonAdamW(self.network, config.optim)
        self.teacher: Teacher | None = None
        if config.teacher:
            self.teacher = Teacher(ModelFolder.open(config.teacher), config.model.width)
            self.optimiser.add_head("teacher", self.teacher.projection)
        self.result = self.network
        self.start: Network | None = None
        self.searched = "phones" if "phones" in heads else "letters"
        self.ngram: UnitNGram | None = None

    def on_fit_start(self) -> None:
        if self.config.mmi:
            texts = self.trainer.datamodule.transcripts(self.searched)  # type: ignore[attr-defined]
            self.ngram = UnitNGram.estimate(texts, len(self.heads[self.searched]))

    def retain(self) -> None:
        """Holds the network to what it is now, so that fine-tuning does not forget other speech."""
        self.start = deepcopy(self.network).eval().requires_grad_(False)
        self.result = deepcopy(self.start)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        if self.trainer.precision == "bf16-mixed":
            self.optimiser.dtype = torch.bfloat16
        return self.optimiser

    def on_train_start(self) -> None:
        """No buffer ever changes, and copying them would make the ranks wait twice in a step."""
        if isinstance(self.trainer.model, torch.nn.parallel.DistributedDataParallel):
            self.trainer.model.broadcast_buffers = False

    def training_step(self, batch: Batch) -> Tensor:
        for group in self.optimiser.param_groups:
            group["lr"] = self.state.learning_rate(self.config)
        hidden, frames = self.network.encode(batch.inputs, batch.lengths)
        log_probs = self.network.classify(hidden)
        loss = ctc_loss(log_probs, frames, batch.targets)
        if self.ngram and self.state.uses_mmi(self.config):
            head = self.searched
            mmi = mmi_loss(log_probs[head], frames, batch.targets[head], self.ngram)
            loss = loss.lerp(mmi, self.config.mmi)
        if self.teacher and batch.clean:
            loss = loss + self.teacher.loss(hidden, frames, batch.clean)
        if self.start:
            # Played backwards, the clips are speech-like sound with none of their narrow words.
            # Hearing that as the starting model does stands in for general speech.
            backwards = batch.inputs[: len(frames) // 2 + 1].detach().flip(2)
            lengths = torch.full_like(frames[: len(backwards)], backwards.shape[2])
            now, then = (each(backwards, lengths)[0] for each in (self.network, self.start))
            loss = loss + divergence(now, then)
        return loss

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        """Lightning clips after this."""
        gradients = [weight.grad for weight in self.parameters() if weight.grad is not None]
        self.gradient_norm = float(torch.nn.utils.get_total_norm(gradients))

    def on_validation_start(self) -> None:
        if self.start:
            new, old = self.network.state_dict(), self.start.state_dict()
            self.result.load_state_dict({k: new[k].lerp(old[k], self.config.retain) for k in new})
        self.val_counts = Counts()
        self.val_nats = 0.0
        self.val_frames = self.val_clips = self.val_unread = 0
        self.val_samples: list[tuple[str, str]] = []

    def validation_step(self, batch: Batch) -> None:
        # A clip that cannot be read counts as all wrong, so that losing one never helps a score.
        self.val_counts = total([self.val_counts, *(count_errors(t, "") for t in batch.unread)])
        self.val_unread += len(batch.unread)
        self.val_clips += len(batch.unread) + len(batch.texts)
        if not batch.texts:
            return
        log_probs, frames = self.result(batch.inputs, batch.lengths)
        self.val_nats += float(ctc_loss(log_probs, frames, batch.targets) * frames.sum())
        self.val_frames += int(frames.sum())
        letters = log_probs["letters"].cpu().numpy()
        pairs = [
            (text, " ".join(self.decoder(clip[:length])[0].words))
            for text, clip, length in zip(batch.texts, letters, frames.tolist(), strict=True)
        ]
        self.val_counts = total([self.val_counts, *(count_errors(*pair) for pair in pairs)])
        self.val_samples = [*self.val_samples, pairs[0]][:SAMPLES]

    def on_validation_epoch_end(self) -> None:
        """Rates come from the counts of all ranks; a mean of their rates is another number."""
        nats, frames, clips, unread, *sums = sum_over_ranks(
            self.trainer,
            self.val_nats,
            self.val_frames,
            self.val_clips,
            self.val_unread,
            *self.val_counts,
        )
        counts = Counts(*map(int, sums))
        self.val_scores: dict[str, float] = {}  # of a void validation
        if unread <= MOST_UNREADABLE * clips:
            self.val_scores = {
                "val_loss": nats / frames,
                "val_wer": counts.wer,
                "val_cer": counts.cer,
            }
