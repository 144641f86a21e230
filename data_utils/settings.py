"""The base of all settings, and the adversarial ones: flags of `train.py` that a task definition may override."""

from enum import Enum, auto
from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field


def _known_encoding(name: str) -> str:
    try:
        b"\0\0\0\0".decode(name)
    except (LookupError, ValueError):
        raise ValueError(f"cannot be {name!r:.80}. Name an encoding, such as utf-8, cp1252, cp1250 or gbk.") from None
    return name


Encoding = Annotated[str, AfterValidator(_known_encoding)]


class Scope(Enum):
    """Marks a setting that does not bear on what a run learns."""

    ONE_CALL = auto()  # it is about one command, and is not recorded
    PATH = auto()  # what it points to may move
    FREE = auto()  # it may change when the run is resumed


class Settings(BaseModel):
    """The base of every schema: immutable, strict about names, and documented by its docstrings."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)
    sections: ClassVar[dict[str, type["Settings"]]] = {}  # of its --help, by title
    positional: ClassVar[str] = ""  # the setting that its command takes without a flag

    @classmethod
    def marked(cls, *scopes: Scope) -> set[str]:
        return {name for name, field in cls.model_fields.items() if any(scope in field.metadata for scope in scopes)}


class AdversarialSettings(Settings):
    """The names in them are checked by `mt_dnn.adversarial.methods`, and only when they are trained with."""

    adv_method: str | None = None
    """The adversarial method. Unset, training is standard."""
    adv_alpha: float = Field(default=1.0, ge=0)
    """Weight of the consistency term."""
    adv_clean_weight: float = Field(default=1.0, ge=0)
    """Weight of the loss on the unperturbed input. 0 gives the papers' Equation 1."""
    adv_divergence: str | None = None
    """Divergence of the consistency term. Unset: sym_kl for smart, symmetric and text, otherwise js.
    Regression uses squared error."""
    adv_two_sided: bool = False
    """Let the consistency term move the clean output too. This holds two passes in memory."""
    adv_rule: str = "relative"
    """How a gradient becomes a perturbation."""
    adv_epsilon: float | None = Field(default=None, ge=0)
    """Bound of the perturbation. Unset under relative and steepest: 0.02, in units of the activations' RMS."""
    adv_step_size: float | None = Field(default=None, ge=0)
    """Size of one search step, in the units of adv_epsilon. Unset: the rule's own."""
    adv_noise_var: float | None = Field(default=None, ge=0)
    """Standard deviation of the search's start noise, in the units of adv_epsilon. Unset: the rule's own."""
    adv_p_norm: Literal["inf", "l2"] = "inf"
    """Norm in which each token's perturbation is bounded."""
    adv_k: int | None = Field(default=None, ge=1)
    """Search steps. Unset: 3 for freelb, otherwise 1."""
    adv_search: Literal["reuse", "exact"] | None = None
    """reuse takes the directions from the clean pass; exact searches as the papers list it. Unset: reuse at one
    step under the relative and steepest rules, otherwise exact."""
    adv_dropout: Literal["fresh", "shared"] | None = None
    """Whether the passes over a batch draw their own dropout masks. Unset: shared for freelb and fast_alice,
    otherwise fresh."""
    adv_max_layer: int | None = Field(default=None, ge=0)
    """The perturbed layer is drawn per batch from 0 (the embeddings) to this. Unset: 2 for ml_alice, otherwise 0."""
    adv_site: Literal["attention", "hidden"] | None = None
    """Above layer 0, perturb the output of the attention LayerNorm or of the whole block. Unset: attention, if the
    encoder has that site."""
    adv_text_share: float | None = Field(default=None, ge=0, le=1)
    """The share of a row's words that the text adversary miswrites. Above 0, it adds that pass to any method. Unset:
    0.3 for text and random_text, otherwise 0."""
    adv_edits: str | None = None
    """Comma list of the text adversary's edits. Unset: slip,sound,case,accents,split,join."""

    def adversarial(self, *, only_set: bool = False) -> dict[str, object]:
        return self.model_dump(include=set(AdversarialSettings.model_fields), exclude_unset=only_set)
