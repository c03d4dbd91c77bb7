"""Runs a sweep's jobs: one after another in this process, or in workers of Submitit or Ray.

Hydra's own launchers raise at the first lost job while the others still run, cancel nothing on Ctrl-C, and give every
local job the first GPU. These take the same `hydra.launcher.*` settings.
"""
