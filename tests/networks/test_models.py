import sys
import types

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

import noc_lightning as noc
from noc_lightning.core.errors import DownloadError
from noc_lightning.data.vision import VisionPipeline
from noc_lightning.finding.by_boxes import OwlFinder
from noc_lightning.finding.by_name import ScoringFinder
from noc_lightning.finding.open_vocabulary import finder_named
from noc_lightning.finding.views import Views
from noc_lightning.photos.loading import load_photo
from noc_lightning.text.catalog import COCO_CLASSES

BOXES = noc.Detections(
    ["a", "sliver", "outside", "unsure"],
    [0.8, 0.9, 0.9, 0.1],
    [[-0.01, 0, 0.5, 1.02], [0.5, 0.5, 0.5001, 0.6], [1.1, 0, 1.2, 1], [0, 0, 1, 1]],
)


@pytest.fixture(scope="module")
def photos(demo):
    first, second = (load_photo(demo / f"images/00000{number}.png") for number in (1, 2))
    return [first, second.resize((90, 130)), Image.new("RGB", (1, 1)), Image.new("RGB", (900, 1))]


def pretrained(part):
    try:
        part.fetch()
    except DownloadError as error:
        pytest.skip(str(error))
    return part


@pytest.mark.parametrize("regions", ["crop", "roi"])
@pytest.mark.parametrize("name", ["test_resnet", "test_vit", "test_mambaout"])
def test_features_do_not_depend_on_the_batch(photos, name, regions):
    vision = VisionPipeline(noc.TimmEncoder(name, pretrained=False, size=64), noc.DemoDetector(), regions, 20, 0.3)
    together = vision(photos, [BOXES, noc.Detections(), BOXES, BOXES])
    (alone,) = vision(photos[:1], [BOXES])
    assert alone.detections.names == ("sliver", "a")
    assert alone.boxes[1].tolist() == [0, 0, 0.5, 1]
    assert [len(own.regions) for own in together] == [2, 0, 2, 2]
    assert alone.regions.shape[1] == len(alone.image) == vision.encoder.width
    np.testing.assert_allclose(together[0].regions, alone.regions, atol=2e-3, rtol=2e-3)


def test_vgg16_gives_fc7(photos):
    encoder = noc.VGG16Encoder(pretrained=False)
    pixels = encoder.pixels(photos[:1])
    vectors, maps = encoder.encode(pixels)
    assert isinstance(encoder.network.classifier[-2], torch.nn.Linear)
    assert isinstance(encoder.network.classifier[-1], torch.nn.ReLU)
    torch.testing.assert_close(vectors, encoder.network(pixels))
    assert (vectors.shape, maps.shape) == ((1, 4096), (1, 512, 7, 7))


def test_faster_rcnn_gives_coco_names_and_fractions(photos):
    detector = noc.FasterRCNNDetector("fasterrcnn_mobilenet_v3_large_320_fpn", pretrained=False, shortest_side=64)
    detector.network.roi_heads.score_thresh = 0
    found = detector.detect(photos)[0]
    assert len(found) and set(found.names) <= set(detector.class_names)
    assert len(detector.class_names) == 80 and 0 <= found.boxes.min() < found.boxes.max() <= 1


def test_a_transformers_detector_finds_the_same_alone_and_in_a_batch(tiny, photos):
    detector = noc.TransformersDetector(str(tiny / "detr"), shortest_side=40)
    assert detector.class_names == ["zebra", "dog"]
    together, alone = detector.detect([*photos, photos[0]])[1], detector.detect(photos[1:2])[0]
    assert len(alone) == 5
    np.testing.assert_allclose(together.boxes, alone.boxes, atol=1e-5)


def test_detr_and_siglip_find_a_real_zebra(shared):
    photo = load_photo(shared / "coco-sample/images/000000000034.jpg")
    detector = pretrained(noc.TransformersDetector(shortest_side=320))
    assert len(detector.class_names) == 80
    assert detector.detect([photo])[0].best(1).names == ("zebra",)
    siglip = pretrained(noc.TransformersClip("google/siglip-base-patch16-224"))
    assert siglip.tokenize(["a"])["input_ids"].shape == (1, 64)
    assert (siglip.embed_texts(["a bus", "a zebra grazing", "a pizza"]) @ siglip.embed_images([photo]).T).argmax() == 1


def test_an_over_long_caption_keeps_its_end_token(tiny):
    clip = noc.TransformersClip(str(tiny / "clip"))
    tokens = clip.tokenize(["a dog " * 300])["input_ids"][0]
    assert (len(tokens), tokens[-1]) == (48, clip.processor.tokenizer.eos_token_id)
    torch.testing.assert_close(
        clip.embed_texts(["a dog", "a very long one", "a dog"])[2], clip.embed_texts(["a dog"])[0]
    )


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
@pytest.mark.parametrize("as_published", [False, True])
def test_openais_package_loads_clip(tmp_path, photos, monkeypatch, as_published):
    import packaging.version

    monkeypatch.setitem(sys.modules, "pkg_resources", types.SimpleNamespace(packaging=packaging))  # it imports this
    clip = pytest.importorskip("clip")
    network = clip.model.CLIP(8, 32, 1, 64, 16, 77, 49408, 64, 1, 1).half().float().eval()
    if as_published:  # a TorchScript archive; torch 2.16 keeps the writers under private names only
        example = torch.zeros(1, 3, 32, 32), clip.tokenize(["a"])
        torch.jit._trace.trace(network, example, check_trace=False).save(str(tmp_path / "clip.pt"))
    else:
        torch.save(network.state_dict(), tmp_path / "clip.pt")
    monkeypatch.delattr(torch.jit, "load", raising=False)
    model = noc.OpenAIClip(str(tmp_path / "clip.pt"))
    torch.testing.assert_close(model.network.state_dict(), network.state_dict())
    texts = model.embed_texts(["a dog " * 300, "a cat"])
    assert (texts @ model.embed_images(photos[:2]).T).shape == (2, 2)
    torch.testing.assert_close(texts.norm(dim=1), torch.ones(2))


def test_the_clipboard_tool_is_told_from_clip(monkeypatch):
    monkeypatch.setitem(sys.modules, "clip", types.ModuleType("clip"))
    with pytest.raises(noc.InputError, match="clipboard tool"):
        noc.OpenAIClip().fetch()


def test_owlv2_equals_its_own_forward_pass(tiny, photos):
    finder = finder_named(str(tiny / "owl"))
    assert isinstance(finder, OwlFinder)
    found = finder.detect([Views(photos[0], noc.Detections())], finder.prepare(["okapi", "horn"], threshold=0))[0]
    inputs = finder.processor(
        text=[["a photo of a okapi.", "a photo of a horn."]], images=photos[:1], return_tensors="pt", max_length=48
    )
    theirs = finder.processor.post_process_grounded_object_detection(finder.network(**inputs), 0.0, [(128, 192)])[0]
    nearest = (
        (theirs["boxes"] / torch.tensor([192, 128] * 2))
        .clamp(0, 1)
        .sub(torch.tensor(found.boxes[0]))
        .abs()
        .sum(dim=1)
        .min(dim=0)
    )
    assert nearest.values < 1e-4
    assert found.scores[0] == pytest.approx(float(theirs["scores"][nearest.indices]), abs=1e-5)
    assert found.names[0] == ["okapi", "horn"][theirs["labels"][nearest.indices]]


class ColourModel(noc.ImageTextModel):
    """Sees an okapi in whatever is red, and a dog in all else."""

    scale = 100.0

    def image_features(self, pictures):
        return torch.tensor(
            [[1.0, 0, 0] if np.asarray(picture)[..., 0].mean() > 200 else [0, 1.0, 0] for picture in pictures]
        )

    def text_features(self, texts):
        return torch.tensor([[float("okapi" in text), float(text.endswith(" a dog.")), 0.5] for text in texts])


def test_a_name_is_found_only_where_it_beats_the_everyday_classes():
    plain, with_okapi = Image.new("RGB", (20, 20)), Image.new("RGB", (20, 20))
    with_okapi.paste("red", (0, 0, 10, 20))
    half = noc.Detections(["horse"], [0.9], [[0, 0, 0.5, 1]])
    finder = ScoringFinder(ColourModel())
    found = finder.detect([Views(plain, half), Views(with_okapi, half)], finder.prepare(["okapi", "harp"]))
    assert [own.names for own in found] == [(), ("okapi",)]
    assert found[1].boxes.tolist() == [[0, 0, 0.5, 1]]


@pytest.mark.parametrize("model", ["owl", "clip"])
def test_an_open_vocabulary_detector_adds_its_names_to_the_proposals(tiny, photos, model):
    detector = noc.OpenVocabularyDetector(str(tiny / model), ["okapi"], threshold=0.0, proposals=noc.DemoDetector())
    assert set(detector.detect(photos[:1])[0].names) == {"okapi", "zebra"}
    assert {"okapi", "zebra"} <= set(detector.class_names)


def test_pascal_vocs_names_for_cocos_classes_become_cocos(tiny, tmp_path):
    theirs = {"couch": "sofa", "motorcycle": "motorbike", "airplane": "aeroplane", "tv": "tvmonitor"}
    theirs |= {"potted plant": "pottedplant", "dining table": "diningtable"}
    config = transformers.AutoConfig.from_pretrained(tiny / "detr")
    config.id2label = dict(enumerate(theirs.get(name, name) for name in COCO_CLASSES.values()))
    config.save_pretrained(tmp_path)
    assert noc.TransformersDetector(str(tmp_path)).class_names == list(COCO_CLASSES.values())


def test_faster_rcnn_keeps_off_apples_gpus():
    assert noc.FasterRCNNDetector(pretrained=False).to("mps").device.type == "cpu"
