"""The same few models are loaded a thousand times, and a copy is quicker than transformers."""

from copy import deepcopy
from pathlib import Path


def load_once(patch, folders):
    """A model in one of these folders, which never change, is read once for each configuration."""
    from transformers import AutoModel

    load, loaded = AutoModel.from_pretrained, {}

    def from_pretrained(folder, **options):
        if Path(folder) not in folders:
            return load(folder, **options)
        if (key := (str(folder), repr(options))) not in loaded:
            loaded[key] = deepcopy(load(folder, **options))
        return deepcopy(loaded[key])

    patch.setattr(AutoModel, "from_pretrained", from_pretrained)
