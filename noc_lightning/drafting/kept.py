"""A pretrained model's drafts, and all that it was asked about them, kept between runs."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from noc_lightning.drafting.drafter import Draft, Drafter
from noc_lightning.drafting.judges import ModelJudge
from noc_lightning.drafting.pretrained import PretrainedDrafter
from noc_lightning.files.memory import Memory, Notes
from noc_lightning.finding.findings import Found
from noc_lightning.photos.loading import pixel_digest
from noc_lightning.photos.photo import Photo


class KeptDrafts(Drafter):
    """Such a model is not told the names, so its drafts outlast a change of them.

    Args:
        settings: All that the drafts depend on, apart from the photo.
    """

    def __init__(self, drafter: PretrainedDrafter, memory: Memory, settings: object) -> None:
        self.drafter, self.memory, self.settings, self.device = drafter, memory, settings, drafter.device
        drafter.model.memory = memory

    def draft(self, photos: Sequence[Photo], found: Sequence[Found]) -> list[Draft]:
        keys = {photo: self._key(photo) for photo in photos}
        written = {photo: Notes(self.memory, (key, "drafts")) for photo, key in keys.items()}
        new = [photo for photo in photos if "" not in written[photo]]
        fresh = dict(zip(new, self.drafter.draft(new, ()) if new else (), strict=True))

        drafts = []
        for photo, by_opening in written.items():
            if draft := fresh.get(photo):
                by_opening[""] = [draft.text, *draft.others]
            else:
                draft = self.drafter.resumed(photo, by_opening[""][0], by_opening[""][1:])
            assert isinstance(draft.judge, ModelJudge)
            go_on = draft.go_on and partial(_going_on, draft.go_on, by_opening)
            retell = draft.retell and partial(_going_on, draft.retell, by_opening)
            drafts.append(replace(draft, judge=self._kept(draft.judge, keys[photo]), go_on=go_on, retell=retell))
        return drafts

    def judge(self, photo: Photo) -> ModelJudge:
        return self._kept(self.drafter.judge(photo), self._key(photo))

    def fetch(self) -> None:
        self.drafter.fetch()

    def _key(self, photo: Photo) -> object:
        return self.settings, pixel_digest(photo.image)

    def _kept(self, judge: ModelJudge, key: object) -> ModelJudge:
        scores = Notes(self.memory, (key, "scores"))
        scores.add_all(judge.scores)
        judge.scores, judge.answers = scores, Notes(self.memory, (key, "answers"))
        return judge


def _going_on(go_on: Callable[[str], str], by_opening: Notes, opening: str) -> str:
    if opening not in by_opening:
        by_opening[opening] = [go_on(opening)]
    return by_opening[opening][0]
