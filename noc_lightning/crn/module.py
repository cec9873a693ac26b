"""CRN's LightningModule."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize
from torch.nn.utils.rnn import pad_sequence

from noc_lightning.core import InputError, warn
from noc_lightning.core.trace import Trace
from noc_lightning.crn.captioner import PrimaryCaptioner
from noc_lightning.crn.learned import CRNLearned, WordSettings
from noc_lightning.crn.network import CascadeNetwork, LstmStepper, PhotoEncoding
from noc_lightning.crn.perplexity import PerplexityPredictor
from noc_lightning.crn.pseudo_objects import PseudoObjects
from noc_lightning.crn.revision.cascade import Revision
from noc_lightning.crn.revision.primary import Lexicon, PrimaryCaption
from noc_lightning.crn.scene import SceneReader, describe
from noc_lightning.crn.visual_matching import VisualMatcher, by_class, matching_loss
from noc_lightning.data.batch import Batch
from noc_lightning.data.module import CaptionDataModule
from noc_lightning.decoding.automaton import Constraint
from noc_lightning.decoding.stepper import Alphabet
from noc_lightning.finding.findings import Finding
from noc_lightning.photos.detections import Detections
from noc_lightning.text.grammar import FUNCTION_WORDS
from noc_lightning.text.inflections import inflections
from noc_lightning.text.tagging import BUILT_IN, load_tagger
from noc_lightning.text.vectors import DEFAULT_VECTORS, WordVectors, load_word_vectors
from noc_lightning.text.vocabulary import Vocabulary, split_words
from noc_lightning.training.module import CaptioningModule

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

    learned_type = CRNLearned
    fixed_arguments = frozenset(
        """kept_vectors min_word_count embedding_size label_size hidden_size pseudo_objects noun_pseudo_words
        sees_detections normalize_features""".split()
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
        self.embedding_size, self.hidden_size = embedding_size, hidden_size
        self.label_size = label_size if pseudo_objects else 0
        self.dropout, self.detections, self.label_smoothing = dropout, detections, label_smoothing
        self.pseudo_objects, self.revision, self.tagger = pseudo_objects, revision or Revision(), tagger
        self.noun_pseudo_words, self.sees_detections = noun_pseudo_words, sees_detections
        self.normalize_features = normalize_features

    def idle_settings(self) -> dict[str, str]:
        unused = [] if self.pseudo_objects else ["label_size", "detections", "noun_pseudo_words"]
        idle = super().idle_settings() | dict.fromkeys(unused, "pseudo_objects is false")
        return idle if self.pseudo_objects else idle | {"revision": "pseudo_objects is false, so nothing is doubted"}

    def start(self, data: CaptionDataModule) -> None:
        load_tagger(self.tagger)
        vectors = load_word_vectors(data.locate(self.word_vectors))
        self.build(self.group(WordSettings).learn(data, vectors))
        if self.sees_detections and self.embedding_size == vectors.width:
            with torch.no_grad():
                start = vectors.of(self.vocabulary.words) * vectors.width**0.5
                weight = self.network.captioner.word_embedding.weight
                weight.copy_(torch.where(start.any(dim=1, keepdim=True), start, weight))

    def build(self, learned: CRNLearned) -> None:
        super().build(learned)
        self.vocabulary, self.vectors = Vocabulary(learned.words), WordVectors(**learned.vectors)
        self.pseudo = PseudoObjects(learned.pseudo_words, self.noun_pseudo_words, self.tagger)
        width, embedding, hidden = learned.width, self.embedding_size, self.hidden_size
        self.network = CascadeNetwork(
            PrimaryCaptioner(len(self.vocabulary), width, embedding, self.label_size, hidden, self.dropout),
            PerplexityPredictor(hidden) if self.pseudo_objects else None,
            VisualMatcher(width, hidden) if self.pseudo_objects else None,
            SceneReader(self.vectors.width, width, embedding, hidden, self.dropout) if self.sees_detections else None,
        )
        words = self.vocabulary.words
        banned = torch.tensor([word in ("<start>", "<unknown>") for word in words])
        function_tokens = [number for number, word in enumerate(words) if word in FUNCTION_WORDS]
        self.alphabet = Alphabet(Vocabulary.START, Vocabulary.END, banned, torch.zeros_like(banned), function_tokens)

    def prepare(self, data: CaptionDataModule) -> None:
        if not data.batch_sizes["train"]:
            raise InputError("CRN learns from captions, and this data has none. It can only predict on these photos.")
        if data.batch_sizes["uncaptioned"]:
            warn("data.uncaptioned_batch_size has no effect: CRN learns from captions alone.")
        super().prepare(data)
        data.note_long_captions(self.max_train_length, lambda caption: len(split_words(caption)))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """The three stages' losses, each a sum over words divided by the batch's number of words."""
        owners, texts = batch.flat_references()
        if not owners:
            return {}
        captions = [self.pseudo.disguise(split_words(text)[: self.max_train_length]) for text in texts]
        numbers = [self.vocabulary.encode(caption.words) for caption in captions]
        words = self._padded([[Vocabulary.START, *row, Vocabulary.END] for row in numbers], -1)
        novel = self._padded([[0, *(name is not None for name in caption.classes), 0] for caption in captions], 0)
        photos, written = torch.tensor(owners, device=self.device), words[:, 1:] >= 0
        hidden = self.network.read(words[:, :-1].clamp(min=0), novel[:, :-1], self._encode(batch).take(photos))
        logits = self.network.captioner.logits(hidden[written])
        terms = {"caption": cross_entropy(logits, words[:, 1:][written], label_smoothing=self.label_smoothing)}
        if self.network.perplexity is not None:
            terms["perplexity"] = self.network.perplexity.loss(hidden[written], novel[:, 1:][written])
            # An object that no caption names would always be the wrong answer, and the matcher would learn to shun it.
            known = []
            for detections in batch.detections:
                rows = [row for row, name in enumerate(detections.names) if not self.is_novel(name)]
                known.append(detections.take(rows))
            found, log_matches = self._match(batch, known, hidden, photos)
            right = torch.zeros(log_matches.shape, dtype=torch.bool).numpy()
            for row, (caption, photo) in enumerate(zip(captions, owners, strict=True)):
                for position, name in enumerate(caption.classes):
                    if name is not None:
                        right[row, position, : len(found[photo])] = [name == other for other in found[photo].names]
            terms["matching"] = matching_loss(log_matches, torch.from_numpy(right).to(self.device)) / len(logits)
        return terms

    @property
    def method(self) -> str:
        return "The Cascaded Revision Network"

    def write(self, batch: Batch, findings: Sequence[Sequence[Finding]]) -> list[tuple[str, Trace]]:
        pairs = zip(self.drafts(batch), findings, strict=True)
        return [self.revision(draft, self.lexicon, names) for draft, names in pairs]

    @property
    def lexicon(self) -> Lexicon:
        return Lexicon(self.vectors, self.pseudo.originals, self.is_novel, self.tagger)

    @torch.no_grad()
    def drafts(self, batch: Batch) -> list[PrimaryCaption]:
        """Stages I to III. Any `Revision` can finish them."""
        encoding, threshold = self._encode(batch), self.revision.threshold
        constraints = [self._constraints(found) for found in batch.detections]
        must_meet = [self.constraints.must_meet] * len(batch)
        step = LstmStepper.begin(self.network, encoding, threshold)
        captions = [best.tokens for best in self.search(step, len(batch), self.alphabet, constraints, must_meet)]
        sentences = [self.vocabulary.decode(caption) for caption in captions]
        if self.network.perplexity is None:
            return [PrimaryCaption(words) for words in sentences]
        # Search keeps no hidden states, so the chosen words are read once more.
        step = LstmStepper.begin(self.network, encoding, threshold)
        inputs = self._padded([[Vocabulary.START, *caption] for caption in captions], 0)
        hidden = torch.cat([step.advance(column) for column in inputs.split(1, dim=1)], dim=1)
        found, log_matches = self._match(batch, batch.detections, hidden, torch.arange(len(batch), device=self.device))
        perplexities, matches = self.network.perplexity(hidden).tolist(), log_matches.exp().tolist()
        drafts = []
        for row, (words, detections) in enumerate(zip(sentences, found, strict=True)):
            by_word = [by_class(shares, detections.names) for shares in matches[row][: len(words)]]
            drafts.append(PrimaryCaption(words, perplexities[row][: len(words)], by_word, detections))
        return drafts

    def _constraints(self, detections: Detections) -> list[Constraint]:
        """Only words of the vocabulary can be forced."""
        constraints = []
        for name in self.constraint_names(detections):
            forms = [form for form in inflections(name) if all(word in self.vocabulary for word in form)]
            if forms:
                constraints.append(tuple(tuple(self.vocabulary.encode(form)) for form in forms))
        return constraints[: self.max_constraints]

    def _encode(self, batch: Batch) -> PhotoEncoding:
        image = self._scaled(batch.image)
        state = self.network.captioner.first_state(image)
        if self.network.scene is None:
            return PhotoEncoding(*state)
        described, present = describe(batch.detections, self.vectors)
        return PhotoEncoding(*state, *self.network.scene(described.to(self.device), present.to(self.device), image))

    def _match(
        self, batch: Batch, detections: Sequence[Detections], hidden: Tensor, photos: Tensor
    ) -> tuple[list[Detections], Tensor]:
        """Each photo's best detections, and log S (captions, steps, detections) for captions of `photos`."""
        assert self.network.matcher is not None
        found = [boxes.best(self.detections) for boxes in detections]
        boxes = pad_sequence([torch.tensor(best.boxes) for best in found], batch_first=True).to(self.device)
        present = torch.arange(boxes.shape[1]) < torch.tensor([len(best) for best in found])[:, None]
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
        padded = [[*row, *[filler] * (width - len(row))] for row in rows]
        return torch.tensor(padded, dtype=torch.long, device=self.device)
