"""A Hugging Face encoder, by its hub name or its folder."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from jointie.hashing import COMMIT, encoder_fingerprint
from jointie.mln.errors import InputError
from jointie.neural import needing_extra

POSITION_TABLES = ("position_embeddings", "wpe")


@dataclass(frozen=True)
class Pretrained:
    """Nothing is loaded before it is needed. A ``commit`` fixes the version of a hub model."""

    name: str
    commit: str | None = None

    @classmethod
    def as_saved(cls, name: str, fingerprint: str | None) -> Pretrained:
        """The very encoder that a saved model was trained on. The oldest models do not say."""
        if fingerprint is None:
            return cls(name)
        from_hub, is_folder = fingerprint.startswith(COMMIT), Path(name).is_dir()
        if from_hub and not is_folder:
            return cls(name, fingerprint.removeprefix(COMMIT))
        if from_hub:
            fault = f"the hub's '{name}', and here a folder has that name; rename the folder"
        elif not is_folder:
            fault = f"the folder '{name}', which is not here; copy it, or run from beside it"
        elif encoder_fingerprint(name) != fingerprint:
            fault = f"other files than '{name}' now holds; put those back, or train again"
        else:
            return cls(name)
        raise InputError(f"the model was trained on an encoder in {fault}")

    @property
    def fingerprint(self) -> str | None:
        return COMMIT + self.commit if self.commit else encoder_fingerprint(self.name)

    @cached_property
    def config(self) -> Any:
        return self._load("AutoConfig")

    @cached_property
    def tokenizer(self) -> Any:
        return self._tokenizer()

    @cached_property
    def word_tokenizer(self) -> Any:
        """For text that is already split into words."""
        return self._tokenizer(add_prefix_space=True)

    @cached_property
    def limit(self) -> int:
        """The most subwords that it reads. Many tokenizers do not say, but a table of positions
        does. RoBERTa's family numbers them from beyond its padding."""
        declared = self.tokenizer.model_max_length
        from transformers import AutoModel

        with torch.device("meta"):  # shapes without weights
            parts = AutoModel.from_config(self.config).named_modules()
        positions = [
            part.num_embeddings - (0 if part.padding_idx is None else part.padding_idx + 1)
            for name, part in parts
            if name.endswith(POSITION_TABLES) and isinstance(part, torch.nn.Embedding)
        ]
        return min([declared, *positions])

    def model(self, layers: int) -> Any:
        """The embeddings and the lowest layers."""
        depth = self.config.num_hidden_layers
        if layers > depth:
            raise InputError(f"the settings ask for {layers} layers, but '{self.name}' has {depth}")
        by_layer = {
            name: value[:layers]
            for name, value in vars(self.config).items()
            if isinstance(value, list) and len(value) == depth
        }
        options = {"num_hidden_layers": layers, "dtype": torch.float32, **by_layer}
        model, report = self._load("AutoModel", output_loading_info=True, **options)
        # The library draws missing weights at random. We never read a pooler's.
        if missing := sorted(it for it in report["missing_keys"] if not it.startswith("pooler.")):
            lacks = f"lacks {len(missing)} of its weights, such as {missing[0]}"
            raise InputError(f"the pretrained model '{self.name}' {lacks}")
        return model

    def _tokenizer(self, **options: Any) -> Any:
        """Without its files, the library makes one that reads every word as unknown."""
        tokenizer = self._load("AutoTokenizer", **options)
        if set(tokenizer.get_vocab()) <= set(tokenizer.all_special_tokens):
            raise InputError(
                f"the pretrained model '{self.name}' has no tokenizer;"
                " save one beside it with tokenizer.save_pretrained"
            )
        return tokenizer

    def _load(self, kind: str, **options: Any) -> Any:
        with needing_extra():
            import transformers  # slow, and a network over word vectors does without it

        transformers.logging.set_verbosity_error()  # we ask to leave out layers and heads
        transformers.logging.disable_progress_bar()
        loader = getattr(transformers, kind)
        try:
            return loader.from_pretrained(self.name, revision=self.commit or "main", **options)
        except Exception as error:  # a damaged file shows as any of a dozen errors
            reason = str(error).partition("\n")[0] or type(error).__name__
            raise InputError(f"cannot load the pretrained model '{self.name}': {reason}") from None
