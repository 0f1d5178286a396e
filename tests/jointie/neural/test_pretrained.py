"""Loading and cutting tiny random transformers, against what the whole ones give."""

from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from jointie.mln.errors import InputError  # noqa: E402
from jointie.neural import hardware  # noqa: E402
from jointie.neural.cuts import Cut  # noqa: E402
from jointie.neural.layers import PACKABLE, PackedLayers, stack_of  # noqa: E402
from jointie.neural.pretrained import Pretrained  # noqa: E402
from jointie.neural.words import encode, word_states  # noqa: E402
from jointie.runner.scoring import chosen  # noqa: E402
from jointie.tasks import get_task  # noqa: E402

PIECES = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]", "##s", "the", "dog", "bark", "cat"]
SIZES = {"hidden_size": 12, "intermediate_size": 8, "max_position_embeddings": 32}
OWN = {
    "xlnet": {"hidden_size": 12, "d_inner": 8, "d_head": 6},
    "deberta-v2": SIZES | {"relative_attention": True, "conv_kernel_size": 3},
    "longformer": SIZES | {"attention_window": [4, 4, 4]},
}


def random_model(kind, layers=3):
    torch.manual_seed(0)
    common = {"num_hidden_layers": layers, "num_attention_heads": 2, "initializer_range": 0.3}
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=len(PIECES), pad_token_id=1, **common, **OWN.get(kind, SIZES)
    )
    return transformers.AutoModel.from_config(config).eval()


def saved(kind, folder):
    """Its tokenizer has no `model_max_length`."""
    vocab = {piece: number for number, piece in enumerate(PIECES)}
    transformers.BertTokenizer(vocab=vocab).save_pretrained(folder)
    (model := random_model(kind)).save_pretrained(folder)
    return model, Pretrained(str(folder))


def sentences(*texts):
    return [SimpleNamespace(id=text[:7], group="g", words=text.split()) for text in texts]


def states(cut, texts):
    tuned = cut.tuned_layers()
    found, real = word_states(tuned and tuned.eval(), encode(cut, texts))
    return found[real]


def expected(model, pretrained, texts):
    """Each sentence alone through the whole model."""
    rows = []
    for text in texts:
        subwords = pretrained.tokenizer(text.words, is_split_into_words=True)
        top = model(torch.tensor([subwords["input_ids"]])).last_hidden_state[0]
        rows += [top[slice(*subwords.word_to_tokens(n))].mean(0) for n in range(len(text.words))]
    return torch.stack(rows)


TEXTS = sentences("the dogs bark", "cats", "the cat barks the dog barks")
UNCUT = ["modernbert", "xlm-roberta-xl", "megatron-bert", "xlnet", "deberta-v2"]


@pytest.mark.parametrize("kind", [*PACKABLE, *UNCUT])
def test_a_cut_gives_what_the_whole_model_gives(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(hardware, "has_bf16", lambda: False)
    model, pretrained = saved(kind, tmp_path)
    wanted = expected(model, pretrained, TEXTS)
    for padding in (True, False):
        cut = Cut.checked(pretrained, 1, 2, padding)
        assert cut.whole == (kind in UNCUT)
        torch.testing.assert_close(states(cut, TEXTS), wanted, atol=0.01, rtol=0)  # half precision
    ours = [value.tolist() for value in cut.tuned_layers().parameters() if value.requires_grad]
    assert ours == [value.tolist() for value in stack_of(model)[1:].parameters()]


@pytest.mark.parametrize("kind", ["modernbert", "deberta-v2", "longformer"])
def test_no_frozen_layer_and_unused_top_layers(tmp_path, kind):
    model, pretrained = saved(kind, tmp_path)
    del stack_of(model)[2:]
    found = states(Cut.checked(pretrained, 0, 2), TEXTS)
    torch.testing.assert_close(found, expected(model, pretrained, TEXTS), atol=0.01, rtol=0)


@pytest.mark.parametrize("kind", PACKABLE)
@settings(max_examples=5)
@given(lengths=st.lists(st.integers(1, 6), min_size=1, max_size=4))
def test_packed_sequences_do_not_see_each_other(kind, lengths):
    model = random_model(kind, 2)
    layers, rows = stack_of(model), torch.randn(sum(lengths), 12)
    alone = [layers[1](layers[0](row[None]))[0] for row in rows.split(lengths)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hardware, "has_bf16", lambda: False)
        together = PackedLayers(model, 2, embeddings=False)(rows, lengths)
    torch.testing.assert_close(together, torch.cat(alone), atol=1e-4, rtol=0)


@pytest.mark.parametrize(("kind", "limit"), [("bert", 32), ("roberta", 30)])
def test_the_positions_give_the_limit_that_a_tokenizer_lacks(tmp_path, kind, limit):
    cut = Cut(saved(kind, tmp_path)[1], 1, 0)
    assert len(states(cut, sentences("dog " * (limit - 2)))) == limit - 2
    with pytest.raises(InputError, match=f"has {limit + 1} subwords, but .* at most {limit}"):
        encode(cut, sentences("dog " * (limit - 1)))


@pytest.mark.parametrize("kind", ["roberta", "xlnet"])
def test_long_documents_go_in_windows_that_fit(tmp_path, kind):
    from jointie.tasks.emotion_cause.neural import bert

    cut = Cut(saved(kind, tmp_path)[1], 1, 0, padding=False)
    [found] = bert.encode(cut, [["dog " * 600, "the cat"]])
    assert len(found["subwords"]) == 606
    assert found["windows"].max() == {"roberta": 30, "xlnet": 512}[kind]


def test_weights_in_a_pickle_load_and_damaged_ones_are_refused(tmp_path):
    model, pretrained = saved("bert", tmp_path)
    (tmp_path / "model.safetensors").unlink()
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    found = states(Cut(pretrained, 3, 0), TEXTS)
    torch.testing.assert_close(found, expected(model, pretrained, TEXTS), atol=0.01, rtol=0)
    with pytest.raises(InputError, match=r"ask for 4 layers, but .* has 3"):
        Cut.checked(pretrained, 3, 1)
    for name in ("pytorch_model.bin", "model.safetensors"):
        for content in (b"", b"cut short"):
            (tmp_path / name).write_bytes(content)
            with pytest.raises(InputError, match="cannot load the pretrained model"):
                pretrained.model(1)


def test_changed_weights_are_not_served_from_the_cache(tmp_path):
    model, pretrained = saved("bert", tmp_path)
    scorers = get_task("opinion").scorers | get_task("emotion-cause").scorers
    uses = {
        "encoder": {"model": str(tmp_path)},
        "crf": {"syntax": str(tmp_path)},
        "rankcp": {"encoder": "bert", "bert": str(tmp_path)},
        "two-step": {"vectors": str(tmp_path)},
    }

    def keys():
        return [chosen(scorers[name].Settings(**settings)) for name, settings in uses.items()]

    before, old = keys(), states(Cut(pretrained, 3, 0), TEXTS)
    assert keys() == before
    model.embeddings.word_embeddings.weight.data.neg_()
    model.save_pretrained(tmp_path)
    assert all(now != then for now, then in zip(keys(), before, strict=True))
    assert not torch.allclose(states(Cut(pretrained, 3, 0), TEXTS), old, atol=0.1)


def test_a_saved_model_refuses_another_encoder(tmp_path):
    model, pretrained = saved("bert", tmp_path / "bert")
    name, fingerprint = pretrained.name, pretrained.fingerprint
    (tmp_path / "bert" / "README.md").write_text("no part of the model")
    assert Pretrained.as_saved(name, fingerprint) == pretrained
    assert Pretrained.as_saved("someone/model", "commit:abc").commit == "abc"
    model.embeddings.word_embeddings.weight.data.neg_()
    model.save_pretrained(name)
    for arguments, message in (
        ((name, fingerprint), "other files"),
        ((str(tmp_path / "gone"), fingerprint), "not here"),
        ((name, "commit:abc"), "rename the folder"),
    ):
        with pytest.raises(InputError, match=message):
            Pretrained.as_saved(*arguments)


def test_an_encoder_without_its_tokenizer_or_some_weights_is_refused(tmp_path):
    model = random_model("bert")
    weights = {name: it for name, it in model.state_dict().items() if "layer.0.output" not in name}
    model.save_pretrained(tmp_path, state_dict=weights)
    with pytest.raises(InputError, match="has no tokenizer"):
        Pretrained(str(tmp_path)).word_tokenizer  # noqa: B018
    with pytest.raises(InputError, match="lacks 4 of its weights"):
        Pretrained(str(tmp_path)).model(1)


def test_workers_take_the_gpus_in_turn(monkeypatch):
    taken = []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "set_device", taken.append)
    for number in "012":
        monkeypatch.setenv("JOINTIE_WORKER", number)
        assert hardware.device.__wrapped__() == torch.device("cuda", taken[-1])
    assert taken == [0, 1, 0]
