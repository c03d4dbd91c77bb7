"""What MLflow's own pages show of a run or an experiment, and the links to them."""

import colorsys
import hashlib
import json
import time
import zlib
from collections.abc import Mapping
from urllib.parse import quote, urlencode

from summexp.redaction import hide_in_value
from summexp.tracking import tags
from summexp.tracking.spool import send
from summexp.tracking.store import Store

BASELINE_COLOUR = "#8a94a3"
_TRAINING_VIEW = "workflowType=machine_learning"  # without it MLflow opens its view of traces
_CURVES = ("train/loss", tags.CURVE)
_GOLDEN_ANGLE = 0.381966  # as a share of the colour wheel; no two multiples of it come close


def link(experiment_id: str | None, run_id: str | None = None, artifact: str | None = None) -> str:
    """From MLflow's address, whichever that is."""
    page = f"#/experiments/{experiment_id}/runs" + (f"/{run_id}" if run_id else "")
    return f"{page}{f'/artifacts/{artifact}' if artifact else ''}?{_TRAINING_VIEW}"


def curves_link(experiment_id: str | None, run_id: str) -> str:
    """One plot with both curves, which a run's own page shows among dozens of bars."""
    query = {"runs": [run_id], "experiments": [experiment_id], "metric": _CURVES[0], "plot_metric_keys": _CURVES}
    values = urlencode({key: json.dumps(value) for key, value in query.items()}, quote_via=quote)
    return f"#/metric?{values}&x_axis=step&{_TRAINING_VIEW}"


def colour(group: str, number: int = 0) -> str:
    """The colours of one group, such as a sweep's jobs, are far apart."""
    hue = (zlib.crc32(group.encode(errors="replace")) / 2**32 + number * _GOLDEN_ANGLE) % 1
    return "#" + bytes(round(255 * part) for part in colorsys.hls_to_rgb(hue, 0.42 + number % 2 / 10, 0.7)).hex()


def describe_run(store: Store, run_id: str, text: str, metrics: Mapping[str, float]) -> None:
    points = [(name, value, int(time.time() * 1000), 0) for name, value in metrics.items()]
    send(store, run_id, {"params": {}, "tags": {tags.DESCRIPTION: hide_in_value(text)}, "metrics": points})


def describe_experiment(store: Store, text: str) -> None:
    """A description that somebody wrote or edited stays."""
    found, text = store.client.get_experiment(store.experiment_id).tags, hide_in_value(text)
    if not found.get(tags.DESCRIPTION) or _digest(found[tags.DESCRIPTION]) == found.get(tags.OWN_DESCRIPTION):
        store.client.set_experiment_tag(store.experiment_id, tags.DESCRIPTION, text)
        store.client.set_experiment_tag(store.experiment_id, tags.OWN_DESCRIPTION, _digest(text))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]
