"""What every encoder offers: a run up to a site, and a run on from it."""

import json
import re
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor, nn

from data_utils import hub
from data_utils.errors import InputError
from mt_dnn.modeling.batching import Tokens


class Site(NamedTuple):
    """Layer 0 is the embedding output. Layer k is the output of block k, or of its attention LayerNorm."""

    layer: int
    kind: str = "hidden"


class Source(NamedTuple):
    """Where an encoder's weights can be had again."""

    name: str  # a hub name, or an absolute path
    revision: str | None  # the commit, on the hub

    @classmethod
    def of(cls, name: str) -> "Source":
        return cls(str(Path(name).resolve()), None) if hub.is_local(name) else cls(name, hub.revision(name))


EMBEDDINGS = Site(0)

_LAYER = re.compile(r"\blayers?\.(\d+)\.")


def check_site(highest: Site, config: Any, *, has_attention: bool) -> None:
    if highest.layer > config.num_hidden_layers:
        raise InputError(
            f"adv_max_layer is {highest.layer}, but the encoder has {config.num_hidden_layers} layer(s). Lower it."
        )
    if highest.layer and highest.kind == "attention" and not has_attention:
        raise InputError(f"{config.model_type} encoders have no `attention` site. Pass --adv_site hidden.")


class Encoder(nn.Module, ABC):
    """Activations go in and out unpadded, as [tokens, width], so a perturbation cannot touch padding."""

    has_attention_site: bool
    source: Source | None = None
    frozen_checksum = ""  # of the weights under its adapters
    rounds_sizes = False  # whether training may add filler tokens, for kernels that are built for each shape

    def __init__(self, hf: Any) -> None:
        super().__init__()
        self.hf = hf
        self.width: int = hf.config.hidden_size

    @abstractmethod
    def below(self, tokens: Tokens, site: Site) -> Tensor:
        """The activations at a site."""

    @abstractmethod
    def above(self, state: Tensor, tokens: Tokens, site: Site) -> Tensor:
        """The last layer's output at the tokens that the head reads, given the activations at a site."""

    @abstractmethod
    def checkpoint_activations(self) -> None: ...

    @abstractmethod
    def compile_layers(self) -> None: ...

    def forward(self, tokens: Tokens) -> Tensor:
        return self.above(self.below(tokens, EMBEDDINGS), tokens, EMBEDDINGS)

    @property
    def word_embeddings(self) -> nn.Embedding:
        embeddings: nn.Embedding = self.hf.get_input_embeddings()
        return embeddings

    def check_site(self, highest: Site) -> None:
        check_site(highest, self.hf.config, has_attention=self.has_attention_site)

    @abstractmethod
    def check_packs(self) -> None:
        """Refuse shared contexts, unless this encoder can have them."""

    def layers_above(self) -> dict[nn.Parameter, int]:
        """For each weight, how many of the encoder's layers lie above it."""
        depth, named = self.hf.config.num_hidden_layers, dict(self.hf.named_parameters())
        layers = {name: int(found[1]) + 1 for name in named if (found := _LAYER.search(name))}
        if len(set(layers.values())) != depth:
            raise InputError(f"{self.hf.config.model_type} layers have no weights of their own. Drop --layer_decay.")
        return {weight: depth - layers.get(name, 0 if "embed" in name else depth) for name, weight in named.items()}

    def config_json(self) -> str:
        config = json.loads(self.hf.config.to_json_string(use_diff=False))
        config.pop("_name_or_path", None)  # a path on this machine, in a folder that gets shared
        return json.dumps(config, indent=2) + "\n"
