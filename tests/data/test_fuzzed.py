"""What the fuzzer found, and the changes of a file's structure that it is slow to find."""

import json
import warnings
from contextlib import suppress

import pytest
import yaml

from noc_lightning.core.errors import FormatError, InputError
from tests import fuzz
from tests.helpers import write

WRONG_VALUES = [None, True, -1, 1.5, 1e300, "", "x", [], [[]], [None], {}, {"x": 1}]


@pytest.mark.parametrize("key", ["?", "1: dog", "on: 1"])
def test_a_yaml_key_that_is_no_text(tmp_path, key):
    with pytest.raises(FormatError, match="has no 'names'"):
        fuzz.read_labels(write(tmp_path / "data.yaml", key))
    (found, *_) = fuzz.read_labels(write(tmp_path / "data.yaml", f"{key}\nNames: [okapi]"))
    assert [row["name"] for row in found] == ["okapi"]


def with_one_wrong_value(value):
    yield from WRONG_VALUES
    if isinstance(value, dict):
        for key in value:
            yield {other: item for other, item in value.items() if other != key}
            yield from (value | {key: wrong} for wrong in with_one_wrong_value(value[key]))
    elif isinstance(value, list):
        for at, item in enumerate(value):
            yield from ([*value[:at], wrong, *value[at + 1 :]] for wrong in with_one_wrong_value(item))


@pytest.mark.parametrize("target", ["caption_json", "names", "detection_json", "yolo", "own_files", "benchmark_files"])
def test_a_wrong_value_anywhere_is_read_or_refused(tmp_path, target):
    read, samples = fuzz.TARGETS[target]
    for name, sample in samples.items():
        if name.endswith((".json", ".jsonl", ".yaml")):
            for content in with_one_wrong_value(yaml.safe_load(sample) if isinstance(sample, str) else sample):
                with suppress(InputError), warnings.catch_warnings(action="ignore"):
                    read(write(tmp_path / name / "in" / name, json.dumps(content) + "\n"))


@pytest.mark.parametrize(
    ("read", "name", "text"), [(fuzz.read_vectors, "a.txt", "dog 1 2\n"), (fuzz.read_detections, "a.tsv", "42\t[]\n")]
)
def test_utf_16_that_is_cut_within_a_character(tmp_path, read, name, text):
    with pytest.raises(FormatError, match=rf"{name}.*(cut short|line 1: expected a word)"):
        read(write(tmp_path / name, text.encode("utf-16")[:-1]))


def test_a_base_config_that_no_file_can_be_called(tmp_path):
    with pytest.raises(FormatError, match="is not there"):
        fuzz.read_config(write(tmp_path / "a.yaml", f"extends: {'x' * 300}"))
