import pytest
import torch
import transformers
from hypothesis import given as for_all
from hypothesis import strategies as st

import noc_lightning as noc
from noc_lightning.finding.findings import Finding
from noc_lightning.networks.prefixes import as_tree
from noc_lightning.p2c.captioner import BertCaptioner, ContextInput
from noc_lightning.p2c.layers import BertShape, Dropout
from noc_lightning.p2c.stepper import BertStepper
from noc_lightning.p2c.weights import load_bert_keys

MASK = 3
TAGS, CAPTIONS, PHOTOS = [[5, 6, 2], [2]], [[1, 7, 8, 9], [1, 4], [1, 9, 9]], [0, 1, 0]


@pytest.fixture
def bert():
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 24}
    return transformers.BertForMaskedLM(transformers.BertConfig(vocab_size=12, initializer_range=0.5, **sizes)).eval()


@pytest.fixture
def network(bert):
    network = BertCaptioner(BertShape(12, 16, 3, 2, 24, 512), 4, MASK).eval()
    load_bert_keys(network, bert.state_dict(), "bert", with_regions=False)
    return network


@pytest.fixture
def given(network):
    return ContextInput(TAGS, torch.randn(2, 3, 10), [2, 3])


def published_pass(bert, network, given, photo, caption):
    """transformers' BERT over caption, tags and regions, with Oscar's mask: the caption's log-probabilities."""
    tags, regions = given.tags[photo], given.regions[photo, : given.counts[photo]]
    words = bert.bert.embeddings(
        torch.tensor([caption + tags]),
        torch.tensor([[0] * len(caption) + [1] * len(tags)]),
        torch.tensor([[*range(len(caption)), *range(40, 40 + len(tags))]]),
    )
    hidden = torch.cat([words, network.region_norm(network.regions(regions))[None]], dim=1)
    visible = torch.ones(hidden.shape[1], hidden.shape[1], dtype=torch.bool)
    visible[:, : len(caption)] = False
    visible[: len(caption), : len(caption)] = torch.ones(len(caption), len(caption)).tril()
    hidden = bert.bert.encoder(hidden, torch.where(visible, 0, -1e9)[None, None]).last_hidden_state
    return bert.cls(hidden)[0, : len(caption)].log_softmax(dim=1)


def scored(network, hidden):
    return network.logits(hidden, network.output_layer(None)).log_softmax(dim=1)


def test_it_equals_transformers_bert_given_the_same_mask(bert, network, given):
    ours = network.read_in_place(network.encode(given), PHOTOS, CAPTIONS, range(9))
    theirs = [published_pass(bert, network, given, *pair) for pair in zip(PHOTOS, CAPTIONS, strict=True)]
    assert torch.allclose(scored(network, ours), torch.cat(theirs), atol=1e-4)


# Of so few words that they often begin alike.
SOME_CAPTIONS = st.lists(st.tuples(st.integers(0, 1), st.lists(st.integers(7, 8), min_size=1, max_size=4)), min_size=1)


@pytest.mark.parametrize("is_encoded", [True, False])
@for_all(SOME_CAPTIONS, st.integers(1, 3))
def test_one_pass_equals_step_by_step(bert, network, given, is_encoded, pairs, every):
    pairs = pairs[:5]
    places = [(photo, caption[: length + 1]) for photo, caption in pairs for length in range(len(caption))]
    context = network.encode(given) if is_encoded else given
    ours = network.read_ahead(context, *zip(*pairs, strict=True), range(0, len(places), every))
    theirs = [published_pass(bert, network, given, photo, [*words, MASK])[-1] for photo, words in places[::every]]
    assert torch.allclose(scored(network, ours), torch.stack(theirs), atol=1e-4)


@for_all(SOME_CAPTIONS)
def test_each_beginning_is_read_once_a_photo(pairs):
    beginnings = {(photo, *caption[: length + 1]) for photo, caption in pairs for length in range(len(caption))}
    assert len(as_tree(*zip(*pairs, strict=True))[0].tokens) == len(beginnings)


def test_training_differs_from_evaluation_by_dropout_alone(network, given):
    exact = network.read_ahead(given, PHOTOS, CAPTIONS)
    for share, is_same in ((1e-9, True), (0.1, False)):
        for layer in network.train().modules():
            if isinstance(layer, Dropout):
                layer.p = share
        assert torch.allclose(network.read_ahead(given, PHOTOS, CAPTIONS), exact, atol=1e-4) == is_same


def test_cached_equals_uncached_while_beams_are_reordered_and_photos_leave(bert, network, given):
    step, tokens = BertStepper.begin(network, network.encode(given), 6), torch.ones(2, 1, dtype=torch.long)
    written = {0: [[1]], 1: [[1]]}
    for width in (2, 4, 4, 3, 3, 3):
        theirs = [[published_pass(bert, network, given, p, [*c, MASK])[-1] for c in own] for p, own in written.items()]
        assert torch.allclose(step(tokens), torch.stack([torch.stack(own) for own in theirs]), atol=1e-4)
        if width == 3 and len(written) == 2:
            step, written = step.select(torch.tensor([1])), {1: written[1]}
        parents, tokens = (torch.randint(most, (len(written), width)) for most in (tokens.shape[1], 12))
        step.follow(parents)
        for row, (photo, own) in enumerate(written.items()):
            written[photo] = [[*own[parent], int(t)] for parent, t in zip(parents[row], tokens[row], strict=True)]


@pytest.mark.parametrize("beam_size", [1, 3])
def test_a_caption_depends_neither_on_its_batch_nor_on_the_truth(p2c_run, demo, beam_size):
    module = noc.P2CModule.load_from_checkpoint(p2c_run / "checkpoints/last.ckpt", beam_size=beam_size)
    batch = next(iter(noc.DemoDataModule(demo, eval_batch_size=8).eval_loader("test")))
    batch.detections[0] = noc.Detections()
    alone = [module.caption(batch.take([row]).without_truth())[0].text for row in range(len(batch))]
    assert [caption.text for caption in module.caption(batch)] == alone


def test_output_words_narrows_the_softmax_and_constraints_still_reach_any_word(demo):
    data = noc.DemoDataModule(demo)
    batch, modules = next(iter(data.eval_loader("val"))).take([0]), {}
    for kind in ("all", "captions"):
        torch.manual_seed(0)
        modules[kind] = noc.P2CModule("tiny-bert", output_words=kind, max_length=8).eval()
        modules[kind].prepare(data)
    writer = modules["captions"].writer
    tokens, kept = [writer.pieces.encode("a dog")], writer.output_pieces
    whole, narrow = (noc.LossInput(module.eval(), batch).predict([0], tokens) for module in modules.values())
    assert torch.allclose(narrow.log_probabilities, whole.log_probabilities[:, kept].log_softmax(dim=1), atol=1e-5)
    assert not writer.can_learn(writer.pieces.encode("okapi"))
    request = Finding(noc.ObjectName("okapi"), 1, required=True)
    assert "okapi" in modules["captions"].write(batch, [[request]])[0][0]


@pytest.mark.parametrize("year", [2020, 2021])
def test_an_oscar_checkpoint_gives_its_own_logits(demo, tmp_path, year):
    """Its config has other sizes than `bert`, and its output matrix is not its word embeddings."""
    data = noc.DemoDataModule(demo)
    sizes = {"hidden_size": 12, "num_attention_heads": 3, "num_hidden_layers": 1, "img_layer_norm_eps": 0.5}
    config = transformers.BertConfig.from_pretrained(demo / "tiny-bert", tie_word_embeddings=False)
    config.update(sizes)
    config.save_pretrained(tmp_path)
    bert, regions = transformers.BertForMaskedLM(config).eval(), torch.nn.Linear(data.feature_width + 6, 12)
    keys = bert.state_dict() | {f"bert.img_embedding.{name}": value for name, value in regions.state_dict().items()}
    if year == 2020:
        keys = {key.removeprefix("cls.predictions."): keys[key] for key in keys if not key.endswith("ions.bias")}
        del keys["decoder.bias"]
    else:
        keys |= {"bert.LayerNorm.weight": torch.ones(12), "bert.LayerNorm.bias": torch.zeros(12)}
    torch.save(keys, tmp_path / "pytorch_model.bin")
    module = noc.P2CModule("tiny-bert", oscar_weights=tmp_path)
    module.start(data)
    network, hidden = module.writer.network, torch.randn(2, 12)
    assert torch.allclose(network.logits(hidden, network.output_layer(None)), bert.cls(hidden), atol=1e-5)
    assert torch.equal(network.regions.weight, regions.weight) and network.layers[0].heads == 3
    assert getattr(network.region_norm, "eps", None) == (0.5 if year == 2021 else None)


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    ones = torch.ones(100_001)
    for values in (Dropout(0.2)(ones), Dropout(0.2).add(ones, ones) - 1):
        assert ((values == 0).float().mean().item(), values.mean().item()) == pytest.approx((0.2, 1), abs=0.01)
