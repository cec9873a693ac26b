"""A pretrained image-to-text model as a drafter."""

from collections.abc import Callable, Sequence
from functools import cache, partial

import torch

from noc_lightning.decoding.scoring import token_scores
from noc_lightning.decoding.search import Search
from noc_lightning.decoding.stepper import Hypothesis
from noc_lightning.drafting.drafter import Draft, Drafter
from noc_lightning.drafting.judges import ByWord, ModelJudge, Shows
from noc_lightning.drafting.one_sentence import OneSentence
from noc_lightning.drafting.settings import DRAFTING
from noc_lightning.finding.findings import Found
from noc_lightning.networks.image_to_text.decoder import SharedPromptStepper
from noc_lightning.networks.image_to_text.model import PretrainedModel, PromptRead
from noc_lightning.networks.image_to_text.tokens import with_one_ending
from noc_lightning.photos.photo import Photo
from noc_lightning.text.tidying import whole_sentence
from noc_lightning.text.vocabulary import WORD

_QUESTION = "Answer yes or no. Does the image show {}?"


class PretrainedDrafter(Drafter):
    """The model is not told the names. A small one ignores a hint, and rambles to make room for a constraint.

    Args:
        is_final: Of its drafts. A trained module's are, so that they stay those that `lightning test` scored.
    """

    def __init__(self, model: PretrainedModel, search: Search, is_final: bool = False) -> None:
        self.model, self.search, self.device, self.is_final = model, search, model.device, is_final

    def draft(self, photos: Sequence[Photo], found: Sequence[Found]) -> list[Draft]:
        return self.draft_after(self.model.begin([photo.image for photo in photos]), len(photos))

    def draft_after(self, prompts: PromptRead, photos: int) -> list[Draft]:
        """`prompts` has read the photos and the prompt, once for the drafts and for their judges."""
        tokens = self.model.tokens
        alphabet, marks = tokens.marks(prompts.vocabulary, self.model.device)
        step = OneSentence(self._copy(prompts, range(photos)), marks, steers=self.model.needs_steering)
        drafts, found = [], self.search(step, photos, alphabet, None, None, DRAFTING.look_ahead, DRAFTING.runners_up)
        shows = self._shows(lambda: prompts)
        for row, best in enumerate(found):
            hypotheses = [best, *best.runners_up]
            first, *others = map(self._sentence, hypotheses)
            judge = ModelJudge(partial(self._scores, prompts, row), shows, row, self._scored_by_search(hypotheses))
            go_on = None if self.model.first_words else partial(self._going_on, prompts, row)
            drafts.append(Draft(first, judge, others=others, go_on=go_on, is_final=self.is_final))
        return drafts

    def judge(self, photo: Photo) -> ModelJudge:
        """The photo is read only if the judge is asked, and only once."""
        return self._judge(cache(lambda: self.model.begin([photo.image])))

    def fetch(self) -> None:
        self.model.fetch()

    def resumed(self, photo: Photo, text: str, others: Sequence[str]) -> Draft:
        """A draft that it wrote earlier. Neither the model nor the photo is read until a new question comes."""
        read = cache(lambda: self.model.begin([photo.image]))
        go_on = None if self.model.first_words else lambda opening: self._going_on(read(), 0, opening)
        return Draft(text, self._judge(read), others=others, go_on=go_on, is_final=self.is_final)

    def _judge(self, read: Callable[[], PromptRead]) -> ModelJudge:
        return ModelJudge(lambda sentences: self._scores(read(), 0, sentences), self._shows(read))

    def _going_on(self, prompts: PromptRead, row: int, opening: str) -> str:
        assert prompts.next_scores is not None
        alphabet, marks = self.model.tokens.marks(prompts.vocabulary, self.model.device)
        tokens = self.model.tokens.encode_opening(opening, int(prompts.next_scores[row].argmax()))
        step = OneSentence(self._copy(prompts, [row]), marks, steers=False, opening=tokens)
        return self._sentence(self.search(step, 1, alphabet, look_ahead=DRAFTING.look_ahead)[0])

    def _shows(self, read: Callable[[], PromptRead]) -> Shows | None:
        return (lambda asked: self._answers(read(), asked)) if self.model.shares_prompt else None

    def _answers(self, prompts: PromptRead, asked: Sequence[tuple[int, str]]) -> list[float]:
        """log p("Yes") - log p("No"). The question takes the instruction's place, so the photo is not read again."""
        assert isinstance(prompts, SharedPromptStepper) and prompts.next_scores is not None
        tokens, (slots, closing) = self.model.tokens, self.model.around_instruction
        rows = [row for row, _ in asked]
        questions = [[*tokens.encode_opening(_QUESTION.format(thing)), *closing] for _, thing in asked]
        answers = []
        for row, scores in zip(rows, prompts.answer(rows, slots, questions), strict=True):
            likeliest_first = int(prompts.next_scores[row].argmax())
            yes, no = (tokens.encode_opening(word, likeliest_first)[0] for word in ("Yes", "No"))
            answers.append(float(scores[yes] - scores[no]))
        return answers

    def _sentence(self, hypothesis: Hypothesis) -> str:
        is_cut = len(hypothesis.tokens) == self.search.max_length
        return whole_sentence(f"{self.model.first_words} {self.model.tokens.decode(hypothesis.tokens)}", is_cut)

    def _scored_by_search(self, hypotheses: Sequence[Hypothesis]) -> dict[str, ByWord]:
        """Steering and the repeat penalty change the scores, which then are not the model's own."""
        if self.model.needs_steering or self.search.repeat_penalty:
            return {}
        scored = {}
        for tokens, scores, _ in hypotheses:
            if len(scores) > len(tokens):  # it has ended
                text = self.model.tokens.decode(tokens)
                scored[text] = self._by_word(text, tokens, scores)
        return scored

    def _scores(self, prompts: PromptRead, row: int, sentences: Sequence[str]) -> list[ByWord]:
        """For the photo in this row."""
        assert prompts.next_scores is not None
        likeliest_first = int(prompts.next_scores[row].argmax())
        texts = map(self.model.after_prompt, sentences)
        captions = [self.model.tokens.encode_opening(text, likeliest_first) for text in texts]
        return list(map(self._by_word, sentences, captions, self.token_scores(prompts, row, captions)))

    def _by_word(self, sentence: str, tokens: list[int], scores: list[float]) -> ByWord:
        """Add up each word's tokens. Words are counted from the end, since the prompt may have given the first ones."""
        *of_tokens, of_ending = (max(score, DRAFTING.least_token_score) for score in scores)
        by_word = [0.0] * len(WORD.findall(sentence)) + [of_ending]
        begun = [len(WORD.findall(self.model.tokens.decode(tokens[: at + 1]))) for at in range(len(tokens))]
        for words_so_far, score in zip(begun, of_tokens, strict=True):
            words_after = begun[-1] - words_so_far
            by_word[max(len(by_word) - 2 - words_after, 0)] += score
        return by_word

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
