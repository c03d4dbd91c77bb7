"""The settings, as Hydra config groups. A package so that a wheel carries them."""
