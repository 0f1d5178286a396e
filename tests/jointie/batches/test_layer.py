"""The layer's values against enumeration, and what is expected of any torch module."""

import copy
import itertools
import math
import pickle
import re
import runpy
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import jointie
from jointie import Batch, InputError, Rules
from jointie.mln.padded import cache, template

torch = pytest.importorskip("torch")

CRF = """
    Tag(token, tag!)
    tag = {O, B, I}
    Tag(i, I) => Tag(i - 1, B) v Tag(i - 1, I).
    0 Tag(i, +a) ^ Tag(i + 1, +b)
"""
MASK = torch.tensor([[1, 1, 1, 1], [1, 1, 0, 0], [0, 1, 0, 1]]).bool()
GOLD = torch.tensor([[1, 2, 0, 1], [0, 1, 2, 2], [2, 1, 0, 2]])


@pytest.fixture
def layer():
    torch.manual_seed(0)
    layer = jointie.Layer(Rules.parse(CRF))
    layer.weights[0].data.normal_()
    layer.scales.data.fill_(0.75)
    return layer


@pytest.fixture
def logits():
    return torch.randn(3, 4, 3, generator=torch.Generator().manual_seed(1), requires_grad=True)


def tagged(logits, gold=GOLD, mask=MASK):
    return Batch({"Tag": logits}, gold={"Tag": gold}, mask={"token": mask})


def enumerated(layer, logits):
    """The score of each tagging that the hard rule allows."""
    return {
        tags: layer.scales[0] * logits[range(len(tags)), tags].sum()
        + layer.weights[0][tags[:-1], tags[1:]].sum()
        for tags in itertools.product(range(3), repeat=len(logits))
        if (0, 2) not in zip((0, *tags), tags, strict=False)
    }


@pytest.mark.parametrize("unlabelled", [[], [1], [0, 1, 2, 3]])
def test_a_crf_matches_enumeration_and_sums_over_what_is_unlabelled(layer, logits, unlabelled):
    gold, expected = GOLD.clone(), []
    gold[:, unlabelled] = -100
    for scores, labels, kept, best in zip(
        logits, gold, MASK, layer.best(tagged(logits))["Tag"], strict=True
    ):
        worlds = enumerated(layer, scores[kept])
        held = [
            score
            for tags, score in worlds.items()
            if all(label in (tag, -100) for tag, label in zip(tags, labels[kept], strict=True))
        ]
        expected.append(
            torch.stack([*worlds.values()]).logsumexp(0) - torch.stack(held).logsumexp(0)
        )
        assert tuple(best[kept].tolist()) == max(worlds, key=worlds.get)
        assert (best[~kept] == -100).all()
    found, expected, inputs = layer(tagged(logits, gold)), torch.stack(expected), [logits]
    torch.testing.assert_close(found, expected)
    inputs += layer.parameters()
    torch.testing.assert_close(*(torch.autograd.grad(it.sum(), inputs) for it in (found, expected)))


@pytest.mark.parametrize("question", ["forward", "log_z", "marginals", "hinge"])
def test_gradients_match_finite_differences(layer, logits, question):
    layer, gold = layer.double(), GOLD.where(torch.arange(4) != 1, -100)

    def ask(logits, *_):  # gradcheck moves the parameters in place
        batch = tagged(logits, gold)
        if question == "hinge":
            return jointie.hinge_loss(layer, batch)
        return (
            layer.marginals(batch)["Tag"]
            if question == "marginals"
            else getattr(layer, question)(batch)
        )

    assert torch.autograd.gradcheck(ask, (logits.double(), *layer.parameters()))


def test_the_rules_as_they_stand_give_the_same_sums(layer, logits):
    rules = Rules.parse(str(layer.rules()))
    alone = rules.marginals({"Tag": logits[0].detach().numpy()})
    assert layer.log_z(tagged(logits))[0].item() == pytest.approx(alone.log_z, abs=1e-4)


def test_a_frozen_rule_has_no_parameter():
    layer = jointie.Layer(Rules.parse("P(item)\n@1.5 P(a) => P(a + 1)\n-0.5 P(a) ^ P(a + 2)"))
    assert [weight.item() for weight in layer.weights] == [-0.5]


def test_fresh_lengths_compile_little(layer, monkeypatch):
    compiled, real = [], template.compile_circuit
    monkeypatch.setattr(
        template, "compile_circuit", lambda *a, **k: compiled.append(1) or real(*a, **k)
    )
    for _ in range(60):
        mask = torch.arange(40) < torch.randint(5, 41, (16, 1))
        layer(tagged(torch.randn(16, 40, 3), torch.zeros(16, 40).long(), mask))
    assert len(compiled) <= 5


def test_the_cache_forgets_what_was_used_longest_ago():
    kept = cache.Cache()
    for key in range(cache.MOST_ENTRIES + 1):
        kept.put(key, "entry")
        kept.get(0)
    assert [kept.get(key) for key in range(3)] == ["entry", None, "entry"]


def test_threads_change_nothing(monkeypatch):
    monkeypatch.setattr(template, "THREAD_WORK", 1)
    rules, batch = (
        Rules.parse(CRF),
        Batch({"Tag": np.random.default_rng(0).normal(size=(40, 5, 3))}),
    )
    one, three = (rules.marginals(batch, threads=threads)["Tag"] for threads in (1, 3))
    assert np.array_equal(one, three)


def test_copies_give_the_same_losses_and_share_no_parameters(layer, logits):
    expected = layer(tagged(logits))
    loaded = jointie.Layer(Rules.parse(CRF))
    assert not loaded(tagged(logits)).equal(expected)
    loaded.load_state_dict(layer.state_dict())
    assert sorted(layer.state_dict()) == ["scales", "weights.0"]
    copies = loaded, copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))
    layer.weights[0].data.zero_()
    for each in copies:
        assert each(tagged(logits)).equal(expected)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_any_precision_trains_and_its_least_value_masks(layer, logits, dtype):
    layer, hidden = layer.to(dtype), torch.zeros(3, 4, 3, dtype=torch.bool)
    hidden[0, 0, 0] = hidden[1, 1, 2] = True
    low = logits.detach().to(dtype).masked_fill(hidden, torch.finfo(dtype).min).requires_grad_()
    losses = layer(tagged(low).to("cpu"))
    losses.sum().backward()
    exact = tagged(low.detach().double().masked_fill(hidden, -math.inf))
    assert losses.dtype == torch.promote_types(dtype, torch.float32)
    assert losses.tolist() == pytest.approx(layer(exact).tolist(), rel=1e-6)
    assert low.grad.dtype == layer.weights[0].grad.dtype == dtype
    assert low.grad[~hidden].any() and not low.grad[hidden].any()
    assert not layer.marginals(tagged(low))["Tag"][hidden].any()


class Tagger(torch.nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.linear, self.layer = torch.nn.Linear(3, 3), layer

    def forward(self, features):
        batch = tagged(self.linear(features).tanh())
        return self.layer(batch).mean(), self.layer.best(batch)["Tag"]


def step(model, features):
    loss, best = model(features)
    return loss, best, torch.autograd.grad(loss, [*model.parameters()])


def test_autocast_keeps_the_loss_in_single_precision(layer, logits):
    model = Tagger(layer)
    with torch.autocast("cpu", torch.bfloat16):
        loss, _, gradients = step(model, logits)
    expected, _, exact = step(model, logits)
    torch.testing.assert_close((loss, gradients), (expected, exact), atol=0.05, rtol=0.05)


def test_torch_compile_runs_the_rest_of_the_model(layer, logits):
    model, graphs = Tagger(layer), []
    compiled = torch.compile(model, backend=lambda graph, _: graphs.append(graph) or graph)
    torch.testing.assert_close(step(compiled, logits), step(model, logits))
    assert graphs


class Decoding:
    """A collate function that uses the layer in a worker, and sends a batch and answers back."""

    def __init__(self, layer):
        self.layer = layer

    def __call__(self, rows):
        batch = tagged(torch.stack(rows))
        return batch, self.layer.best(batch)


def test_data_loader_workers_use_the_layer_and_send_batches(layer, logits):
    expected = layer.best(tagged(logits))
    loader = torch.utils.data.DataLoader(
        logits.detach().repeat(2, 1, 1), 3, collate_fn=Decoding(layer), num_workers=2
    )
    [(batch, first), (_, second)] = loader
    assert layer(batch).equal(layer(tagged(logits)))
    assert first["Tag"].equal(expected["Tag"]) and second.score.equal(expected.score)


@pytest.mark.filterwarnings("ignore")
def test_lightning_trains_it_and_restores_it(layer, logits, tmp_path):
    lightning = pytest.importorskip("pytorch_lightning")

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = copy.deepcopy(layer)

        def training_step(self, batch):
            self.log("loss", loss := self.layer(batch).mean(), on_epoch=True)
            return loss

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters(), lr=0.1)

    batch = tagged(logits.detach())
    trainer = lightning.Trainer(
        max_epochs=2, precision="bf16-mixed", accelerator="cpu", logger=False,
        default_root_dir=tmp_path, enable_progress_bar=False, enable_model_summary=False,
    )  # fmt: skip
    trainer.fit(Module(), torch.utils.data.DataLoader([batch] * 5, None))
    restored = Module.load_from_checkpoint(trainer.checkpoint_callback.best_model_path)
    assert restored.layer(batch).sum() < 0.7 * layer(batch).sum()


def test_a_batch_too_hard_for_exact_sums_says_so_once():
    rules = Rules.parse("P(item)\n*Near(item, item)\n0.1 Near(a, b), P(a) => P(b)")
    near = torch.rand(1, 60, 60, generator=torch.Generator().manual_seed(0)) < 0.5
    scores = torch.zeros(1, 60, requires_grad=True)
    batch = Batch({"P": scores}, {"Near": near}, {"P": torch.arange(60)[None] < 30})
    layer = jointie.Layer(rules, samples=50)
    with pytest.warns(UserWarning, match="too hard for exact sums.*mask all but") as caught:
        (layer(batch) + layer(batch)).backward()
    assert len(caught) == 1
    assert scores.grad[0, :30].sum() < 0 < scores.grad[0, 30:].sum()
    with warnings.catch_warnings(action="error"):
        layer(replace(batch, scores={"P": scores.masked_fill(torch.arange(60) >= 8, -math.inf)}))


def test_a_sampled_log_sum_and_loss_are_estimates_of_the_exact_ones(layer, logits):
    sampling = jointie.Layer(Rules.parse(CRF), method="sample", samples=4000)
    sampling.load_state_dict(layer.state_dict())
    batch = tagged(logits)
    torch.testing.assert_close(sampling.log_z(batch), layer.log_z(batch), atol=0.15, rtol=0)
    torch.testing.assert_close(sampling(batch), layer(batch), atol=0.15, rtol=0)


def test_a_second_derivative_is_an_error(layer, logits):
    [gradient] = torch.autograd.grad(layer(tagged(logits)).sum(), logits, create_graph=True)
    with pytest.raises(RuntimeError, match="no second derivatives"):
        (gradient.square().sum() + logits.sum()).backward()


@pytest.mark.parametrize("loss", [jointie.hinge_loss, jointie.likelihood_loss])
def test_a_layers_settings_hold_in_every_loss(loss):
    layer = jointie.Layer(Rules.parse("P(x)\nP(0).\n!P(0)."), least_violating=True)
    batch = Batch({"P": torch.tensor([[2.0, -1.0]])}, gold={"P": torch.tensor([[True, True]])})
    with pytest.warns(jointie.JointieWarning, match="breaks 1 hard grounding"):
        assert loss(layer, batch).item() > 1
    with pytest.raises(InputError, match="cannot all hold"):
        loss(layer, batch, least_violating=False)


@pytest.mark.parametrize("structure", ["#tree Link", "#equivalence Link", "#acyclic Link"])
def test_the_marginals_of_a_structure_have_gradients(structure):
    layer = jointie.Layer(Rules.parse(f"Link(a, a)\n{structure}\n0.3 Link(x, 1)")).double()
    scores = torch.randn(2, 3, 3, generator=torch.Generator().manual_seed(0)).double()
    absent, mask = torch.eye(3).bool(), {"a": torch.tensor([[1, 1, 1], [1, 1, 0]])}
    absent[0] = structure == "#tree Link"

    def marginals(scores, *_):
        batch = Batch({"Link": scores.masked_fill(absent, -math.inf)}, mask=mask)
        return layer.marginals(batch)["Link"]

    assert torch.autograd.gradcheck(marginals, (scores.requires_grad_(), *layer.parameters()))


def test_probabilities_are_refused_but_not_the_logits_of_a_new_network():
    rules, gold = Rules.parse("P(item)"), {"P": torch.zeros(1, 30).bool()}
    logits = torch.linspace(0.2, 0.4, 30, requires_grad=True)[None] * 1
    squashed = (20 * logits - 5).sigmoid().view(1, 30)

    def losses(scores):
        yield lambda: jointie.Layer(rules)(Batch({"P": scores}, gold=gold))
        yield lambda: jointie.Layer(rules)(Batch({"P": scores.detach()}, gold=gold))
        yield lambda: jointie.likelihood_loss(
            rules, [jointie.Instance({"P": scores[0]}, gold={"P": []})]
        )

    for good, bad in zip(losses(logits), losses(squashed), strict=True):
        assert good().item() == pytest.approx(logits.exp().log1p().sum().item())
        with pytest.raises(InputError, match="between 0 and 1"):
            bad()
    with pytest.raises(InputError, match="between 0 and 1"):
        rules.best(Batch({"P": squashed}))
    assert rules.best(Batch({"P": squashed}), kind="probabilities")["P"].equal(squashed > 0.5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scores": {"Tag": torch.zeros(3, 4, 5)}}, r"shape \(batch, token, 3\) for Tag"),
        ({"scores": {"Tag": torch.full((3, 4, 3), math.nan)}}, r"Tag\[0, 0, 0\] is nan"),
        ({"mask": {"tokn": MASK}}, "did you mean 'token'"),
        ({"mask": MASK}, "mask by type"),
        ({"gold": None}, "no gold"),
        ({"gold": {"Tag": GOLD + 1}}, r"labels from 0 to 2 or -100 as gold, but Tag\[0, 1\] is 3"),
        ({"gold": {"Tag": GOLD - 1}}, "no label only under a key marked `.`"),
    ],
)
def test_a_mistake_is_named(layer, logits, change, message):
    with pytest.raises(InputError, match=message):
        layer(replace(tagged(logits), **change))


def test_the_example_decodes_and_fine_tunes_a_token_classifier(tmp_path, capsys):
    transformers = pytest.importorskip("transformers")
    example = runpy.run_path(Path(__file__).parents[3] / "examples" / "bio_tagger.py")
    words = {word.lower() for sentence in example["WORDS"] for word in sentence} - {"holt"}
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "ho", "##lt", *sorted(words)]
    transformers.BertTokenizer({it: n for n, it in enumerate(pieces)}).save_pretrained(tmp_path)
    transformers.set_seed(0)
    tags = sorted({tag for sentence in example["GOLD"] for tag in sentence})
    config = transformers.BertConfig(
        vocab_size=len(pieces), hidden_size=32, num_hidden_layers=1, num_attention_heads=2,
        intermediate_size=32, id2label=dict(enumerate(tags)),
    )  # fmt: skip
    transformers.BertForTokenClassification(config).save_pretrained(tmp_path)
    example["main"](tmp_path, steps=30, learning_rate=0.01)
    alone, ruled, tuned = re.findall(r"(\d+) of (\d+) tags right, (\d+)", capsys.readouterr().out)
    assert int(alone[2]) > 0 == int(ruled[2])
    assert ruled[0] != tuned[0] == tuned[1]
