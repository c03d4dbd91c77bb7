"""The jobs that a sweep is about to launch."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from statistics import median

from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import DictConfig, open_dict

from summexp.cli.arguments import quote
from summexp.config import Config, typed_config
from summexp.corpus.dataset import load_dataset
from summexp.errors import UserError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class GridJob:
    overrides: list[str]
    values: DictConfig  # as Hydra composed them
    config: Config


def compose_jobs(values: DictConfig) -> list[GridJob]:
    """Every job is checked, so that a mistake in the last is found now and not after hours of training."""
    if values.sweep_doc_types:
        _add_doc_type_sweep(values)
    return [_compose(values, overrides, number) for number, overrides in enumerate(_job_overrides(values))]


def _job_overrides(values: DictConfig) -> list[list[str]]:
    loader = GlobalHydra.instance().config_loader()
    preset = [f"{key}={value}" for key, value in (values.hydra.sweeper.get("params") or {}).items()]
    overrides = OverridesParser.create(loader).parse_overrides([*preset, *values.hydra.overrides.task])
    choices = {}  # by key, so that what was typed replaces the preset's sweep
    for override in overrides:
        # A continuous range belongs to a searching sweeper, whose jobs are not known beforehand.
        if not override.is_interval_sweep():
            key, is_swept = override.get_key_element(), override.is_sweep_override()
            texts = override.sweep_string_iterator() if is_swept else [override.get_value_element_as_str()]
            choices[key] = [f"{key}={text}" for text in texts]
    return [list(job) for job in product(*choices.values())]


def _compose(values: DictConfig, overrides: list[str], number: int = 0) -> GridJob:
    composed = GlobalHydra.instance().config_loader().load_sweep_config(values, overrides)
    composed.hydra.job.id = composed.hydra.job.num = number
    config = typed_config(composed)
    config.check()
    return GridJob(overrides, composed, config)


def swept_keys(jobs: Sequence[GridJob]) -> list[str]:
    columns = zip(*(job.overrides for job in jobs), strict=True)
    varying = (column[0] for column in columns if len(set(column)) > 1)
    return [override.lstrip("+").partition("=")[0] for override in varying]


def _add_doc_type_sweep(values: DictConfig) -> None:
    """Sweep over the mix and each type that has training rows, all cut to the size of the smallest."""
    data = _compose(values, _job_overrides(values)[0]).config.data
    counts = Counter(row.doc_type for row in load_dataset(data).splits.train if row.doc_type)
    # One stray label must not shrink every arm to a row or two.
    typical = median(counts.values()) if counts else 0
    if rare := sorted(label for label, count in counts.items() if count < typical / 10):
        log.warning("Too few training rows to train on alone: %s.", ", ".join(rare))
        counts = Counter({label: count for label, count in counts.items() if label not in rare})
    if len(counts) < 2:
        raise UserError(
            "A sweep over document types needs training rows of two types or more. "
            "Label the rows in a `doc_type` column, or give data.path a list of files that do."
        )
    smallest, rows = counts.most_common()[-1]
    if not any(override.startswith("data.max_train_rows=") for override in values.hydra.overrides.task):
        log.info("Every model trains on %d rows, as many as %s has.", rows, smallest)
    params = {"data.max_train_rows": str(rows)}
    if not any(override.startswith("doc_type=") for override in values.hydra.overrides.task):
        params["data.doc_type"] = ",".join(map(quote, ["all", *sorted(counts)]))
    with open_dict(values.hydra.sweeper):
        values.hydra.sweeper.params = {**params, **(values.hydra.sweeper.params or {})}
