"""A file or a setting that the task would ignore is an error. This is what each task reads."""

from collections.abc import Iterable, Sequence

from summexp.config import Config
from summexp.errors import UserError
from summexp.synthesis.settings import ALL_TYPES, FOR_GENERATING

# These say where the work is done and not what it is, or bring settings of their own, so every task takes them.
_EVERY_TASK = "task experiment preset cluster resources tracking"
_READING = "data.columns data.encoding data.summary_list"
# An untuned checkpoint takes `train` too, so that a sweep's command scores it with only `task=evaluate` added.
_SCORING = "seed force sweep_doc_types data doc_type model loss train eval decode compare.metric compare.confidence"
_STORED_MODEL = "run model.template model.max_tokens decode output train.precision"
_TEACHING = "seed teacher generate eval.judge"
_READS = {
    "train": _SCORING,
    "evaluate": f"{_SCORING} run",
    "generate": f"{_TEACHING} doc_type",
    "label": f"{_TEACHING} input {_READING}",
    "inspect": f"data.path data.doc_type doc_type {_READING} output",
    "compare": "compare output",
    "summarize": f"{_STORED_MODEL} input {_READING}",
    "export": f"{_STORED_MODEL} format",
    "runs": "compare.metric",
    "clean": "clean",
}
_TYPE_SETTINGS = [f"doc_type.{name}" for name in ("share", "min_words", "max_words", "temperature", "slots")]
_TO_LABEL = "It invents its documents. To have your own summarized, run task=label input=PATH."
_FROM_RUN = "It takes its model from `run`, which is best, a run's id or an exported folder."
# What to do in place of a setting, by task and then for any task. The first that fits is given.
_HINTS = {
    "generate": {
        "data.doc_type": "Choose what it writes with doc_type=NAME.",
        **dict.fromkeys(("data", "input", "generate.keep_summaries"), _TO_LABEL),
        **dict.fromkeys(_TYPE_SETTINGS, "It applies to one type, so set doc_type as well."),
        "model": "The model that writes is teacher.model.",
        "output": "The dataset goes to generate.dir.",
    },
    "label": {
        "data.path": "It reads its documents from input=PATH.",
        "model": "The model that summarizes is teacher.model.",
        "generate": "It belongs to task=generate, which invents documents.",
        "output": "The dataset goes to generate.dir.",
    },
    "evaluate": {"model": _FROM_RUN, **dict.fromkeys(("train", "seed"), "Its model is trained already.")},
    "summarize": {
        "data.path": "It reads `input`, not data.path. Write input=FILE, or input=- for standard input.",
        "model": _FROM_RUN,
    },
    "export": {"model": _FROM_RUN},
    "clean": {"run": "Name the runs to keep with clean.keep."},
}
_FOR_ANY_TASK = {
    "run": "Add task=summarize, task=evaluate or task=export; to compare runs set compare.runs; to train a model "
    "further, export it and set model.checkpoint.",
    "input": "Use task=summarize or task=label, or set data.path.",
    "output": "task=export writes a model to a folder.",
    "format": "Add task=export, or set decode.precision=int8 to run in int8.",
    "compare.runs": "Add task=compare.",
    "clean": "Add task=clean.",
    "model.column": "Add model=column.",
    **dict.fromkeys(("teacher", "generate"), "Add task=generate, task=label or model=teacher."),
}
_FILES = ("run", "input", "output", "format")


def refuse_unread(jobs: Sequence[Config], overrides: Iterable[str]) -> None:
    """A setting that was typed must be read by one of the command's jobs at least."""
    typed = {override.partition("=")[0].partition("@")[0].lstrip("+~") for override in overrides}
    for key in sorted(typed.difference(_FILES)):
        if not any(_reads(config, key) for config in jobs):
            raise _refusal(jobs[0].task.name, key)
    # No job may ignore these, also where a preset has set them.
    for config in jobs:
        for key in _FILES:
            if getattr(config, key) != getattr(Config, key) and not _reads(config, key):
                raise _refusal(config.task.name, key)


def _reads(config: Config, key: str) -> bool:
    task = config.task.name
    read = f"{_EVERY_TASK} {_READS[task]}".split()
    but: list[str] = []
    if task == "generate":
        of_all_types = config.doc_type.name == ALL_TYPES and not config.generate.prompts_file
        but = ["generate.keep_summaries", *_TYPE_SETTINGS * of_all_types]
    elif task == "label":
        but = [f"generate.{name}" for name in FOR_GENERATING]
    elif key.startswith("doc_type.") and key != "doc_type.name":
        return False
    elif task == "evaluate" and config.run is not None:
        is_taken = _under(key, _STORED_MODEL.split())
        but = [] if is_taken else ["model", "train", "seed"]
    elif task in ("train", "evaluate"):
        read += ["teacher", "generate"] * (config.model.family == "teacher")
        but = ["model.column"] * (config.model.family != "column")
    return _under(key, read) and not _under(key, but)


def _under(key: str, sections: Iterable[str]) -> bool:
    return any(f"{key}.".startswith(f"{section}.") for section in sections)


def _refusal(task: str, key: str) -> UserError:
    hints = [*_HINTS.get(task, {}).items(), *_FOR_ANY_TASK.items()]
    hint = next((hint for section, hint in hints if _under(key, [section])), "Leave it out.")
    return UserError(f"task={task} would ignore {key}. {hint}")
