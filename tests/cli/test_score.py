import json

import pytest

from tests.helpers import write

REFERENCES = {0: ["a dog on the grass", "a puppy"], 42: ["a zebra in a field"], 7: ["two red buses", "a bus"]}
RESULTS = {0: "a dog on grass", 42: "a zebra in the field", 7: "a red car"}


def rows(captions):
    return [{"image_id": photo, "caption": text} for photo, text in captions]


@pytest.fixture
def score(lightning, tmp_path):
    def run(results, *flags, references=REFERENCES):
        annotations = rows((photo, text) for photo, own in references.items() for text in own)
        write(tmp_path / "references.json", {"annotations": annotations})
        path = write(tmp_path / "results.json", rows(results.items() if isinstance(results, dict) else results))
        return lightning("score", path, "--references", tmp_path / "references.json", *flags)

    return run


@pytest.fixture(autouse=True)
def without_java(monkeypatch):
    monkeypatch.setenv("PATH", "")


def entire(outcome):
    return json.loads(outcome.out)["entire"]


def test_without_java_one_line_says_why(score):
    outcome = score(RESULTS, "--json", "--novel-objects", "held-out-coco")
    assert outcome.err.count("METEOR and SPICE not computed") == 1
    assert "tokenizer:ptb|df:scored-references|f1:inclusive" in outcome.err
    assert "METEOR" not in entire(outcome)
    assert (entire(outcome)["F1_zebra"], entire(outcome)["F1"]) == (1, 1 / 8)
    assert list(json.loads(outcome.out)) == ["entire", "novel-objects"]


def test_instances_add_chair(score, tmp_path):
    categories = [{"id": number, "name": name} for number, name in enumerate(["dog", "zebra", "bus", "car"], 1)]
    boxes = [{"image_id": photo, "category_id": number, "bbox": [0, 0, 9, 9]} for photo, number in ((42, 2), (7, 3))]
    instances = {"images": [{"id": photo} for photo in RESULTS], "annotations": boxes, "categories": categories}
    scores = entire(score(RESULTS, "--json", "--instances", write(tmp_path / "instances.json", instances)))
    # Only a reference has the dog, and nothing has the car.
    assert [scores[name] for name in ("CHAIRs", "CHAIRi", "Object_precision")] == pytest.approx([1 / 3] * 3)


@pytest.mark.parametrize("space", ["\n", "\r", "\t", " ||| ", "|||", "\u2028"])
def test_separators_are_spaces(score, space):
    results = {photo: text.replace(" ", space) for photo, text in RESULTS.items()}
    references = {photo: [text.replace(" ", space) for text in own] for photo, own in REFERENCES.items()}
    assert entire(score(results, "--json", references=references)) == entire(score(RESULTS, "--json"))


@pytest.mark.parametrize("caption", ["", "“café” 🦓"])
def test_odd_captions_are_scored(score, caption):
    assert 0 < entire(score(RESULTS | {7: caption}, "--json"))["CIDEr"] < entire(score(RESULTS, "--json"))["CIDEr"]


def test_ids_in_any_spelling(score):
    respelled = dict(zip(["0", "000000000042", 7.0], RESULTS.values(), strict=True))
    assert entire(score(respelled, "--json")) == entire(score(RESULTS, "--json"))


def test_a_single_photo(score, tmp_path):
    alone = score({42: RESULTS[42]}, "--json")
    assert "1 of 3 photos" in alone.err
    assert "--document-frequencies" in alone.err
    assert entire(alone)["CIDEr"] == 0
    assert (
        entire(score({42: RESULTS[42]}, "--json", "--document-frequencies", tmp_path / "references.json"))["CIDEr"] > 1
    )


def test_errors_name_the_id(score):
    assert score([(42, "a"), ("42", "b")]).refused("photo 42 has two results")
    assert score({99: "a"}).refused("id 99")
    assert score({42: "a" * 20_001}).refused("photo 42", "20,000 characters")


def test_intervals_and_the_paired_test(score, tmp_path):
    references = {photo: [f"a thing{photo} on the grass"] for photo in range(30)}
    right = write(tmp_path / "right.json", rows((photo, own[0]) for photo, own in references.items()))
    half = {photo: own[0] if photo % 2 else "nothing" for photo, own in references.items()}
    both = json.loads(score(half, right, "--json", "--intervals", references=references).out)
    low, high = both["first"]["intervals"]["entire"]["ROUGE_L"]
    assert 0.25 < low < 0.5 < high < 0.75
    assert both["p_value"]["entire"]["ROUGE_L"] < 0.01
    assert both["p_value"]["entire"]["Repeats"] == 1
    assert "+50.0" in score(half, right, references=references).out
    assert "50.0 (" in score(half, references=references).out


def test_any_number_of_files_are_each_tested_against_the_first(score, tmp_path):
    others = [write(tmp_path / f"{name}.json", rows((RESULTS | {7: name}).items())) for name in ("a red car", "a bus")]
    first, same, better = json.loads(score(RESULTS, *others, "--json").out)["systems"]
    assert first["p_value"] is None and same["scores"] == first["scores"] and same["p_value"]["entire"]["CIDEr"] == 1
    assert better["file"] == str(others[1]) and better["scores"]["entire"]["CIDEr"] > first["scores"]["entire"]["CIDEr"]
    assert "difference 3" in score(RESULTS, *others).out


def test_instances_alone_give_the_object_scores(lightning, tmp_path):
    categories = [{"id": 1, "name": "dog"}, {"id": 2, "name": "cat"}]
    boxes = [{"image_id": number, "category_id": 1} for number in (1, 2)]
    instances = write(tmp_path / "boxes.json", {"categories": categories, "annotations": boxes})
    results = [{"image_id": 1, "caption": "a puppy and a cat"}, {"image_id": 2, "caption": "a dog"}]
    call = ["score", write(tmp_path / "results.json", results)]
    scores = json.loads(lightning(*call, "--instances", instances, "--json").out)["entire"]
    assert [scores[name] for name in ("CHAIRs", "Object_precision", "Object_recall")] == pytest.approx(
        [1 / 2, 2 / 3, 1]
    )
    assert "CIDEr" not in scores and lightning(*call).refused("--references", "--instances")
