"""Scoring results files for `lightning score`, and printing the scores."""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from noc_lightning.core import FormatError, InputError, a_few, say, warn
from noc_lightning.data.formats.coco import CocoPhoto, Instances, read_captions, read_instances
from noc_lightning.data.formats.results import read_results
from noc_lightning.metrics.base import Sample
from noc_lightning.metrics.bootstrap import interval, p_value, resample
from noc_lightning.metrics.suite import Measured, Suite
from noc_lightning.metrics.tables import percent, print_table
from noc_lightning.names.reading import read_names


def score_files(options: argparse.Namespace) -> None:
    instances = read_instances(options.instances) if options.instances else None
    systems = _samples(options, instances)
    corpus = None
    if options.document_frequencies:
        corpus = [photo.captions for photo in read_captions(options.document_frequencies).values() if photo.captions]
        if len(corpus) < 2:
            raise FormatError(options.document_frequencies, "needs the captions of at least two photos.")
    objects = [item.name.lower() for item in read_names(options.novel_objects)]
    classes = list(instances.classes.values()) if instances else []
    suite = Suite(objects, options.f1_rule, classes, not options.no_java, corpus, options.corenlp, options.time_limit)
    if not options.references:
        suite.drop_those_of_references()
        say("With no references, only a box makes an object present. So CHAIR is higher than with them.")
    suite.drop_unavailable()
    measured = [suite.measure(samples) for samples in systems]
    draws = options.resamples if options.intervals or not options.json or len(systems) > 1 else 0
    groups = {group: [_Estimate.of(system[group], draws, options.seed) for system in measured] for group in measured[0]}
    if options.json:
        print(json.dumps(_as_json(groups, options.results, options.intervals), indent=1))
        say(suite.signature)
    else:
        _print_tables(groups, options.results)
        print(f"Scores x 100, with 95% intervals from {draws:,} resamples of the photos.\n{suite.signature}")


def _samples(options: argparse.Namespace, instances: Instances | None) -> list[list[Sample]]:
    labels = instances.labels if instances else {}
    if options.references:
        photos = {key: photo for key, photo in read_captions(options.references).items() if photo.captions}
        lacking = f"{options.references} has no references"
    else:
        photos = {key: CocoPhoto(key) for key in labels} | (instances.photos if instances else {})
        lacking = f"{options.instances} has no entry"
    systems = [read_results(path, photos) for path in options.results]
    for path, results in zip(options.results, systems, strict=True):
        if unknown := [key for key in results if key not in photos]:
            raise FormatError(path, f"{lacking} for {len(unknown):,} of its photos: id {a_few(unknown)}")
    keys = [key for key in photos if all(key in results for results in systems)]
    if not keys:
        raise InputError(f"{' and '.join(map(str, options.results))} have no photo in common.")
    if len(keys) < len(photos):
        without = len(photos) - len(keys)
        warn(f"Scoring the {len(keys):,} of {len(photos):,} photos that have results; {without:,} have none.")
    return [
        [Sample(key, results[key], photos[key].captions, labels.get(key), photos[key].domain) for key in keys]
        for results in systems
    ]


@dataclass(frozen=True)
class _Estimate:
    photos: int
    scores: dict[str, float]
    resampled: dict[str, Any]

    @classmethod
    def of(cls, measured: Measured, draws: int, seed: int) -> "_Estimate":
        return cls(measured.photos, measured.scores(), resample(measured, draws, seed) if draws else {})

    def cells(self) -> dict[str, str]:
        spans = {name: "-".join(map(percent, interval(values))) for name, values in self.resampled.items()}
        return {name: f"{percent(score)} ({spans[name]})" for name, score in self.scores.items()}

    def p_values(self, other: "_Estimate") -> dict[str, float]:
        shared = [name for name in self.scores if name in other.scores]
        return {
            name: p_value(other.scores[name] - self.scores[name], other.resampled[name] - self.resampled[name])
            for name in shared
        }


def _as_json(groups: dict[str, list[_Estimate]], paths: list[Path], with_intervals: bool) -> dict[str, Any]:
    systems: list[dict[str, Any]] = []
    for estimates in zip(*groups.values(), strict=True):
        by_group = dict(zip(groups, estimates, strict=True))
        systems.append({group: estimate.scores for group, estimate in by_group.items()})
        if with_intervals:
            systems[-1]["intervals"] = {
                g: {name: interval(values) for name, values in e.resampled.items()} for g, e in by_group.items()
            }
    if len(systems) == 1:
        return systems[0]
    tests = [{group: all_[0].p_values(all_[row]) for group, all_ in groups.items()} for row in range(1, len(systems))]
    if len(systems) == 2:
        return {"first": systems[0], "second": systems[1], "p_value": tests[0]}
    rows = zip(paths, systems, [None, *tests], strict=True)
    return {"systems": [{"file": str(path), "scores": scores, "p_value": test} for path, scores, test in rows]}


def _print_tables(groups: dict[str, list[_Estimate]], paths: list[Path]) -> None:
    if len(paths) == 1:
        print_table({f"{group} ({only.photos:,})": only.cells() for group, (only,) in groups.items()})
        return
    titles = ["first", "second"] if len(paths) == 2 else [f"file {number + 1}" for number in range(len(paths))]
    for title, path in zip(titles, paths, strict=True):
        print(f"{title}: {path}")
    for group, (first, *others) in groups.items():
        columns = {titles[0]: first.cells()}
        for number, other in enumerate(others, 2):
            p_values, which = first.p_values(other), f" {number}" * (len(others) > 1)
            columns[titles[number - 1]] = other.cells()
            columns[f"difference{which}"] = {n: f"{100 * (other.scores[n] - first.scores[n]):+.1f}" for n in p_values}
            columns[f"p{which}"] = {name: f"{value:.3f}" for name, value in p_values.items()}
        print_table(columns, f"{group} ({first.photos:,})")
