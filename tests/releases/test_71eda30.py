"""What release 71eda30 stored opens, whole, in another folder than the one that it was written in."""

import csv
import hashlib
import json
import os
from pathlib import Path

import pytest
import torch

import noc_lightning as noc
from noc_lightning.core.specs import named_classes
from noc_lightning.data.extraction import Extractor
from tests.helpers import ParsingOnly, read, write
from tests.releases.archives import rows_of, texts_in, unpack
from tests.releases.write_fixtures import COMMON, CRN, PHOTOS, REVISED

RUNS = {"crn": "recipe/seed-0/crn", "p2c": "p2c", "vlm": "vlm"}
every_method = pytest.mark.parametrize("method", RUNS)


@pytest.fixture(autouse=True)
def release(tmp_path, monkeypatch):
    monkeypatch.chdir(unpack("71eda30", tmp_path / "moved"))
    monkeypatch.setenv("NOC_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("noc_lightning.finding.object_finder.DEFAULT_DETECTOR", "models/detr")  # spares a download


def comparable(rows, name):
    """Without what the check adds, and without a revised caption: names find other places now."""
    changed = {"made", "confidence", "doubtful", *(() if name in ("crn", "p2c") else ["caption"])}
    assert all(found["name"] in row["caption"] for row in rows for found in row["objects"] if found["score"] == 1)
    return [{key: row[key] for key in row.keys() - changed} for row in rows]


@every_method
def test_a_checkpoint_gives_the_captions_and_scores_that_it_gave(lightning, method):
    folder = Path(RUNS[method])
    before = [read(folder / "test" / name) for name in ("captions.json", "metrics.json")]
    checkpoint = "best" if method == "crn" else "last"
    outcome = lightning("test", f"--config={folder}/config.yaml", f"--ckpt_path={checkpoint}")
    assert outcome.status == 0, outcome.err
    assert read(folder / "test/captions.json") == before[0]
    for group, scores in before[1].items():
        now = read(folder / "test/metrics.json")[group]
        assert {name: now[name] for name in scores} == pytest.approx(scores)


@every_method
def test_a_run_resumes_with_its_stored_features_and_the_state_of_its_losses(lightning, method, monkeypatch):
    path, kinds, extract = Path(RUNS[method], "checkpoints/last.ckpt"), set(), Extractor._run

    def watched(self, work, table, keys, positions):
        kinds.update([work.kind] if len(positions) else [])
        extract(self, work, table, keys, positions)

    monkeypatch.setattr(Extractor, "_run", watched)
    before = torch.load(path, weights_only=True)
    outcome = lightning("fit", f"--ckpt_path={path}", "--trainer.max_epochs=4")
    assert outcome.status == 0, outcome.err
    after = torch.load(path, weights_only=True)
    assert after["global_step"] == before["global_step"] * 4 // 3
    assert kinds <= {"image-tokens"}  # those are keyed by the tiny model's folder, which has moved
    if method != "crn":
        stored, kept = (saved["noc_lightning"]["objectives"]["losses"] for saved in (before, after))
        assert {name: {key: kept[name][key] for key in state} for name, state in stored.items()} == stored


@every_method
def test_an_export_and_its_checkpoint_caption_as_they_did(method):
    for source in (f"exports/{method}", f"{RUNS[method]}/checkpoints/last.ckpt"):
        results = noc.Captioner.load(source, "cpu", "models/clip")(PHOTOS, must_mention="okapi")
        assert comparable([result.row() for result in results], method) == comparable(
            rows_of(f"{method}.jsonl"), method
        )


@every_method
def test_an_export_is_still_ours_to_replace(lightning, method):
    outcome = lightning("export", f"--ckpt_path={RUNS[method]}/checkpoints/last.ckpt", f"exports/{method}")
    assert outcome.status == 0 and "Kept" not in outcome.err


@pytest.mark.parametrize("name", [*RUNS, "revised"])
def test_a_jsonl_output_is_carried_on(lightning, name):
    output = Path(f"{name}.jsonl")
    before, lines = rows_of(output), output.read_text().splitlines(keepends=True)
    output.write_text("".join(lines[:3]))
    flags = [f"--ckpt_path=exports/{name}", "--finder=models/clip", "--must-mention=okapi"]
    flags = REVISED if name == "revised" else flags
    outcome = lightning("caption", *PHOTOS, *flags, f"--output={output}", "--device=cpu")
    assert "3 of these photos already; 2 are left." in outcome.err
    assert rows_of(output)[:3] == before[:3]
    assert comparable(rows_of(output), name) == comparable(before, name)


def contents(table):
    rows = (
        read(table) if table.suffix == ".json" else csv.DictReader(table.read_text(encoding="utf-8-sig").splitlines())
    )
    return [(row["file"], row["caption"], row["objects"]) for row in rows]


@pytest.mark.parametrize("ending", ["json", "csv"])
def test_a_table_stays_until_overwrite_and_sidecars_are_still_ours_after_a_move(lightning, ending):
    table, sidecar = Path(f"revised.{ending}"), Path(f"{PHOTOS[0]}.xmp")
    before = contents(table), sidecar.read_bytes()
    # The release kept a sidecar's digest in the cache folder, under a digest of its absolute path.
    write(Path(os.environ["NOC_CACHE"], "sidecars", "elsewhere"), hashlib.sha256(before[1]).hexdigest())
    call = ["caption", *PHOTOS, *REVISED, f"--output={table}", "--report=revised.html", "--sidecar=xmp"]
    outcome = lightning(*call)
    assert outcome.status == 0 and "5 of those are from an earlier release" in outcome.err
    assert contents(table) == before[0] and b"Rex on an okapi." in sidecar.read_bytes()
    assert lightning(*call, "--overwrite").status == 0
    assert contents(Path(f"revised.earlier.{ending}")) == before[0] != contents(table)
    assert [row[::2] for row in contents(table)] == [row[::2] for row in before[0]]
    assert b"Rex on an okapi." not in sidecar.read_bytes() and b"Rex on a road " in sidecar.read_bytes()


def test_a_jsonl_output_from_other_flags_is_refused_as_it_was(lightning):
    call = ["caption", *PHOTOS, "--ckpt_path=exports/crn", "--finder=models/clip", "--output=crn.jsonl"]
    assert lightning(*call).refused("--must-mention", "--overwrite")


@pytest.mark.parametrize("finder", [lambda: "models/clip", lambda: noc.TransformersClip("models/clip")])
def test_thresholds_are_used_whether_the_finder_is_a_name_or_an_object(finder):
    captioner = noc.Captioner.from_pretrained("models/idefics3", finder=finder())
    assert read("things/thresholds.json")["thresholds"]["Rex"] > 1
    assert captioner.revise("things/Rex/1.png", "A dog.", "things").text == "A dog."
    Path("things/thresholds.json").unlink()
    assert captioner.revise("things/Rex/1.png", "A dog.", "things").text == "Rex."


def test_a_recipe_is_finished_and_its_statistics_give_intervals(lightning):
    assert lightning("compare", "recipe", "--format=csv").out == Path("compared.csv").read_text()
    outcome = lightning("recipe", "crn.yaml", *COMMON, *CRN, "--seed=1", "--output=recipe", "--no-test")
    assert outcome.status == 0 and "finished already" in outcome.err
    outcome = lightning("compare", "recipe", "p2c", "vlm", "--format=csv", "--metrics=CIDEr", "--resamples=20")
    _, _, *others = (line.split(",") for line in outcome.out.splitlines())
    assert len(others) == 2 and all(float(row[-2]) <= float(row[-1]) for row in others)


def test_every_config_loads():
    for name in texts_in("71eda30", "experiments", ".yaml"):
        if not name.startswith("vision/"):  # those are parts of other configs
            config = json.loads(json.dumps(ParsingOnly("fit", [f"--config=experiments/{name}"]).config.as_dict()))
            assert all(hasattr(noc, path.removeprefix("noc_lightning.")) for path in named_classes(config))
