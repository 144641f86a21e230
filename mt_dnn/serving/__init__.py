"""A model behind HTTP, for `mt-dnn serve`. It needs the `serve` extra."""
