"""CRN's LightningModule."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize
from torch.nn.utils.rnn import pad_sequence

from noc_lightning.base.caption import Trace, Wanted
from noc_lightning.base.module import CaptioningModule
from noc_lightning.base.stored import Assets
from noc_lightning.catalog import built_in_list
from noc_lightning.crn.captioner import PrimaryCaptioner
from noc_lightning.crn.network import CascadeNetwork, LstmStepper, Seen
from noc_lightning.crn.perplexity import PerplexityPredictor
from noc_lightning.crn.pseudo_objects import PseudoObjects, distinct_nouns, nearest_words
from noc_lightning.crn.revision import Draft, Lexicon, Revision
from noc_lightning.crn.scene import SceneReader, describe
from noc_lightning.crn.visual_matching import VisualMatcher, by_class, matching_loss
from noc_lightning.data.batch import Batch
from noc_lightning.data.module import CaptionDataModule
from noc_lightning.decoding.automaton import Constraint
from noc_lightning.decoding.repeats import RepeatPenalty
from noc_lightning.decoding.stepper import Alphabet
from noc_lightning.errors import InputError
from noc_lightning.messages import a_few, say, warn
from noc_lightning.text.grammar import FUNCTION_WORDS
from noc_lightning.text.names import inflections, is_novel
from noc_lightning.text.tagging import BUILT_IN, load_tagger
from noc_lightning.text.vectors import DEFAULT_VECTORS, WordVectors, load_word_vectors
from noc_lightning.text.vocabulary import Vocabulary, split_words
from noc_lightning.vision.detections import Detections

_FEATURE_NORM = 6.0  # much longer vectors saturate the LSTM within a few steps


class CRNModule(CaptioningModule):
    """The Cascaded Revision Network: an LSTM writes with the words it knows, and revision puts in detected objects.

    The defaults are the paper's and its authors' code's.

    Args:
        word_vectors: A gensim downloader name, or a GloVe or word2vec file. Read in a fresh fit only.
        kept_vectors: The checkpoint keeps this many of the file's first words, for names that users bring later.
        min_word_count: Rarer words are left out of the vocabulary.
        max_train_length: Longer training captions are cut to this many words.
        embedding_size: Of a word.
        label_size: Of the novel label's embedding; 0 feeds no label back.
        hidden_size: Of the LSTM.
        dropout: On the LSTM's inputs and outputs.
        detections: How many of a photo's best detections are matched.
        pseudo_objects: False trains the LRCN baseline, a plain captioner.
        revision: The rules of revision; by default the authors'.
        tagger: `pattern`, or a spaCy model's name.
        noun_pseudo_words: Beyond the paper: give each class a rare noun of its own, and swap only nouns.
        sees_detections: Beyond the paper: show the captioner the detected names' vectors.
        normalize_features: Beyond the paper: give each image vector the same length.
        label_smoothing: Of the word loss.
    """

    fixed_arguments = frozenset(
        [
            "kept_vectors",
            "min_word_count",
            "embedding_size",
            "label_size",
            "hidden_size",
            "pseudo_objects",
            "noun_pseudo_words",
            "sees_detections",
            "normalize_features",
        ]
    )

    def __init__(
        self,
        word_vectors: str | Path = DEFAULT_VECTORS,
        kept_vectors: int = 50_000,
        min_word_count: int = 5,
        max_train_length: int = 30,
        embedding_size: int = 1024,
        label_size: int = 64,
        hidden_size: int = 1024,
        dropout: float = 0.2,
        detections: int = 4,
        pseudo_objects: bool = True,
        revision: Revision | None = None,
        tagger: str = BUILT_IN,
        noun_pseudo_words: bool = False,
        sees_detections: bool = False,
        normalize_features: bool = False,
        label_smoothing: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if min(embedding_size, hidden_size, detections, max_train_length) < 1 or label_size < 0 or not 0 <= dropout < 1:
            raise InputError("CRN's sizes and `detections` must be 1 or more, and `dropout` from 0 to under 1.")
        self.word_vectors, self.kept_vectors = word_vectors, kept_vectors
        self.min_word_count, self.max_train_length = min_word_count, max_train_length
        self.embedding_size, self.label_size, self.hidden_size = (
            embedding_size,
            label_size * pseudo_objects,
            hidden_size,
        )
        self.dropout, self.detections, self.label_smoothing = dropout, detections, label_smoothing
        self.pseudo_objects, self.revision, self.tagger = pseudo_objects, revision or Revision(), tagger
        self.noun_pseudo_words, self.sees_detections = noun_pseudo_words, sees_detections
        self.normalize_features = normalize_features

    def start(self, data: CaptionDataModule) -> None:
        load_tagger(self.tagger)
        vectors = load_word_vectors(data.locate(self.word_vectors))
        captions = [split_words(caption) for caption in data.records("train").captions()]
        counts = Counter(word for caption in captions for word in caption)
        words = Vocabulary.from_counts(counts, self.min_word_count).words[len(Vocabulary.MARKERS) :]
        if not words:
            raise InputError(
                f"No word stands {self.min_word_count} times in the training captions. Lower model.min_word_count."
            )
        novel = [name for name in data.detected_classes if is_novel(name, counts)]
        if missing := [name for name in novel if not vectors.of([name.lower()]).any()]:
            warn(f"{self.word_vectors} has no vector for {a_few(missing, 8)}, so revision cannot place them.")
        known = [name for name in data.detected_classes if name not in novel and self.pseudo_objects]
        if self.noun_pseudo_words:
            pseudo_words = distinct_nouns(known, words, vectors, captions, self.tagger)
        else:
            pseudo_words = nearest_words(known, words, vectors)
        swapped = PseudoObjects(pseudo_words, self.noun_pseudo_words, self.tagger).originals
        words = list(dict.fromkeys([*words, *swapped]))
        names = [*data.detected_classes, *(built_in_list("open-images") or ()), *(built_in_list("imagenet") or ())]
        needed = [*words, *(word for name in names for word in split_words(name.replace("-", " ")))]
        own = {
            "words": words,
            "pseudo_words": pseudo_words,
            "vectors": vectors.subset(needed, self.kept_vectors).as_plain(),
        }
        self.build(self.common_assets(data, list(counts)) | own)
        if self.sees_detections and self.embedding_size == vectors.width:
            with torch.no_grad():
                start = vectors.of(self.vocabulary.words) * vectors.width**0.5
                weight = self.network.captioner.word_embedding.weight
                weight.copy_(torch.where(start.any(dim=1, keepdim=True), start, weight))
        pairs = a_few((f"{name} -> {word}" for name, word in pseudo_words.items()), 4)
        say(f"Vocabulary of {len(words):,} words; {len(pseudo_words)} pseudo objects{pairs and ': '}{pairs}")

    def prepare(self, data: CaptionDataModule) -> None:
        if not data.batch_sizes["train"]:
            raise InputError("CRN learns from captions, and this data has none. It can only predict on these photos.")
        super().prepare(data)
        data.note_long_captions(self.max_train_length, lambda caption: len(split_words(caption)))

    def build(self, assets: Assets) -> None:
        super().build(assets)
        self.vocabulary, self.vectors = Vocabulary(assets["words"]), WordVectors(**assets["vectors"])
        self.pseudo = PseudoObjects(assets["pseudo_words"], self.noun_pseudo_words, self.tagger)
        width, embedding, hidden = assets["width"], self.embedding_size, self.hidden_size
        self.network = CascadeNetwork(
            PrimaryCaptioner(len(self.vocabulary), width, embedding, self.label_size, hidden, self.dropout),
            PerplexityPredictor(hidden) if self.pseudo_objects else None,
            VisualMatcher(width, hidden) if self.pseudo_objects else None,
            SceneReader(self.vectors.width, width, embedding, hidden, self.dropout) if self.sees_detections else None,
        )

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """The three stages' losses, each a sum over words divided by the batch's number of words."""
        owners = [photo for photo, references in enumerate(batch.references) for _ in references]
        if not owners:
            return {}
        limit = self.max_train_length
        captions = [
            self.pseudo.disguise(split_words(text)[:limit]) for references in batch.references for text in references
        ]
        words = self._padded(
            [[Vocabulary.START, *self.vocabulary.encode(c.words), Vocabulary.END] for c in captions], -1
        )
        novel = self._padded([[0, *(name is not None for name in caption.classes), 0] for caption in captions], 0)
        photos, written = torch.tensor(owners, device=self.device), words[:, 1:] >= 0
        hidden = self.network.read(words[:, :-1].clamp(min=0), novel[:, :-1], self._see(batch).take(photos))
        logits = self.network.captioner.logits(hidden[written])
        terms = {"caption": cross_entropy(logits, words[:, 1:][written], label_smoothing=self.label_smoothing)}
        if self.network.perplexity is not None:
            terms["perplexity"] = self.network.perplexity.loss(hidden[written], novel[:, 1:][written])
            # An object that no caption names would always be the wrong answer, and the matcher would learn to shun it.
            known = [
                own.take(row for row, name in enumerate(own.names) if not self.is_novel(name))
                for own in batch.detections
            ]
            found, log_matches = self._match(batch, known, hidden, photos)
            right = torch.zeros(log_matches.shape, dtype=torch.bool).numpy()
            for row, (caption, photo) in enumerate(zip(captions, owners, strict=True)):
                for position, name in enumerate(caption.classes):
                    if name is not None:
                        right[row, position, : len(found[photo])] = [name == other for other in found[photo].names]
            terms["matching"] = matching_loss(log_matches, torch.from_numpy(right).to(self.device)) / len(logits)
        return terms

    def write(self, batch: Batch, wanted: Sequence[Sequence[Wanted]]) -> list[tuple[str, Trace]]:
        return [self.revision(draft, self.lexicon, own) for draft, own in zip(self.drafts(batch), wanted, strict=True)]

    @property
    def lexicon(self) -> Lexicon:
        return Lexicon(self.vectors, self.pseudo.originals, self.is_novel, self.tagger)

    @torch.no_grad()
    def drafts(self, batch: Batch) -> list[Draft]:
        """Stages I to III. Any `Revision` can finish them."""
        seen, threshold = self._see(batch), self.revision.threshold
        banned = torch.zeros(len(self.vocabulary), dtype=torch.bool, device=self.device)
        alphabet = Alphabet(Vocabulary.START, Vocabulary.END, banned, banned.clone())
        banned[[Vocabulary.START, Vocabulary.UNKNOWN]] = True
        constraints = [self._constraints(found) for found in batch.detections]
        must_meet = [self.constraints.must_meet] * len(batch)
        costs = [self.repeat_penalty * (word not in FUNCTION_WORDS) for word in self.vocabulary.words]
        penalised = RepeatPenalty(LstmStepper.begin(self.network, seen, threshold), batch.image.new_tensor(costs))
        captions = self.search(penalised, len(batch), alphabet, constraints, must_meet)
        sentences = [self.vocabulary.decode(caption) for caption in captions]
        if self.network.perplexity is None:
            return [Draft(words, [], [], Detections()) for words in sentences]
        # Search keeps no hidden states, so the chosen words are read once more.
        step, inputs = (
            LstmStepper.begin(self.network, seen, threshold),
            self._padded([[Vocabulary.START, *c] for c in captions], 0),
        )
        hidden = torch.cat([step.advance(column) for column in inputs.split(1, dim=1)], dim=1)
        found, log_matches = self._match(batch, batch.detections, hidden, torch.arange(len(batch), device=self.device))
        return [
            Draft(words, perplexities[: len(words)], [by_class(row, own.names) for row in matches[: len(words)]], own)
            for words, perplexities, matches, own in zip(
                sentences, self.network.perplexity(hidden).tolist(), log_matches.exp().tolist(), found, strict=True
            )
        ]

    def _constraints(self, detections: Detections) -> list[Constraint]:
        """Only words of the vocabulary can be forced."""
        spelled = [
            tuple(
                tuple(self.vocabulary.encode(form))
                for form in inflections(name)
                if all(word in self.vocabulary for word in form)
            )
            for name in self.constraint_names(detections)
        ]
        return [forms for forms in spelled if forms][: self.max_constraints]

    def _see(self, batch: Batch) -> Seen:
        image = self._scaled(batch.image)
        state = self.network.captioner.first_state(image)
        if self.network.scene is None:
            return Seen(*state)
        described, present = describe(batch.detections, self.vectors)
        return Seen(*state, *self.network.scene(described.to(self.device), present.to(self.device), image))

    def _match(
        self, batch: Batch, detections: Sequence[Detections], hidden: Tensor, photos: Tensor
    ) -> tuple[list[Detections], Tensor]:
        """Each photo's best detections, and log S (captions, steps, detections) for captions of `photos`."""
        assert self.network.matcher is not None
        found = [own.best(self.detections) for own in detections]
        boxes = pad_sequence([torch.tensor(own.boxes) for own in found], batch_first=True).to(self.device)
        present = torch.arange(boxes.shape[1]) < torch.tensor([len(own) for own in found])[:, None]
        # A detection's features are those of the region with the nearest box: its own, unless they came from a file.
        padding = torch.arange(batch.boxes.shape[1]) >= torch.tensor(batch.region_counts)[:, None]
        distances = (boxes[:, :, None] - batch.boxes[:, None]).abs().sum(dim=3) + 8 * padding.to(self.device)[:, None]
        regions = batch.regions[torch.arange(len(batch), device=self.device)[:, None], distances.argmin(dim=2)]
        projected = self.network.matcher.project(self._scaled(regions))
        return found, self.network.matcher(hidden, projected.index_select(0, photos), present.to(self.device)[photos])

    def _scaled(self, features: Tensor) -> Tensor:
        return _FEATURE_NORM * normalize(features, dim=-1) if self.normalize_features else features

    def _padded(self, rows: Sequence[Sequence[int]], filler: int) -> Tensor:
        width = max(map(len, rows))
        return torch.tensor(
            [[*row, *[filler] * (width - len(row))] for row in rows], dtype=torch.long, device=self.device
        )
