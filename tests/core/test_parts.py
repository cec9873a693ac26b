"""Parts are saved as they are, and built again as they were."""

import subprocess
import sys
import warnings

import pytest
import torch

import noc_lightning as noc
from noc_lightning.core.errors import DownloadError, ModelError
from noc_lightning.core.parts import warn_of_idle_settings
from noc_lightning.core.specs import build, without_inherited_defaults
from noc_lightning.networks.hub import fetching
from tests.helpers import ROOT, trainer, write


class SmallCRN(noc.CRNModule):
    def __init__(self, **kwargs):
        kwargs.setdefault("learning_rate", 0.5)
        super().__init__("vectors.txt", hidden_size=8, embedding_size=8, **kwargs)


class Doubled(noc.Reward):
    def __init__(self, weight=1.0, **kwargs):
        super().__init__(cap=3, **kwargs)
        self.weight = 2 * weight


def fit_and_save(module, demo, folder):
    fitting = trainer(folder, limit_train_batches=1, limit_val_batches=0)
    fitting.fit(module, noc.DemoDataModule(demo))
    return fitting, folder / "saved.ckpt"


@pytest.mark.parametrize(("given", "rate"), [({}, 0.5), ({"learning_rate": 1e-3}, 1e-3)])
def test_a_subclass_that_fixes_its_parents_arguments_loads_again(demo, tmp_path, given, rate):
    fitting, path = fit_and_save(SmallCRN(beam_size=2, **given), demo, tmp_path)
    fitting.save_checkpoint(path)
    loaded = SmallCRN.load_from_checkpoint(path)
    assert (loaded.hidden_size, loaded.beam_size, loaded.learning_rate) == (8, 2, rate)


def test_what_a_constructor_assigns_is_no_change_and_format_1s_inherited_defaults_are_dropped():
    assert build(Doubled(4).spec()).weight == 8
    as_released = {"class_path": f"{__name__}.Doubled", "init_args": {"weight": 4, "cap": None, "photos": "captioned"}}
    rebuilt = build(without_inherited_defaults(as_released))
    assert (rebuilt.cap, rebuilt.photos) == (3, "captioned")


def test_an_attribute_that_is_changed_later_is_saved(demo, tmp_path):
    module = noc.CRNModule("vectors.txt", hidden_size=8, embedding_size=8)
    fitting, path = fit_and_save(module, demo, tmp_path)
    module.beam_size, module.revision = 4, noc.Revision("random")
    module.constraints.must_meet = 1  # a part that the constructor made
    with pytest.warns(UserWarning, match="built already"):
        module.hidden_size = 9
    fitting.save_checkpoint(path)
    loaded = noc.CRNModule.load_from_checkpoint(path)
    assert (loaded.beam_size, loaded.revision.variant, loaded.constraints.must_meet) == (4, "random", 1)


def test_loading_a_network_changes_no_setting():
    encoder = noc.TimmEncoder("test_resnet", pretrained=False)
    before = encoder.fingerprint()
    encoder.fetch()
    assert encoder.fingerprint() == before


@pytest.mark.parametrize(
    ("part", "named"),
    [
        (noc.P2CModule(cider_reward=noc.CiderReward()), "cider_reward"),
        (noc.P2CModule(association=noc.VifidelAssociation()), "association"),
        (noc.P2CModule(word_vectors="mine.txt"), "word_vectors"),
        (noc.P2CModule(cross_entropy=noc.CrossEntropy(max_masked=2)), "cross_entropy.max_masked"),
        (noc.P2CModule(paraphrasing=noc.Paraphrasing(gate="none", margin=1)), "paraphrasing.margin"),
        (noc.CRNModule(constraints=noc.ConstraintFilter()), "constraints"),
        (noc.CRNModule(length_penalty=2), "length_penalty"),
        (noc.CRNModule(pseudo_objects=False, label_size=3), "label_size"),
        (noc.CRNModule(revision=noc.Revision("without_visual", joint_weight=1)), "revision.joint_weight"),
        (noc.ClipAssociation(bank_size=3), "bank_size"),
        (noc.DemoDataModule(use_store=False, num_workers=2), "num_workers"),
        (noc.P2CModule(self_critical=noc.SelfCritical(), cider_reward=noc.CiderReward()), None),
    ],
)
def test_a_setting_with_no_effect_gets_a_warning(part, named):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warn_of_idle_settings(part, "key")
    assert [str(warning.message).split()[0] for warning in caught] == ([f"key.{named}"] if named else [])


def test_only_a_failed_download_is_reported_as_one(server, tmp_path):
    with pytest.raises(DownloadError, match="network"), fetching("absent"):
        torch.hub.download_url_to_file(f"{server.url}/absent.pt", tmp_path / "absent.pt")
    with pytest.raises(ModelError) as caught:
        noc.TransformersClip(str(write(tmp_path / "broken/config.json", "{").parent)).fetch()
    assert "network" not in str(caught.value)


def test_type_checkers_see_the_public_names(tmp_path):
    program = write(tmp_path / "use.py", "from noc_lightning import ObjectName\nObjectName(3)\n")
    flags = ["--config-file=", "--follow-imports=silent", "--no-site-packages", "--ignore-missing-imports"]
    command = [sys.executable, "-m", "mypy", *flags, f"--cache-dir={tmp_path}", program]
    assert '"int"; expected "str"' in subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
