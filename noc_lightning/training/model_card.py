"""The README of an exported captioner. It states only what the checkpoint and its run's folder show."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from noc_lightning.files.text import read_json, read_yaml
from noc_lightning.metrics.suite import ENTIRE, HEADLINE
from noc_lightning.metrics.tables import percent
from noc_lightning.training.module import CaptioningModule
from noc_lightning.training.objectives import ObjectivesModule

_USE = """\
## Use

With `MODEL` as this folder, or as its name on the hub:

```python
from noc_lightning import Captioner

captioner = Captioner.load(MODEL)
print(captioner("photo.jpg", objects="okapi,french horn").text)
```
"""
_USE_WITH_PEFT = """\
The adapter also loads with peft alone:

```python
from peft import PeftModel
from transformers import AutoModelForImageTextToText

base = AutoModelForImageTextToText.from_pretrained({name!r}, revision={revision!r})
model = PeftModel.from_pretrained(base, MODEL)
```

It was tuned on one view of the whole photo (`do_image_splitting=False`), with the instruction {prompt!r}.
"""
_LIMITS = """\
## Limits

A caption can be fluent and false, and it repeats the habits of the training captions. The licences of the training
data and of the models named above apply; state them here before you publish.
"""


def model_card(module: CaptioningModule, saved: dict[str, Any], checkpoint: Path) -> str:
    about: dict[str, Any] = {"library_name": "noc-lightning", "pipeline_tag": "image-to-text"}
    about["tags"] = ["image-captioning", "novel-object-captioning"]
    use = [_USE]
    if model := module.base_model:
        use.append(_USE_WITH_PEFT.format(name=model.name, revision=model.commit, prompt=model.instruction))
        about |= {} if Path(model.name).exists() else {"base_model": model.name, "base_model_relation": "adapter"}

    facts = [f"- Data: `{saved['data']['class_path'].rpartition('.')[2]}`", f"- Seed: {saved['seed']}"]
    if isinstance(module, ObjectivesModule):
        objectives = [*module.objectives.losses, *module.objectives.rewards]
        facts.append(f"- Objectives of the last stage: {', '.join(objectives)}")
    facts.append(f"- Frozen models that it loads: {', '.join(f'`{name}`' for name in frozen_models(saved)) or 'none'}")
    sections = [
        f"---\n{yaml.safe_dump(about, sort_keys=False)}---\n",
        f"# An image captioner\n\n{module.method}, exported by noc-lightning {saved['version']}.\n",
        *use,
        "\n".join(["## Training\n", *facts, ""]),
        f"## Scores\n\n{_scores(checkpoint)}\n",
        _LIMITS,
    ]
    return "\n".join(sections)


def frozen_models(saved: dict[str, Any]) -> list[str]:
    """The names of those that captioning loads."""
    pretrained = saved["module"]["init_args"].get("pretrained")
    return [*([pretrained] if pretrained else []), *_names(saved["vision"])]


def _names(spec: Any) -> Iterator[str]:
    for key, value in spec.items() if isinstance(spec, dict) else ():
        yield from [value] if key == "name" and isinstance(value, str) else _names(value)


def _scores(checkpoint: Path) -> str:
    """Those of the run's `test`, if that scored this very checkpoint."""
    folder = checkpoint.parent.parent / "test"
    if (folder / "metrics.json").exists() and (folder / "config.yaml").exists():
        config, scores = read_yaml(folder / "config.yaml"), read_json(folder / "metrics.json").get(ENTIRE, {})
        is_same = Path(config.get("ckpt_path") or "").name == checkpoint.name
        if is_same and scores and (folder / "metrics.json").stat().st_mtime >= checkpoint.stat().st_mtime:
            data = config["data"]["class_path"].rpartition(".")[2]
            rows = [f"| {name} | {percent(scores[name])} |" for name in HEADLINE if name in scores]
            head = [f"From `lightning test` with `{data}`, one run.\n", "| Score | x 100 |", "|---|---|"]
            return "\n".join([*head, *rows])
    return "This checkpoint has not been scored."
