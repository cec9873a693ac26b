"""P2C's training at equal learning: the time in which each way of masking reaches one validation loss."""

import math
import time
from statistics import fmean

import torch
from pytorch_lightning import Callback, Trainer, seed_everything
from timing import Bench, Seconds, require

from noc_lightning import CrossEntropy, HeldOutCOCODataModule, LossInput, P2CModule, TimmEncoder
from noc_lightning.cli.process import reuse_freed_memory

STEPS, EVERY, MOST_STEPS = 60, 20, 1200
SUBSET = {"train": 1200, "uncaptioned": 1, "val": 64}


class Watch(Callback):
    """Times the steps alone, and stops at a validation loss. That is over all tokens, however they are trained."""

    def __init__(self, goal: float) -> None:
        self.goal, self.loss, self.seconds = goal, math.inf, 0.0

    def on_train_batch_start(self, *_: object) -> None:
        self.seconds -= time.perf_counter()

    def on_train_batch_end(self, trainer: Trainer, module: P2CModule, *_: object) -> None:
        self.seconds += time.perf_counter()
        if trainer.global_step % EVERY == 0:
            with torch.no_grad():
                batches = (batch.to(module.device) for batch in trainer.datamodule.val_dataloader())
                self.loss = fmean(float(CrossEntropy()(LossInput(module.eval(), batch))) for batch in batches)
            module.train()
            trainer.should_stop = self.loss <= self.goal


def _fit(bench: Bench, masking: str, steps: int, goal: float, seed: int) -> Watch:
    """With the sizes and the learning rate of `coco_small/`, on the COCO sample."""
    seed_everything(seed, verbose=False)
    sample, encoder = bench.data / "coco-sample", TimmEncoder("resnet50.a1_in1k", size=256)
    data = HeldOutCOCODataModule(
        sample, detections=sample / "detections.json", encoder=encoder, regions="roi", subset=SUBSET, batch_size=12
    )
    context = {"tag_score": 0.7, "distinct_tags": True, "max_regions": 12, "whole_photo_region": True}
    training = {"cross_entropy": CrossEntropy(masking), "learning_rate": 3e-4, "warmup_steps": 20}
    module, watch = P2CModule(layers=2, output_words="captions", **context, **training), Watch(goal)
    settings = {"max_steps": steps, "limit_val_batches": 0, "gradient_clip_val": 1, "callbacks": [watch]}
    quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False)
    (trainer := Trainer(accelerator=bench.device.type, devices=1, **settings, **quiet)).fit(module, data)
    print(f"({masking}: a loss of {watch.loss:.2f} after {trainer.global_step} steps)")
    return watch


def learning(bench: Bench) -> Seconds:
    """The goal is our loss after 60 steps. The baseline is our code with the published masking. A round is a seed."""
    reuse_freed_memory()
    seconds = Seconds([], [])
    for seed in range(bench.rounds):
        ours = _fit(bench, "all", STEPS, 0.0, seed)
        published = _fit(bench, "published", MOST_STEPS, ours.loss, seed)
        require(published.loss <= ours.loss, "the loss that they reach")
        seconds.ours.append(ours.seconds)
        seconds.baseline.append(published.seconds)
    return seconds
