"""Training steps: cross-entropy, and self-critical."""

from unittest.mock import patch

import models
import numpy as np
import torch
from models import CONTEXT, FEATURES, MAX_LENGTH, REGIONS, SHAPE, SMALL, TAG_TOKENS
from pycocoevalcap.cider.cider import Cider
from timing import Bench, Seconds, require
from torch import Tensor
from torch.nn.functional import cross_entropy, scaled_dot_product_attention

from noc_lightning import Batch, CiderReward, LossInput, P2CModule, Records, SelfCritical
from noc_lightning.cli.process import reuse_freed_memory
from noc_lightning.objectives.part import Resources, TrainingData

SAMPLES = 5


def _backward(bench: Bench, module: P2CModule, batch: Batch) -> None:
    module.zero_grad()
    with bench.autocast():
        loss = sum(module.losses(batch).values())
    loss.backward()


def train(bench: Bench, per_photo: int = 1, context: tuple[int, int] = (REGIONS, TAG_TOKENS)) -> Seconds:
    """As in the full recipes. The baseline learns from 2 tokens of each caption and ours from all, for no credit."""
    module = models.captioner(bench.device)
    batch = models.photos(bench.photos(20 // per_photo), bench.device, per_photo, context)
    published, pieces = models.Published(module, batch), module.writer.pieces
    captions = [[pieces.start, *pieces.encode(text), pieces.end] for text in batch.flat_references()[1]]
    padded = torch.tensor([row + [0] * (max(map(len, captions)) - len(row)) for row in captions], device=bench.device)
    photos, masked, places = torch.arange(len(captions), device=bench.device) // per_photo, padded.clone(), [3, 7]
    masked[:, places] = pieces.mask

    published.model.eval()
    with torch.no_grad():
        theirs = published.model.cls(published(photos[:1], masked[:1])[0, 3]).log_softmax(dim=0)
        ours = LossInput(module, batch).predict([0], [captions[0][1:]]).log_probabilities[2]
    require(torch.allclose(ours, theirs, atol=1e-3), "their predictions")

    def baseline() -> None:
        published.model.zero_grad()
        with bench.autocast():
            logits = published.model.cls(published(photos, masked)[:, places])
            loss = cross_entropy(logits.flatten(0, 1), padded[:, places].flatten())
        loss.backward()

    published.model.train()
    return bench.race(lambda: _backward(bench, module.train(), batch), baseline)


def train_small(bench: Bench) -> Seconds:
    """As in the small recipes: five captions a photo, and a small context."""
    return train(bench, 5, SMALL)


def train_peak(bench: Bench) -> Seconds:
    """A whole step with dropout and AdamW, against its useful FLOPs at the best rate of a square matrix product."""
    module, batch = models.captioner(bench.device).train(), models.photos(bench.photos(4), bench.device)
    optimizer = torch.optim.AdamW([p for p in module.parameters() if p.requires_grad], fused=True)

    def step() -> None:
        _backward(bench, module, batch)
        optimizer.step()

    lengths = np.array([len(module.writer.pieces.encode(text)) + 1 for text in batch.flat_references()[1]])
    steps, at_peak = [], []
    reuse_freed_memory()
    step()
    for _ in range(bench.rounds):
        steps.append(bench.seconds(step))
        at_peak.append(_useful_flops(len(batch), lengths) / bench.best_rate())
    return Seconds(steps, at_peak)


def _useful_flops(photos: int, lengths: np.ndarray) -> float:
    """No padding, no hidden pairs, and in the last layer only what is read. Backward is twice forward."""
    width, read = SHAPE.width, lengths.sum()
    tokens, layer = photos * CONTEXT + 2 * read, 4 * width**2 + 2 * width * SHAPE.inner_width
    query_pairs = (lengths * (CONTEXT + 1 + (lengths + 1) / 2)).sum()
    pairs = (SHAPE.layers - 1) * (photos * CONTEXT**2 + 2 * query_pairs - read) + query_pairs
    products = (SHAPE.layers - 1) * tokens * layer + read * layer + (tokens - read) * 2 * width**2 + pairs * 2 * width
    one_gradient = read * width * SHAPE.vocabulary + photos * REGIONS * FEATURES * width  # frozen, or an input
    return 6 * (products + read * width**2) + 4 * one_gradient


def scst(bench: Bench) -> Seconds:
    """Forward and backward, without dropout, so that the same samples must give both sides the same loss."""
    settings = {"self_critical": SelfCritical(SAMPLES), "cider_reward": CiderReward(), "dropout": 0}
    module, batch = models.captioner(bench.device, **settings), models.photos(bench.photos(4), bench.device)
    _teach_length(module, batch)
    module.objectives.setup(Resources(module.writer, TrainingData(Records.of(batch.records))), None)
    published, kept = models.Published(module.train(), batch), {}
    published.model.eval()

    def baseline() -> None:
        module.zero_grad()
        with bench.autocast():
            with torch.no_grad():
                greedy, _ = _sample_with_graph(module, published, 1, greedy=True)
            drawn, log_p = _sample_with_graph(module, published, SAMPLES, greedy=False)
        captions = [[greedy[row], *drawn[row * SAMPLES : (row + 1) * SAMPLES]] for row in range(len(batch))]
        rewards = np.stack([_cider(module, batch, turn) for turn in zip(*captions, strict=True)], axis=1)
        loss = -(log_p.new_tensor(rewards[:, 1:] - rewards[:, :1]).flatten() * log_p).mean()
        loss.backward()
        kept.update(captions=captions, loss=loss.item())

    seconds = bench.race(lambda: _backward(bench, module, batch), baseline)
    with patch.object(LossInput, "sample", return_value=kept["captions"]), torch.no_grad():
        ours = module.losses(batch)["self_critical"].item()
    require(bench.half or np.isclose(ours, kept["loss"], rtol=1e-2), "their loss on the same samples")
    return seconds


@torch.no_grad()
def _teach_length(module: P2CModule, batch: Batch) -> None:
    """Fit the end token's output row, so that captions end after about 11 pieces, as a trained model's do."""
    network, end = module.writer.network, module.writer.pieces.end
    inputs = torch.randint(5, SHAPE.vocabulary, (2 * len(batch), MAX_LENGTH)).tolist()
    hidden = network.read_ahead(module.writer.encode(batch), [*range(len(batch))] * 2, inputs)
    features = network.before_output(hidden).cpu()
    centre, ramp = features.mean(dim=0), (torch.arange(len(features)) % MAX_LENGTH - 9.5) * 0.8
    features = features - centre
    row = features.T @ torch.linalg.solve(features @ features.T + torch.eye(len(features)), ramp)
    network.words.weight[end], network.bias[end] = row, 8.5 - centre @ row
    models.bert(module.device).get_input_embeddings().weight[end] = row
    network.bias[5:25] = 6  # common words, so that samples overlap with the references and earn something


def _sample_with_graph(
    module: P2CModule, published: models.Published, samples: int, greedy: bool
) -> tuple[list[list[int]], Tensor]:
    """With a key/value cache. Each sample has its own copy of the context, and stays until the last one has ended."""
    network, pieces = module.writer.network, module.writer.pieces
    photos = torch.arange(len(published.tags), device=module.device).repeat_interleave(samples)
    cache: dict[int, Tensor] = {}

    def run(hidden: Tensor, visible: Tensor | None, keep: int) -> Tensor:
        for number, layer in enumerate(network.layers):
            joined = torch.cat([cache.get(number, hidden.new_zeros(0)), layer.key_value(hidden)], dim=1)
            cache[number] = joined[:, :keep]
            keys, values = joined.unflatten(2, (2, SHAPE.heads, -1)).permute(2, 0, 3, 1, 4)
            queries = layer.query(hidden).unflatten(2, (SHAPE.heads, -1)).transpose(1, 2)
            mixed = scaled_dot_product_attention(queries, keys, values, visible)
            hidden = layer.finish(hidden, mixed.transpose(1, 2).flatten(2))
        return hidden

    run(published.context(photos), None, CONTEXT)
    written, log_p, going = [torch.full_like(photos, pieces.start)], 0, torch.ones_like(photos, dtype=torch.bool)
    while going.any() and len(written) <= MAX_LENGTH:
        seen = CONTEXT + len(written)
        both = torch.stack([written[-1], torch.full_like(photos, pieces.mask)], dim=1)
        visible = torch.ones(2, seen + 1, dtype=torch.bool, device=module.device).tril(seen - 1)
        hidden = run(network.embed(both, torch.arange(2, device=module.device) + len(written) - 1), visible, seen)
        scores = module.writer.log_probabilities(hidden[:, 1])
        allowed = scores.detach().masked_fill(module.writer.alphabet.banned, -torch.inf)
        tokens = allowed.argmax(dim=1) if greedy else torch.multinomial(allowed.exp(), 1)[:, 0]
        log_p = log_p + scores.gather(1, tokens[:, None])[:, 0] * going
        written.append(tokens.masked_fill(~going, pieces.end))
        going = going & (tokens != pieces.end)
    return [[token for token in row if token != pieces.end] for row in torch.stack(written[1:], 1).tolist()], log_p


def _cider(module: P2CModule, batch: Batch, captions: tuple[list[int], ...]) -> np.ndarray:
    references = {row: [f"{text} end" for text in texts] for row, texts in enumerate(batch.references)}
    texts = [module.writer.pieces.decode(tokens) + " end" * (len(tokens) < MAX_LENGTH) for tokens in captions]
    return Cider().compute_score(references, {row: [text] for row, text in enumerate(texts)})[1]
