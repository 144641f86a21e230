"""The settings of `mt-dnn serve`."""

from pydantic import Field

from data_utils.settings import Settings
from mt_dnn.hardware import Device, PredictionPrecision

KEY_VARIABLE = "MT_DNN_API_KEY"


class Limits(Settings):
    """Past these, a request is refused at once."""

    max_body_bytes: int = Field(default=1_000_000, ge=1)
    """The largest body of a request."""
    max_rows: int = Field(default=256, ge=1)
    """The most rows in a request, and in a batch that is made of several."""
    max_queued_rows: int = Field(default=1024, ge=1)
    """While this many rows wait for their answers, a further request gets the status 503."""


class _Service(Settings):
    checkpoint: str = "checkpoint"
    """A run folder (its best model), a model folder, its hub name, or an ONNX export."""
    host: str = "127.0.0.1"
    """The address to listen on. Any but a loopback address needs a key in the environment variable MT_DNN_API_KEY,
    or --without_key."""
    port: int = Field(default=8000, ge=0, le=65535)
    """0 takes a free port, and prints it."""
    without_key: bool = False
    """Answer anyone who can reach the address, under any host name. It is for use behind a proxy that checks them."""
    device: Device = "auto"
    """auto uses CUDA when it is present."""
    precision: PredictionPrecision = "auto"
    """As for predict.py. int8 is the fastest on a CPU."""


class ServeConfig(Limits, _Service):
    """Answer a model's tasks over HTTP."""
