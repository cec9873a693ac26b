"""Filling the store with DETR and ResNet-50, as the coco_small configs do without a detections file."""

import tempfile
from pathlib import Path

import numpy as np
import timm
import torch
import transformers
from PIL import Image
from timing import Bench, Seconds, require
from torchvision.ops import roi_align
from torchvision.transforms import functional

from noc_lightning import InputError, Record, Records, TimmEncoder, TransformersDetector
from noc_lightning.data.extraction import Extractor, features_of, region_work
from noc_lightning.data.vision import VisionPipeline
from noc_lightning.networks.hub import fetching
from noc_lightning.photos.folders import find_photos

DETECTOR, ENCODER, DETECTOR_SIDE, ENCODER_SIDE, MIN_SCORE = "facebook/detr-resnet-50", "resnet50.a1_in1k", 480, 256, 0.3


def extract(bench: Bench) -> Seconds:
    paths = find_photos(bench.data / "coco-sample/images")[::40][: bench.photos(16)]
    if not paths:
        raise InputError(f"There are no photos in {bench.data / 'coco-sample/images'}.")
    parts = TimmEncoder(ENCODER, size=ENCODER_SIDE), TransformersDetector(DETECTOR, DETECTOR_SIDE)
    vision, records = VisionPipeline(*parts, "roi", 100, MIN_SCORE), Records.of(Record(0, str(p)) for p in paths)
    with fetching(DETECTOR):
        size = {"shortest_edge": DETECTOR_SIDE, "longest_edge": DETECTOR_SIDE * 5 // 3}
        processor = transformers.AutoImageProcessor.from_pretrained(DETECTOR, size=size)
        detector = transformers.AutoModelForObjectDetection.from_pretrained(DETECTOR).to(bench.device).eval()
        encoder = timm.create_model(ENCODER, pretrained=True).to(bench.device).eval()
    vision.to(bench.device)([records[0].load()])
    kept = {}

    def ours() -> None:
        with tempfile.TemporaryDirectory() as store:
            table, places = Extractor(Path(store), records, "benchmark", 32, print).fill(region_work(vision, None))
            kept["ours"] = features_of(table.read(places[-1])).regions

    @torch.inference_mode()
    def baseline() -> None:
        with tempfile.TemporaryDirectory() as folder:
            for path in paths:
                photo = Image.open(path).convert("RGB")
                outputs = detector(**processor(images=photo, return_tensors="pt").to(bench.device))
                (found,) = processor.post_process_object_detection(outputs, MIN_SCORE)
                boxes = found["boxes"][found["scores"].argsort(descending=True)].clamp(0, 1)
                square = functional.to_tensor(photo.resize((ENCODER_SIDE,) * 2, Image.Resampling.BILINEAR))
                pixels = functional.normalize(square, list(parts[0].mean), list(parts[0].std))[None]
                with parts[0].fast():
                    grid = encoder.forward_features(pixels.to(bench.device)).float()
                kept["baseline"] = roi_align(grid, [boxes * grid.shape[3]], 2, aligned=True).mean(dim=(2, 3)).cpu()
                np.savez(Path(folder, path.stem), image=grid.mean(dim=(2, 3)).cpu(), regions=kept["baseline"])

    seconds = bench.race(ours, baseline)
    require(np.allclose(kept["ours"][0], kept["baseline"][0], rtol=0.01, atol=0.02), "their features")
    return seconds
