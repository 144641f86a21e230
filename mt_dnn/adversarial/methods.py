"""The methods, as presets over a few independent choices."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal

from data_utils.errors import InputError, one_of
from data_utils.registry import Registry
from data_utils.settings import AdversarialSettings
from data_utils.task_loading import comma_list
from data_utils.text.edits import BUILT_IN_EDITS, EDITS
from mt_dnn.adversarial.divergences import DIVERGENCES
from mt_dnn.adversarial.rules import RULES, Sizes


@dataclass(frozen=True)
class Method:
    name: str
    # δ₁, whose pass is scored against the label. It climbs the label's loss, or descends a wrong label's.
    label: Literal["climb", "targeted"] | None = None
    # δ₂, whose pass is held to the clean output. It climbs the divergence, is δ₁, is 0, or is random.
    consistency: Literal["climb", "same", "zero", "random"] | None = None
    free: bool = False  # every search step also trains, and there is no other pass
    max_layer: int = 0
    site: str = "attention"
    divergence: str = "js"
    alpha: float = 1.0
    clean_weight: float = 1.0
    two_sided: bool = False
    steps: int = 1
    reuse: bool = False
    shared_dropout: bool = False
    rule: str = "relative"
    norm: str = "inf"
    epsilon: float = 0.0
    step_size: float = 0.0
    noise: float = 0.0
    text_share: float = 0.0  # of a row's words, which a further pass reads miswritten
    edits: tuple[str, ...] = ()
    random_words: bool = False  # in place of those with a large gradient

    @property
    def perturbs(self) -> bool:
        """Whether it has a δ."""
        return self.label is not None or self.consistency is not None

    @property
    def searches(self) -> bool:
        return self.label is not None or self.consistency == "climb"


def described(method: Method | None) -> str:
    if method is None:
        return "standard training"
    words = "random words" if method.random_words else "the words"
    text = f"{method.text_share:.0%} of {words} edited ({', '.join(method.edits)})"
    if not method.perturbs:
        return f"{method.name}, {text}"
    where = f"layers 0 to {method.max_layer} ({method.site})" if method.max_layer else "the embeddings"
    parts = [f"{method.name} at {where}"]
    parts += [f"{method.rule} rule", f"epsilon {method.epsilon:g}"] if method.consistency != "zero" else []
    parts += [f"{method.divergence} × {method.alpha:g}"] if method.consistency else []
    parts += [f"{'reuse' if method.reuse else 'exact'} search, K = {method.steps}"] if method.searches else []
    parts += [text] if method.text_share else []
    return ", ".join([*parts, f"{'shared' if method.shared_dropout else 'fresh'} dropout"])


TEXT_SHARE = 0.3
PRESETS = {
    method.name: method
    for method in (
        Method("alice", "climb", "climb"),
        Method("ml_alice", "climb", "climb", max_layer=2),
        Method("pkg_adv", "targeted", "climb"),
        Method("smart", None, "climb", divergence="sym_kl"),
        Method("freelb", "climb", None, free=True, steps=3, shared_dropout=True),
        Method("fast_alice", "climb", "same", shared_dropout=True),
        Method("symmetric", "climb", "same", divergence="sym_kl", two_sided=True),
        Method("pgd", "climb", None),
        Method("text", divergence="sym_kl", text_share=TEXT_SHARE),
        Method("random_text", divergence="sym_kl", text_share=TEXT_SHARE, random_words=True),
        Method("rdrop", None, "zero"),
        Method("random", None, "random"),
    )
}


SUMMARIES = {  # for --help
    "alice": "one perturbation against the label, and one against the clean answer",
    "ml_alice": "alice, at a layer that is drawn for each batch",
    "pkg_adv": "alice, aimed at a wrong label that is drawn by its frequency",
    "smart": "only the perturbation against the clean answer",
    "freelb": "several steps against the label, each of which also trains",
    "fast_alice": "alice, with one perturbation and one pass for both terms",
    "symmetric": "fast_alice, with the symmetric KL moving both outputs, and fresh dropout",
    "pgd": "only the perturbation against the label",
    "text": "miswrites the words that matter most, which protects against typos",
    "random_text": "a control, which miswrites any words",
    "rdrop": "a control, whose passes differ only in their dropout",
    "random": "a control, whose perturbation has a random direction",
}
NAMES: dict[str, Collection[str]] = {
    "adv_method": ("none", *PRESETS),
    "adv_rule": RULES,
    "adv_divergence": DIVERGENCES,
    "adv_loss": DIVERGENCES,
    "adv_edits": EDITS,
}
RELATIVE_EPSILON = 0.02


def _sizes(settings: AdversarialSettings, steps: int) -> Sizes:
    epsilon = RELATIVE_EPSILON if settings.adv_epsilon is None else settings.adv_epsilon
    # Much smaller start noise is lost to rounding in bf16, and the search for δ₂ then starts from nothing.
    defaults = RULES[settings.adv_rule].sizes or Sizes(epsilon, epsilon * min(1, 2 / steps), epsilon / 10)
    given = (settings.adv_epsilon, settings.adv_step_size, settings.adv_noise_var)
    return Sizes(*(default if value is None else value for value, default in zip(given, defaults, strict=True)))


def name_error(setting: str, name: str | None) -> str | None:
    """What is wrong with the name that a setting has, if anything."""
    known = NAMES[setting]
    if setting == "adv_edits":
        return next((EDITS.unknown(edit) for edit in comma_list(name) if edit not in EDITS), None)
    if name is None or name in known:
        return None
    return known.unknown(name) if isinstance(known, Registry) else f"cannot be {name!r:.80}. {one_of(name, known)}"


def resolve(settings: AdversarialSettings, *, has_attention_site: bool = True) -> Method | None:
    """The method that the settings ask for, with every open choice filled in. None is standard training."""
    for setting in ("adv_method", "adv_rule", "adv_divergence", "adv_edits"):
        if error := name_error(setting, getattr(settings, setting)):
            raise InputError(f"{setting} {error}")
    if settings.adv_method is None or settings.adv_method == "none":
        return None
    preset = PRESETS[settings.adv_method]
    text_share = preset.text_share if settings.adv_text_share is None else settings.adv_text_share
    if not (text_share or preset.perturbs):
        raise InputError(f"adv_method {preset.name} edits nothing at an adv_text_share of 0. Use adv_method none.")
    edits = tuple(comma_list(settings.adv_edits)) or BUILT_IN_EDITS
    steps = (settings.adv_k or preset.steps) if preset.searches else 1
    can_reuse = preset.searches and not preset.free
    if settings.adv_search == "reuse" and steps > 1 and can_reuse:
        raise InputError(f"adv_search reuse takes one step, but adv_k is {steps}. Use adv_search exact, or adv_k 1.")
    by_default = steps == 1 and (not RULES[settings.adv_rule].sizes or preset.consistency == "same")
    epsilon, step_size, noise = _sizes(settings, steps)
    return replace(
        preset,
        max_layer=preset.max_layer if settings.adv_max_layer is None or not preset.perturbs else settings.adv_max_layer,
        site=settings.adv_site or ("attention" if has_attention_site else "hidden"),
        divergence=settings.adv_divergence or preset.divergence,
        alpha=settings.adv_alpha,
        clean_weight=settings.adv_clean_weight,
        two_sided=preset.two_sided or (settings.adv_two_sided and preset.consistency is not None),
        steps=steps,
        reuse=can_reuse and (by_default if settings.adv_search is None else settings.adv_search == "reuse"),
        shared_dropout=preset.shared_dropout if settings.adv_dropout is None else settings.adv_dropout == "shared",
        rule=settings.adv_rule,
        norm=settings.adv_p_norm,
        epsilon=epsilon,
        step_size=step_size,
        noise=noise,
        text_share=text_share,
        edits=edits if text_share else (),
    )


def unused_settings(settings: AdversarialSettings, method: Method | None) -> set[str]:
    """The settings that were changed but mean nothing to the method."""
    defaults = AdversarialSettings().adversarial()
    changed = {name for name, value in settings.adversarial().items() if value != defaults[name]} - {"adv_method"}
    if settings.adv_site == "attention":  # it changes nothing, and the config.yml of many runs has it
        changed.remove("adv_site")
    if method is None:
        return changed
    unused = set() if method.max_layer else {"adv_site"}
    if not method.consistency:
        unused.add("adv_two_sided")
    if not (method.consistency or method.text_share):
        unused |= {"adv_alpha", "adv_divergence"}
    if not method.text_share:
        unused.add("adv_edits")
    if not method.perturbs:
        unused |= {"adv_max_layer", "adv_site", "adv_dropout"}
    if method.free:
        unused |= {"adv_clean_weight", "adv_search"}
    if not method.searches:
        unused |= {"adv_k", "adv_search"}
    if method.consistency == "zero" or not method.perturbs:
        unused |= {"adv_rule", "adv_epsilon", "adv_step_size", "adv_noise_var", "adv_p_norm"}
    return changed & {*unused, *RULES[method.rule].unused}
