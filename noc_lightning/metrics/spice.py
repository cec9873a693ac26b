"""SPICE (Anderson et al., 2016), with the Java scorer that pycocoevalcap ships."""

import json
import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from noc_lightning.metrics.base import CaptionMetric, Corpus
from noc_lightning.metrics.java import MetricUnavailableError, java_version, pycocoevalcap_folder, run_java

CORENLP_JARS = ("stanford-corenlp-3.6.0.jar", "stanford-corenlp-3.6.0-models.jar")
_DEBIAN_RHINO = Path("/usr/share/java/rhino.jar")
_MAIN_CLASS = "edu.anu.spice.SpiceScorer"
# It was written for Java 8, and reaches into packages that later versions close.
_OPENED = ("lang", "math", "util", "util.concurrent", "net", "text")


class Spice(CaptionMetric):
    """`SPICE`. It needs Java, pycocoevalcap and Stanford CoreNLP 3.6.0.

    Args:
        corenlp: The folder with CoreNLP's two jars. By default `$NOC_CORENLP`, or pycocoevalcap's own folder.
        time_limit: Seconds after which Java is stopped.
    """

    higher_is_better = True

    def __init__(self, corenlp: str | Path | None = None, time_limit: float = 1800, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.corenlp, self.time_limit = corenlp, time_limit

    def check_available(self) -> None:
        self._jars()

    def _jars(self) -> list[Path]:
        home = pycocoevalcap_folder() / "spice"
        corenlp = Path(self.corenlp or os.environ.get("NOC_CORENLP") or home / "lib").absolute()
        if not all((corenlp / jar).is_file() for jar in CORENLP_JARS):
            raise MetricUnavailableError(f"set NOC_CORENLP to a folder that holds {' and '.join(CORENLP_JARS)}")
        jars = [home / "spice-1.0.jar", home / "lib" / "*", *(corenlp / jar for jar in CORENLP_JARS)]
        # Its very last step lays out its JSON with a JavaScript engine, which Java has lacked since 15.
        if (version := java_version()) < 15:
            return jars
        engines = [*sorted(corenlp.glob("rhino*.jar")), *filter(Path.is_file, [_DEBIAN_RHINO])]
        if not engines:
            raise MetricUnavailableError(
                f"it needs a JavaScript engine, and Java {version} has none. Install librhino-java, put Rhino's "
                f"rhino.jar and rhino-engine.jar into {corenlp}, or use Java 8 to 14"
            )
        return jars + engines

    def statistics(self, corpus: Corpus) -> np.ndarray:
        jars = self._jars()
        photos = [
            {"image_id": number, "test": " ".join(caption), "refs": list(map(" ".join, references))}
            for number, (caption, references) in enumerate(zip(corpus.captions, corpus.references, strict=True))
        ]
        opened = [f"--add-opens=java.base/java.{package}=ALL-UNNAMED" for package in _OPENED]
        options = ["-Xmx8G", "-XX:+IgnoreUnrecognizedVMOptions", *opened]
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "in.json").write_text(json.dumps(photos))
            program = ["-cp", os.pathsep.join(map(str, jars)), _MAIN_CLASS, "in.json", "-out", "out.json", "-silent"]
            run_java([*options, *program], folder, self.time_limit)
            try:
                rows = json.loads(Path(folder, "out.json").read_text())
                scores = {row["image_id"]: row["scores"]["All"]["f"] for row in rows}
                return np.array([[float(scores[number] or 0)] for number in range(len(photos))])
            except (OSError, ValueError, KeyError) as error:
                raise MetricUnavailableError("its scorer did not answer for every photo") from error

    def summarise(self, totals: np.ndarray, photos: int) -> dict[str, float]:
        return {"SPICE": float(totals[0] / photos)}
