"""The command: Hydra's entry point, typed overrides and messages."""
