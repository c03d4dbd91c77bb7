"""The typed config. Checking it imports nothing heavy, so that a mistake is reported at once."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import asdict, dataclass, field, is_dataclass
from pathlib import Path
from typing import Any, cast

from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from summexp.analysis.settings import CompareSettings
from summexp.corpus.settings import HUB_PREFIX, DataSettings, existing_path
from summexp.errors import UserError
from summexp.limits import require_choice
from summexp.metrics.settings import EvalSettings
from summexp.models.settings import DecodeSettings, LossSettings, ModelSettings, TrainSettings
from summexp.synthesis.settings import DocTypeSettings, GenerateSettings, TeacherSettings
from summexp.tracking.settings import CleanSettings, TrackingSettings

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries conf/ inside the package; a checkout has it beside the package.
CONF_DIR = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"

EXPORT_FORMATS = ("huggingface", "keras", "int8")
SCORED_TASKS = ("train", "evaluate")
TASKS = (*SCORED_TASKS, "generate", "label", "inspect", "compare", "summarize", "export", "runs", "clean")


@dataclass
class TaskSettings:
    name: str = "train"


@dataclass
class Resources:
    """What one job uses, and what a `cluster` preset requests for it."""

    cpus: int | None = None  # threads; None is every core
    gpus: int = 0

    def check(self) -> None:
        if (self.cpus is not None and self.cpus < 1) or self.gpus < 0:
            raise UserError(
                "Set resources.cpus to 1 or more (or null for every core), and resources.gpus to 0 or more."
            )


@dataclass
class Config:
    task: TaskSettings = field(default_factory=TaskSettings)
    seed: int = 0
    run: str | None = None
    input: str | None = None
    output: str | None = None
    format: str = "huggingface"  # what task=export writes
    force: bool = False  # run a job anew even if an identical one has finished
    sweep_doc_types: bool = False  # sweep over each type in the data and their mix, at equal numbers of rows
    data: DataSettings = field(default_factory=DataSettings)
    model: ModelSettings = field(default_factory=ModelSettings)
    loss: LossSettings = field(default_factory=LossSettings)
    train: TrainSettings = field(default_factory=TrainSettings)
    eval: EvalSettings = field(default_factory=EvalSettings)
    decode: DecodeSettings = field(default_factory=DecodeSettings)
    compare: CompareSettings = field(default_factory=CompareSettings)
    tracking: TrackingSettings = field(default_factory=TrackingSettings)
    clean: CleanSettings = field(default_factory=CleanSettings)
    resources: Resources = field(default_factory=Resources)
    doc_type: DocTypeSettings = field(default_factory=DocTypeSettings)
    teacher: TeacherSettings = field(default_factory=TeacherSettings)
    generate: GenerateSettings = field(default_factory=GenerateSettings)
    preset: dict[str, Any] = field(default_factory=dict)  # free values for an experiment to interpolate

    def check(self) -> None:
        task = self.task.name
        if task not in TASKS:
            raise UserError(f"There is no task {task!r}. Set task to one of: {', '.join(TASKS)}.")
        if not 0 <= self.seed < 2**31:
            raise UserError(f"seed is {self.seed}. Set it to a whole number from 0 to {2**31 - 1}.")
        require_choice("format", self.format, EXPORT_FORMATS)
        if self.input is not None and self.input != "-" and not self.input.startswith(HUB_PREFIX):
            existing_path(self.input, "input")
        for settings in (self.data, self.model, self.loss, self.train, self.eval, self.decode, self.compare):
            settings.check()
        if task in SCORED_TASKS:
            self.compare.check_computed(self.eval.metrics)
        self.tracking.check()
        self.resources.check()
        if task in ("generate", "label") or self.model.family == "teacher":
            self.doc_type.check()
            self.teacher.check()
            self.generate.check()


ConfigStore.instance().store(name="schema", node=Config)
_fitted: dict[str, Config] = {}


def own_settings(values: DictConfig) -> DictConfig:
    """All but Hydra's section."""
    return OmegaConf.masked_copy(values, [str(key) for key in values if key != "hydra"])


def typed_config(values: DictConfig | dict[str, Any]) -> Config:
    """Resolve interpolations and fit the values to the schema, which also catches a mistyped `+key=value`."""
    plain = OmegaConf.to_container(own_settings(values), resolve=True) if isinstance(values, DictConfig) else values
    # Fitting takes far longer than copying, and a job's values come here once to be checked and once to run.
    if (key := repr(plain)) not in _fitted:
        _fitted[key] = cast(Config, OmegaConf.to_object(OmegaConf.unsafe_merge(OmegaConf.structured(Config), plain)))
    return deepcopy(_fitted[key])


def flatten(settings: Any, prefix: str = "") -> dict[str, Any]:
    """Nested settings under dotted keys, such as `loss.doc_weight`."""
    if is_dataclass(settings) and not isinstance(settings, type):
        settings = asdict(settings)
    if not isinstance(settings, Mapping):
        return {prefix: settings}
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= flatten(value, f"{prefix}.{key}" if prefix else str(key))
    return flat


def groups() -> dict[str, list[str]]:
    """The options of each built-in config group."""
    found = {folder.name: sorted(file.stem for file in folder.glob("*.yaml")) for folder in sorted(CONF_DIR.iterdir())}
    return {group: options for group, options in found.items() if options}


def job_dir() -> Path:
    """The running job's own folder, which holds its log."""
    return Path(HydraConfig.get().runtime.output_dir)


def typed_keys() -> set[str]:
    """The groups and settings that were given on the command line."""
    return {override.partition("=")[0].lstrip("+") for override in HydraConfig.get().overrides.task}


def typed_values(section: str, settings: Any) -> dict[str, Any]:
    """Those values of one section that were given on the command line."""
    keys = typed_keys()
    return {name: value for name, value in asdict(settings).items() if f"{section}.{name}" in keys}
