"""Which document types a run makes, and how many rows of each."""

import heapq
import itertools
import logging
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from summexp.corpus.lines import read_lines
from summexp.errors import UserError
from summexp.synthesis.prompts import capacity
from summexp.synthesis.settings import ALL_TYPES, DEFAULT_ROWS, CategorySettings, DocTypeSettings, GenerateSettings

log = logging.getLogger(__name__)

_OWN_PROMPTS = "custom"


@dataclass(frozen=True)
class GenerationPlan:
    doc_types: dict[str, DocTypeSettings]
    order: list[str]  # each row's type, mixed so that any beginning has the proportions of the whole


def take_turns(shares: Mapping[str, float], limits: Mapping[str, float]) -> Iterator[str]:
    """Names in proportion to their shares (Sainte-Laguë's rule), so that more rows only ever extend fewer."""
    queue = [(0.5 / share, name, 0) for name, share in shares.items()]
    heapq.heapify(queue)
    while queue:
        _, name, taken = heapq.heappop(queue)
        if taken < limits[name]:
            yield name
            heapq.heappush(queue, ((taken + 1.5) / shares[name], name, taken + 1))


def category_turns(doc_type: DocTypeSettings, limits: dict[str, float]) -> Iterator[str]:
    return take_turns({name: category.share for name, category in doc_type.categories.items()}, limits)


def category_limits(doc_type: DocTypeSettings) -> dict[str, float]:
    return {name: capacity(doc_type, name) for name in doc_type.categories}


def make_plan(
    chosen: DocTypeSettings,
    settings: GenerateSettings,
    config_folders: Iterable[Path],
) -> GenerationPlan:
    """`config_folders` are searched for `doc_type/*.yaml` when every type is wanted; the first with a file wins."""
    doc_types = _with_user_lists(chosen, settings, config_folders)
    limits = {doc_type.name: sum(category_limits(doc_type).values()) for doc_type in doc_types}
    shares = {doc_type.name: doc_type.share or 1 for doc_type in doc_types}
    rows, available = settings.rows, sum(limits.values())
    if rows > available:
        if rows != DEFAULT_ROWS or not available:
            raise UserError(
                f"generate.rows is {rows:,}, but the given terms or prompts make only {available:,} distinct prompts. "
                "Lower it, or give more."
            )
        log.info("The given terms or prompts make %d distinct prompts, so the dataset gets that many rows.", available)
        rows = math.floor(available)
    order = list(itertools.islice(take_turns(shares, limits), rows))
    return GenerationPlan({doc_type.name: doc_type for doc_type in doc_types}, order)


def read_doc_types(config_folders: Iterable[Path]) -> list[DocTypeSettings]:
    files: dict[str, Path] = {}
    for folder in config_folders:
        for path in (folder / "doc_type").glob("[!.]*.yaml"):
            files.setdefault(path.stem, path)
    files.pop(ALL_TYPES, None)
    doc_types: dict[str, DocTypeSettings] = {}
    for _, path in sorted(files.items()):
        doc_type = _read_doc_type(path)
        if doc_types.setdefault(doc_type.name, doc_type) is not doc_type:
            raise UserError(f"{path} is the second document type named {doc_type.name}. Change its `name`.")
    return list(doc_types.values())


def _read_doc_type(path: Path) -> DocTypeSettings:
    try:
        doc_type = OmegaConf.to_object(OmegaConf.merge(DocTypeSettings, OmegaConf.load(path)))
        assert isinstance(doc_type, DocTypeSettings)
        if doc_type.name == ALL_TYPES:
            raise UserError("It has no name. Add `name: ...`.")
        doc_type.check()
    except (UserError, OmegaConfBaseException, yaml.YAMLError, OSError, TypeError, ValueError) as error:
        raise UserError(f"{path} is not a usable document type. {error}") from None
    return doc_type


def _with_user_lists(
    chosen: DocTypeSettings, settings: GenerateSettings, folders: Iterable[Path]
) -> list[DocTypeSettings]:
    if settings.prompts_file:
        own = CategorySettings(prompts=_read_list(settings.prompts_file))
        name = _OWN_PROMPTS if chosen.name == ALL_TYPES else chosen.name
        return [replace(chosen, name=name, categories={_OWN_PROMPTS: own})]
    if chosen.name == ALL_TYPES:
        if settings.terms_file or settings.categories:
            raise UserError("generate.terms_file and generate.categories apply to one type. Set doc_type as well.")
        return [doc_type for doc_type in read_doc_types(folders) if doc_type.share]
    if unknown := [name for name in settings.categories if name not in chosen.categories]:
        raise UserError(
            f"{chosen.name} has no category {unknown[0]}. "
            f"Choose generate.categories from: {', '.join(chosen.categories)}."
        )
    categories = {name: chosen.categories[name] for name in settings.categories or chosen.categories}
    if settings.terms_file:
        terms = _read_list(settings.terms_file)
        categories = {
            name: replace(category, terms=terms) for name, category in categories.items() if category.patterns
        }
    return [replace(chosen, categories=categories)]


def _read_list(path: str) -> list[str]:
    if not (items := read_lines(path)):
        raise UserError(f"{path} is empty. Write one entry a line.")
    return items
