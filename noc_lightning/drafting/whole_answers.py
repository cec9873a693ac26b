"""A chat model's whole answer as the draft: a long description, or whatever the user's prompt asks for."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from noc_lightning.drafting.drafter import Draft
from noc_lightning.drafting.judges import ModelJudge
from noc_lightning.drafting.one_sentence import OneSentence
from noc_lightning.drafting.pretrained import PretrainedDrafter
from noc_lightning.finding.findings import Found
from noc_lightning.networks.image_to_text.model import PromptRead
from noc_lightning.photos.photo import Photo
from noc_lightning.text.prose import is_foreign
from noc_lightning.text.tidying import whole_answer


class WholeAnswers(PretrainedDrafter):
    def draft(self, photos: Sequence[Photo], found: Sequence[Found]) -> list[Draft]:
        prompts, drafts = self.model.begin([photo.image for photo in photos]), []
        shows = self._shows(lambda: prompts)
        for row, text in enumerate(self._answers_to(prompts, len(photos))):
            judge = ModelJudge(partial(self._scores, prompts, row), shows, row)
            drafts.append(replace(self.resumed(photos[row], text, ()), judge=judge))
        return drafts

    def resumed(self, photo: Photo, text: str, others: Sequence[str]) -> Draft:
        """Our grammar cannot put names into another language, so there the model is told them after all."""
        retell = partial(self._retold, photo) if is_foreign(text) else None
        return Draft(text, self.judge(photo), retell=retell, is_foreign=retell is not None, is_final=True)

    def _retold(self, photo: Photo, hint: str) -> str:
        return self._answers_to(self.model.begin([photo.image], hint), 1)[0]

    def _answers_to(self, prompts: PromptRead, photos: int) -> list[str]:
        alphabet, marks = self.model.tokens.for_whole_answers(prompts.vocabulary, self.model.device)
        step, answers = OneSentence(self._copy(prompts, range(photos)), marks, steers=False), []
        for best in self.search(step, photos, alphabet):
            text = self.model.tokens.tokenizer.decode(best.tokens, skip_special_tokens=True)
            answers.append(whole_answer(text, is_cut=len(best.tokens) == self.search.max_length))
        return answers
