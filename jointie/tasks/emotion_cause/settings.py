"""What a manifest may set on the two scorers."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from jointie.extraction.scorer import ScorerSettings
from jointie.hashing import encoder_fingerprint

Rate = Annotated[float, Field(ge=0, lt=1)]
Positive = Annotated[int, Field(ge=1)]
Whole = Annotated[int, Field(ge=0)]

LEARNING_RATES = {"bilstm": 6e-3, "bert": 1e-3}


class CommonSettings(ScorerSettings):
    encoder: Literal["bilstm", "bert"] = "bilstm"
    vectors: str | None = None  # word vectors, from its embeddings
    vectors_file: Path | None = None  # word2vec text; with neither, word vectors are learned
    bert: str = "google-bert/bert-base-chinese"
    bert_layers: Positive = 8  # the higher ones are left out
    tuned_layers: Whole | Literal["all"] = 0  # from the top; the states below them are cached
    pooling: Literal["mean-max", "cls"] = "mean-max"
    lexicon: Path | None = None  # a word list, in place of the training keywords
    keyword_input: bool = False  # whether the network sees each clause's keyword strength
    width: Annotated[int, Field(ge=2, multiple_of=2)] = 200
    input_dropout: Rate = 0.4
    epochs: Positive = 8
    batch: Positive = 16
    learning_rate: Rate | None = None  # by default, the encoder's in `LEARNING_RATES`
    bert_learning_rate: Rate = 3e-5
    l2: Rate = 1e-5

    @model_validator(mode="after")
    def _check_encoder(self) -> Self:
        if self.vectors and self.vectors_file:
            raise ValueError("set vectors or vectors_file, not both")
        if self.tuned_layers != "all" and self.tuned_layers > self.bert_layers:
            raise ValueError("tuned_layers is more than bert_layers")
        return self

    def fingerprints(self) -> dict[str, Any]:
        name = self.bert if self.encoder == "bert" else self.vectors
        return {"model": encoder_fingerprint(name)} if name else {}


class RankCPSettings(CommonSettings):
    clause_lstm: bool = True
    graph_layers: Annotated[int, Field(ge=0, le=8)] = 2
    attention: Literal["graph", "forest", "tree"] = "graph"  # the last two are Appendix B's
    heads: Positive = 4
    dropout: Rate = 0.1
    window: Whole = 12
    positions: Literal["kernel", "vanilla", "none"] = "kernel"
    kernel_width: Annotated[float, Field(gt=0)] = 1.0
    pair_width: Positive = 128
    ranking: bool = True
    pair_loss: Literal["pointwise", "pairwise"] = "pointwise"
    clause_loss: bool = True
    rule_loss: Literal["none", "hinge", "likelihood"] = "none"  # through the rules of `ilp`
    members: Positive = 1  # networks trained from different seeds, whose logits are averaged
    keep_epochs: bool = False  # also store each epoch, to measure what picking one on test adds

    @model_validator(mode="after")
    def _check_network(self) -> Self:
        if self.width % self.heads:
            raise ValueError("width must be a multiple of heads")
        if not self.ranking and not self.clause_loss:
            raise ValueError("without ranking and clause_loss there is nothing to train")
        if not self.ranking and self.rule_loss != "none":
            raise ValueError("rule_loss needs ranking")
        return self


class TwoStepSettings(CommonSettings):
    interaction: Literal["indep", "inter-ce", "inter-ec"] = "inter-ec"
    filter_epochs: Positive = 6
