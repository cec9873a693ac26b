"""`Captioner`: the front door, and the one place where captioning and training meet."""

import io
import os
import threading
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

from noc_lightning.captioning.batches import Job, run_batches
from noc_lightning.captioning.result import Result
from noc_lightning.captioning.steps import Begun, begin_captions, finish_captions
from noc_lightning.core import DEFAULT_FINDER, DEFAULT_MATCHER, MAX_CAPTION_CHARACTERS, InputError
from noc_lightning.drafting.drafter import Drafter, GivenText
from noc_lightning.drafting.local import pretrained_drafter
from noc_lightning.drafting.styles import Style, check_style
from noc_lightning.files.exports import is_exported
from noc_lightning.files.text import PathLike
from noc_lightning.finding.object_finder import DetectorLike, FinderLike, ObjectFinder
from noc_lightning.finding.prepared import PreparedNames
from noc_lightning.names.reading import Names, read_names
from noc_lightning.names.requests import read_requests
from noc_lightning.networks.devices import Device, Precision, usable_device
from noc_lightning.photos.detections import WHOLE_PHOTO, Detections, GivenDetections
from noc_lightning.photos.loading import PhotoLike, check_exists, is_one_photo
from noc_lightning.photos.photo import Photo
from noc_lightning.photos.siblings import Siblings
from noc_lightning.photos.tags import read_tags

if TYPE_CHECKING:  # Lightning takes seconds to import, and a pretrained model does without it
    from noc_lightning.training.module import CaptioningModule

Objects = Names | PreparedNames
Known = Detections | Sequence[str]
"""What a photo is known to show: boxes, or just names."""


class Captioner:
    """Captions photos, and names objects that its model was never trained on. Threads may share one, and take turns.

    Args:
        drafter: What writes the first sentence: a `Drafter` of your own, or a trained module.
        finder: What looks for `objects`: a CLIP-family model or OWLv2 by its hub name or folder, or an
            `ImageTextModel`.
        threshold: The least score of an object that is found by its name; by default the finder's own.
        batch_size: Photos at once.
        detector: What proposes the boxes that the finder looks at: a detector of transformers by its hub name or
            folder, or a `Detector`. By default it is DETR, or the one that a CRN or P2C was trained with.
        matcher: What finds a taught object's region in a photo: a DINOv2 by its hub name or folder.
        device: Of the finder, the detector and the matcher; by default the drafter's, or a GPU if there is one.
        style: `sentence`; `alt` for alt text, of at most 125 characters; or `long` for several sentences.
        precision: Of the finder, the detector and the matcher, as for `from_pretrained`.

    Examples:
        >>> captioner = Captioner.from_pretrained()
        >>> captioner("zoo.jpg", objects="okapi,french horn").text
    """

    def __init__(
        self,
        drafter: "Drafter | CaptioningModule",
        finder: FinderLike = DEFAULT_FINDER,
        threshold: float | None = None,
        batch_size: int = 8,
        *,
        detector: DetectorLike | None = None,
        matcher: PathLike = DEFAULT_MATCHER,
        device: Device | None = None,
        style: Style = "sentence",
        precision: Precision | None = None,
    ) -> None:
        check_style(style)
        if batch_size < 1:
            raise InputError("batch_size must be 1 or more.")
        self.drafter = drafter if isinstance(drafter, Drafter) else drafter.as_drafter()
        device = device or self.drafter.device
        self.object_finder = ObjectFinder(
            finder, detector, threshold, device, self.drafter.proposer, matcher, precision, self.drafter.learned_names
        )
        self.batch_size, self.style, self._lock = batch_size, style, threading.Lock()

    @classmethod
    def from_pretrained(
        cls,
        name: PathLike | None = None,
        *,
        prompt: str | None = None,
        style: Style = "sentence",
        device: Device | None = None,
        finder: FinderLike = DEFAULT_FINDER,
        detector: DetectorLike | None = None,
        matcher: PathLike = DEFAULT_MATCHER,
        threshold: float | None = None,
        batch_size: int = 8,
        beam_size: int | None = None,
        revision: str | None = None,
        trust_remote_code: bool = False,
        precision: Precision | None = None,
    ) -> "Captioner":
        """With our default captioner, or any image-to-text model of transformers. The class has the other arguments.

        The default is SmolVLM-500M with our adapter. A `name`, a `prompt`, a `revision` or the long style gets a
        model without it.

        Args:
            name: The model's name on the hub, or its folder.
            prompt: The instruction; by default one that suits the model's family. Yours gets the whole answer.
            device: By default a GPU if there is one.
            beam_size: By default 3 with our adapter, and otherwise 1.
            revision: A commit on the hub. The default model's is pinned.
            trust_remote_code: Run the Python code that the model's repository ships.
            precision: Of all models. By default it is half precision on a GPU, `bf16` for the default models on a CPU
                with units for it, and otherwise `32`.
        """
        if name is not None and is_exported(Path(name)):
            search: dict[str, Any] = {"beam_size": beam_size} if beam_size else {}
            return cls.load(
                name, device, finder, threshold, batch_size, True, False, precision, detector, matcher, style, **search
            )
        drafter = pretrained_drafter(name, prompt, style, device, beam_size, revision, trust_remote_code, precision)
        captioner = cls(
            drafter, finder, threshold, batch_size, detector=detector, matcher=matcher, style=style, precision=precision
        )
        drafter.fetch()
        return captioner

    @classmethod
    def from_server(
        cls,
        url: str,
        model: str,
        *,
        prompt: str | None = None,
        style: Style = "sentence",
        requests: int = 8,
        **settings: Any,
    ) -> "Captioner":
        """With a model behind an OpenAI-compatible server. A key, if it needs one, comes from `$NOC_API_KEY`.

        Args:
            url: Such as `http://127.0.0.1:11434/v1`.
            model: Its name on that server.
            prompt: The instruction; by default the style's. Yours gets the whole answer.
            requests: How many are in flight at once.
            settings: The class's own arguments, such as `finder`.
        """
        from noc_lightning.drafting.server import ServerDrafter
        from noc_lightning.drafting.server_client import ServerClient

        check_style(style)
        drafter = ServerDrafter(ServerClient(url, model, requests), prompt, style)
        drafter.fetch()
        return cls(drafter, style=style, **settings)

    @classmethod
    def load(
        cls,
        checkpoint: PathLike,
        device: Device | None = None,
        finder: FinderLike = DEFAULT_FINDER,
        threshold: float | None = None,
        batch_size: int = 8,
        explain: bool = True,
        trust_classes: bool = False,
        precision: Precision | None = None,
        detector: DetectorLike | None = None,
        matcher: PathLike = DEFAULT_MATCHER,
        style: Style = "sentence",
        **overrides: Any,
    ) -> "Captioner":
        """With a CRN, a P2C or a tuned pretrained model. It needs only this, and the frozen models that it names.

        Args:
            checkpoint: A checkpoint, a run's folder, a folder from `lightning export`, or such a one's name on the hub.
            device: By default a GPU if there is one.
            explain: Complete each trace, which for P2C takes a second search.
            trust_classes: Allow the import of classes from outside this package that the checkpoint names.
            precision: Of a tuned pretrained model, and of the models that find names.
            overrides: Module arguments to change, such as `beam_size=5`.
        """
        from noc_lightning.training.module import CaptioningModule

        if style == "long":
            raise InputError("A trained captioner writes one sentence. The long style needs a pretrained model.")
        module = CaptioningModule.load_to_caption(checkpoint, usable_device(device), trust_classes, overrides)
        module.explains = explain
        module.end_training(precision)
        return cls(
            module, finder, threshold, batch_size, detector=detector, matcher=matcher, style=style, precision=precision
        )

    def prepare(self, objects: Names = (), must_mention: Names = ()) -> PreparedNames:
        """Read the names, and encode them and their examples. Pass the result as `objects` to any number of calls."""
        return self._prepared(objects, must_mention, will_look=True)

    @overload
    def __call__(  # type: ignore[overload-overlap]  # a path is a sequence of paths too
        self, photos: PhotoLike, objects: Objects = (), must_mention: Names = (), detections: Known | None = None
    ) -> Result: ...

    @overload
    def __call__(
        self,
        photos: Sequence[PhotoLike],
        objects: Objects = (),
        must_mention: Names = (),
        detections: Sequence[Known] | None = None,
    ) -> list[Result]: ...

    @overload
    def __call__(
        self,
        photos: Sequence[PhotoLike],
        objects: Objects = (),
        must_mention: Names = (),
        detections: Sequence[Known] | None = None,
        *,
        return_errors: Literal[True],
    ) -> list[Result | InputError]: ...

    def __call__(
        self,
        photos: Any,
        objects: Objects = (),
        must_mention: Names = (),
        detections: Any = None,
        *,
        return_errors: bool = False,
    ) -> Any:
        """A result for a path, bytes, an open file, a PIL image or an array; a list of results for a list of them.

        Args:
            objects: What to look for, and to mention where it is found: "okapi,french horn", a list, a names file, a
                folder of example photos, `open-images`, `imagenet`, or what `prepare` gave. The word `tags`,
                alone or beside those, asks for the names that each photo has already.
            must_mention: Names to mention whether they are found or not.
            detections: What each photo is known to show. It takes the place of looking.
            return_errors: A photo that cannot be read gets its error in place of its result, and fails no other.
        """
        if is_one_photo(photos):
            return self._results([Job(photos, _given(detections))], objects, must_mention, return_errors)[0]
        photos = list(photos)
        if detections is None:
            jobs = [Job(photo) for photo in photos]
        elif len(detections) == len(photos):
            jobs = [Job(photo, _given(known or ())) for photo, known in zip(photos, detections, strict=True)]
        else:
            raise InputError(f"There are {len(photos)} photos, but detections for {len(detections)}.")
        return self._results(jobs, objects, must_mention, return_errors)

    def revise(
        self,
        photo: PhotoLike,
        text: str,
        objects: Objects = (),
        must_mention: Names = (),
        detections: Known | None = None,
    ) -> Result:
        """Check a caption that was written elsewhere, put the names into it if any are given, and change nothing else.

        A found name for which the text has no place is left out, and one in `must_mention` is added at the end.
        """
        if len(text) > MAX_CAPTION_CHARACTERS:
            raise InputError(f"The caption to revise has more than {MAX_CAPTION_CHARACTERS:,} characters.")
        return self._results([Job(photo, _given(detections), [text])], objects, must_mention, return_errors=False)[0]

    def stream(
        self, jobs: Sequence[Job], names: PreparedNames, return_errors: bool, show_progress: bool
    ) -> Generator[list[Result | InputError], None, None]:
        """Each batch's results, as they come. Either all jobs have texts to revise, or none has."""
        drafter = GivenText(self.drafter) if jobs and jobs[0].texts else self.drafter

        def begin(photos: list[Photo]) -> Callable[[], list[Result | InputError]]:
            with self._lock:
                return partial(finish, begin_captions(photos, names, self.object_finder, drafter))

        def finish(begun: Begun) -> list[Result | InputError]:
            with self._lock:
                style = "sentence" if isinstance(drafter, GivenText) else self.style
                return finish_captions(begun, names, self.object_finder, drafter, style)

        return run_batches(begin, jobs, self.batch_size, return_errors, show_progress, drafter.photos_ahead)

    def _results(self, jobs: list[Job], objects: Objects, must_mention: Names, return_errors: bool) -> list[Any]:
        for job in () if return_errors else jobs:  # encoding the names may take minutes
            check_exists(job.source)
        names = self._prepared(objects, must_mention, will_look=any(job.known is None for job in jobs))
        if names.reads_tags:
            jobs = list(map(partial(_with_tags, Siblings()), jobs))
        batches = self.stream(jobs, names, return_errors, show_progress=len(jobs) > 2 * self.batch_size)
        return list(chain.from_iterable(batches))

    def _prepared(self, objects: Objects, must_mention: Names, will_look: bool) -> PreparedNames:
        if isinstance(objects, PreparedNames):
            if must_mention:
                raise InputError("These objects are prepared already. Give must_mention to `prepare`.")
            return objects
        wanted, required, reads_tags = read_requests([objects], must_mention, self.object_finder.name)
        with self._lock:
            return replace(self.object_finder.prepare(wanted, required, will_look), reads_tags=reads_tags)


def _with_tags(siblings: Siblings, job: Job) -> Job:
    """Only a file or its bytes can have any."""
    source = job.source.read() if isinstance(job.source, io.BufferedIOBase) else job.source
    if isinstance(source, str | os.PathLike) and os.path.isfile(source):
        return replace(job, tags=read_tags(os.fspath(source), siblings))
    return replace(job, source=source, tags=read_tags(source)) if isinstance(source, bytes) else job


def _given(known: Known | None) -> GivenDetections | None:
    if known is None:
        return None
    if isinstance(known, Detections):
        return GivenDetections(known)
    names = [item.name for item in read_names(known)]
    return GivenDetections(Detections(names, [1.0] * len(names), [WHOLE_PHOTO] * len(names)))
