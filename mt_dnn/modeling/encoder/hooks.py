"""Reading and replacing the activations at a site of a stock Hugging Face model, during its own forward pass."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from torch import Tensor, nn

from data_utils.errors import InputError
from mt_dnn.modeling.encoder.base import Site, check_site
from mt_dnn.modeling.encoder.unpadded_bert import is_bert_shaped


class _Reached(Exception):
    """Ends a forward pass at a site."""


def _batch_second(change: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """For layers that work on [length, batch, width]."""
    return lambda state: change(state.transpose(0, 1)).transpose(0, 1).contiguous()


class Hooks:
    """Activations are [batch, length, width]. A model that pads to whole windows makes them longer than its input."""

    def __init__(self, base_model: Any) -> None:
        self.config = config = base_model.config
        self.depth: int = config.num_hidden_layers
        lists = [module for module in base_model.modules() if isinstance(module, nn.ModuleList)]
        if config.model_type == "albert":  # a few layers run at every depth
            self.layers = lists[0]
        elif layers := next((found for found in lists if len(found) == self.depth), None):
            self.layers = layers
        else:
            raise InputError(f"{config.model_type} is not a supported encoder. Use a BERT-like one, such as RoBERTa.")

    def check_site(self, highest: Site) -> None:
        check_site(highest, self.config, has_attention=is_bert_shaped(self.config))

    def read(self, site: Site, forward: Callable[[], object]) -> Tensor:
        """Run `forward` as far as a site, and return the padded activations there."""

        def stop(state: Tensor) -> Tensor:
            raise _Reached(state)

        try:
            with self.changed(site, stop):
                forward()
        except _Reached as reached:
            state: Tensor = reached.args[0]
            return state
        raise InputError(f"the forward pass of {self.config.model_type} never reached layer {site.layer}.")

    @contextmanager
    def changed(self, site: Site, change: Callable[[Tensor], Tensor]) -> Iterator[None]:
        """In the one forward pass of this block, the padded activations at a site go through `change`."""
        calls = 0
        if self.config.model_type == "xlnet":
            change = _batch_second(change)
        in_attention = site.layer > 0 and site.kind == "attention"

        def before(_: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            nonlocal calls
            calls += 1
            if in_attention or calls != site.layer + 1:
                return None
            if args:
                return (change(args[0]), *args[1:]), kwargs
            name = "hidden_states" if "hidden_states" in kwargs else "x"
            return args, kwargs | {name: change(kwargs[name])}

        def after(_: nn.Module, args: object, output: Any) -> object:
            if calls != site.layer:
                return None
            return change(output) if isinstance(output, Tensor) else (change(output[0]), *output[1:])

        index = min(site.layer - in_attention, self.depth - 1) * len(self.layers) // self.depth
        hooked: Any = self.layers[index]
        with ExitStack() as undo:
            for layer in self.layers:
                undo.callback(layer.register_forward_pre_hook(before, with_kwargs=True).remove)
            if in_attention or site.layer == self.depth:
                undo.callback((hooked.attention.output if in_attention else hooked).register_forward_hook(after).remove)
            # A checkpointed layer would run again in the backward pass, when the hooks are gone.
            if getattr(hooked, "gradient_checkpointing", False):
                hooked.gradient_checkpointing = False
                undo.callback(setattr, hooked, "gradient_checkpointing", True)
            yield
