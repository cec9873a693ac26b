from noc_lightning import ConstraintFilter, Detections
from noc_lightning.text.catalog import open_images_ancestors

LEFT, RIGHT = (0, 0, 0.5, 1), (0.5, 0, 1, 1)


def chosen(*found, **settings):
    names, boxes = zip(*found, strict=True)
    detections = Detections(names, [1 - 0.1 * row for row in range(len(names))], boxes)
    return ConstraintFilter(**settings)(detections, open_images_ancestors(), lambda name: name != "dog")


def test_general_classes_and_duplicates_go():
    assert chosen(("man", LEFT), ("dog", LEFT), ("dog", RIGHT), ("human arm", LEFT), ("cat", LEFT)) == ["dog", "cat"]


def test_an_ancestor_gives_way_only_on_the_same_box():
    assert chosen(("bird", LEFT), ("owl", LEFT)) == ["owl"]
    assert chosen(("bird", RIGHT), ("owl", LEFT)) == ["bird", "owl"]


def test_the_options():
    found = [("dog", LEFT), ("owl", (0, 0, 0.1, 0.1)), ("cat", LEFT), ("fox", RIGHT)]
    assert chosen(*found, novel_only=True, min_area=0.1, min_score=0.75) == ["cat"]
