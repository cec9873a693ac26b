"""What each of two processes runs for `test_devices.py`. One launch serves all stages, since imports are slow."""

import os
import sys
import time
from datetime import timedelta
from pathlib import Path
from unittest.mock import patch

import torch
from pytorch_lightning import Callback
from torch.distributed.distributed_c10d import _set_pg_timeout

from noc_lightning import Association, CRNModule, DemoDataModule, DemoDetector
from noc_lightning.training import evaluation
from tests.helpers import EXPERIMENTS, succeed, trainer


class KeepWeights(Callback):
    def on_train_start(self, trainer, module):
        self.kept = {"start": torch.nn.utils.parameters_to_vector(module.parameters()).detach()}

    def on_train_batch_start(self, trainer, module, batch, batch_idx):
        self.kept["ids"] = batch.ids

    def on_train_end(self, trainer, module):
        self.kept["end"] = torch.nn.utils.parameters_to_vector(module.parameters()).detach()
        torch.save(self.kept, Path(trainer.default_root_dir, f"rank-{trainer.global_rank}.pt"))


class OpensOnFirstRank(Association):
    def __call__(self, batch, photos, captions):
        paraphrases_win = torch.arange(len(captions), 0, -1.0)
        return paraphrases_win if os.environ["RANK"] == "0" else -paraphrases_win


def outlast_the_timeout(demo, crn_run, folder):
    """The first rank extracts and scores for longer than DDP's own group would wait."""
    data, detect, score = DemoDataModule(demo, store=folder / "store"), DemoDetector.detect, evaluation.write_scores

    def slowly(work):
        return lambda *arguments: (time.sleep(3 * (os.environ["RANK"] == "0")), work(*arguments))[1]

    class Impatient(Callback):
        def on_test_start(self, trainer, module):
            trainer.strategy.barrier()
            _set_pg_timeout(timedelta(seconds=2))
            with patch.object(DemoDetector, "detect", slowly(detect)):
                data.photos("val")

        def on_test_end(self, trainer, module):
            _set_pg_timeout(timedelta(minutes=5))

    module = CRNModule.load_from_checkpoint(crn_run / "checkpoints/best.ckpt")
    with patch.object(evaluation, "write_scores", slowly(score)):
        trainer(folder, devices=2, strategy="ddp", callbacks=[Impatient()]).test(module, data, verbose=False)


if __name__ == "__main__":
    demo, crn_run, p2c_run, vlm_config, folder = map(Path, sys.argv[1:])
    ranks = ["--trainer.accelerator=cpu", "--trainer.devices=2", "--trainer.strategy=ddp"]
    ranks += [f"--data.store={folder}/store", "--data.eval_batch_size=4"]
    short = [*ranks, "--trainer.max_epochs=1", "--trainer.limit_train_batches=2", "--trainer.check_val_every_n_epoch=1"]
    short.append("--trainer.callbacks=tests.training.two_ranks.KeepWeights")
    p2c, early = [f"--model.init_from={p2c_run}/checkpoints/last.ckpt"], ["--model.paraphrasing.from_epoch=0"]
    gate_alone = ["--model.cross_entropy=null", "--model.association=tests.training.two_ranks.OpensOnFirstRank"]
    for name, stage, flags in [
        ("", "crn/demo", []),
        ("", "p2c/demo/1_vivo", p2c),
        ("", "p2c/demo/2_paraphrase", p2c + early),
        ("", "p2c/demo/3_reward", p2c),
        ("one_gate", "p2c/demo/2_paraphrase", p2c + early + gate_alone),
    ]:
        succeed("fit", EXPERIMENTS / f"{stage}.yaml", demo, folder / (name or stage), *short, *flags)
    succeed("fit", vlm_config, demo, folder / "vlm", *short)
    for name, run in (("crn", crn_run), ("p2c", p2c_run)):
        flags = [*ranks, f"--data.store={folder}/other-store", f"--ckpt_path={run}/checkpoints/best.ckpt"]
        for command in ("extract", "test", "predict"):
            succeed(command, run / "config.yaml", demo, folder / name, *flags)
    outlast_the_timeout(demo, crn_run, folder / "slow")
