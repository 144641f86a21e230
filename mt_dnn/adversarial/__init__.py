"""The adversarial teacher. `docs/methods.md` defines the methods."""
