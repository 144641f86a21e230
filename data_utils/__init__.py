"""Text in, token ids out. Internal: the public Python interface is `mt_dnn.__all__`."""

__all__: list[str] = []
