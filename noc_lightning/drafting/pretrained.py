"""A pretrained image-to-text model as a drafter."""

from collections.abc import Sequence
from functools import partial

import torch

from noc_lightning.decoding.scoring import token_scores
from noc_lightning.decoding.search import Search
from noc_lightning.drafting.drafter import Draft, Drafter, Judge
from noc_lightning.drafting.one_sentence import OneSentence
from noc_lightning.drafting.settings import DRAFTING
from noc_lightning.finding.findings import Found
from noc_lightning.networks.image_to_text.decoder import SharedPromptStepper
from noc_lightning.networks.image_to_text.model import PretrainedModel, PromptRead
from noc_lightning.networks.image_to_text.tokens import with_one_ending
from noc_lightning.photos.photo import Photo
from noc_lightning.text.tidying import whole_sentence


class PretrainedDrafter(Drafter):
    """The model is not told the names. A small one ignores a hint, and rambles to make room for a constraint."""

    def __init__(self, model: PretrainedModel, search: Search) -> None:
        self.model, self.search, self.device = model, search, model.device

    def draft(self, photos: Sequence[Photo], found: Sequence[Found]) -> list[Draft]:
        return self.draft_after(self.model.begin([photo.image for photo in photos]), len(photos))

    def draft_after(self, prompts: PromptRead, photos: int) -> list[Draft]:
        """`prompts` has read the photos and the prompt, once for the drafts and for their judges."""
        tokens = self.model.tokens
        alphabet, marks = tokens.marks(prompts.vocabulary, self.model.device)
        step = OneSentence(self._copy(prompts, range(photos)), marks, steers=self.model.needs_steering)
        drafts = []
        for row, best in enumerate(self.search(step, photos, alphabet, look_ahead=DRAFTING.look_ahead)):
            is_cut = len(best.tokens) == self.search.max_length
            text = whole_sentence(f"{self.model.first_words} {tokens.decode(best.tokens)}", is_cut)
            drafts.append(Draft(text, partial(self._likelihoods, prompts, row)))
        return drafts

    def judge(self, photo: Photo) -> Judge:
        """The photo is read only if the judge is asked."""
        return lambda sentences: self._likelihoods(self.model.begin([photo.image]), 0, sentences)

    def _likelihoods(self, prompts: PromptRead, row: int, sentences: Sequence[str]) -> list[float]:
        """log p(sentence | photo) for the photo in this row."""
        assert prompts.next_scores is not None
        likeliest_first = int(prompts.next_scores[row].argmax())
        texts = map(self.model.after_prompt, sentences)
        captions = [self.model.tokens.encode_opening(text, likeliest_first) for text in texts]
        by_token = self.token_scores(prompts, row, captions)
        return [sum(max(score, DRAFTING.least_token_score) for score in scores) for scores in by_token]

    def token_scores(self, prompts: PromptRead, row: int, captions: list[list[int]]) -> list[list[float]]:
        """log p(token | photo, the tokens before it) for each caption, with the ending last."""
        alphabet, marks = self.model.tokens.marks(prompts.vocabulary, self.model.device)
        if not isinstance(prompts, SharedPromptStepper):
            step = OneSentence(self._copy(prompts, [row] * len(captions)), marks, steers=False)
            return token_scores(step, alphabet, captions)

        # All captions go through the decoder in one pass, and each beginning that they share once.
        captions = [[*caption, alphabet.end] for caption in captions]
        scores, paths = prompts.read_ahead(row, captions)
        last_tokens = [alphabet.start] * len(scores)
        for caption, path in zip(captions, paths, strict=True):
            for token, beginning in zip(caption, path[1:], strict=False):
                last_tokens[beginning] = token
        scores = with_one_ending(scores, torch.tensor(last_tokens, device=scores.device), marks)
        return [scores[path, caption].tolist() for path, caption in zip(paths, captions, strict=True)]

    def _copy(self, prompts: PromptRead, rows: Sequence[int]) -> PromptRead:
        """A search uses its stepper up, and `prompts` must serve the judges afterwards."""
        return prompts.select(torch.tensor(list(rows), device=self.model.device))
