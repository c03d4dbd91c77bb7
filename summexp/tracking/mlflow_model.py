"""A trained model as an MLflow model, for the registry and `mlflow models serve`.

The MLflow model wraps the Hugging Face folder, so the weights are stored once and nothing is pickled.
"""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

from summexp.tracking import tags
from summexp.tracking.provenance import installed_version

if TYPE_CHECKING:
    from summexp.api import LoadedModel

_REQUIREMENTS = ("tokenizers", "safetensors", "numpy", "optree", "anyascii", "regex", "psutil", "tqdm")
_NOT_FOR_LOADING = ("analysis", "cli", "experiment", "launch", "report", "synthesis", "tasks")
_RUNTIMES = {"int8": ("onnxruntime",), "keras": ("tensorflow", "keras", "huggingface-hub")}


def weights_folder(model: Path) -> Path:
    return model / "data" / tags.WEIGHTS


def describe_model(model: Path, run_id: str | None, runtime: str = "keras", data: str = f"data/{tags.WEIGHTS}") -> None:
    """Write MLflow's files around the weights that are already in `model / data`."""
    from mlflow import pyfunc
    from mlflow.models import Model, ModelSignature
    from mlflow.types import ColSpec, Schema
    from mlflow.utils.environment import _PythonEnv

    signature = ModelSignature(Schema([ColSpec("string", "document")]), Schema([ColSpec("string", "summary")]))
    description = Model(artifact_path=tags.MODEL, run_id=run_id, signature=signature)
    pyfunc.add_to_model(description, loader_module=__name__, data=data, code="code", python_env="python_env.yaml")
    description.save(str(model / "MLmodel"))
    _PythonEnv.current().to_yaml(model / "python_env.yaml")
    pins = [f"{name}=={installed_version(name)}\n" for name in ("mlflow", *_REQUIREMENTS, *_RUNTIMES[runtime])]
    (model / "requirements.txt").write_text("".join(pins), encoding="utf-8")
    # summexp is not in a package index, so the model carries the source that loads it.
    leave_out = shutil.ignore_patterns("__pycache__", "starter", "conf", *_NOT_FOR_LOADING)
    shutil.copytree(Path(__file__).parents[1], model / "code" / "summexp", ignore=leave_out, dirs_exist_ok=True)


class _ServedSummarizer:
    def __init__(self, summarizer: "LoadedModel") -> None:
        self._summarizer = summarizer

    def predict(self, model_input: Any) -> Any:
        """MLflow has already turned the request into a data frame that fits the signature."""
        # It makes {"document": [a, b]} one row that holds a list.
        rows = model_input.explode("document", ignore_index=True)
        return rows.assign(summary=self._summarizer.summarize(rows["document"].fillna("").tolist()))[["summary"]]


def _load_pyfunc(folder: str) -> _ServedSummarizer:
    """MLflow calls this by name."""
    from summexp.api import load

    return _ServedSummarizer(load(Path(folder).absolute()))
