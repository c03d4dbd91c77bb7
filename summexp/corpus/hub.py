"""Data on the Hugging Face Hub: `hf://owner/name`, `hf://owner/name/subset` or `hf://datasets/owner/name/FILE`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from summexp.corpus.objects import table_of
from summexp.corpus.settings import HUB_PREFIX
from summexp.corpus.split_names import splits_named
from summexp.corpus.table import Table
from summexp.errors import UserError


def hub_file(location: str) -> Path:
    from huggingface_hub import hf_hub_download

    name, revision, below = _parse(location)
    with _naming_faults(location):
        return Path(hf_hub_download(name, below, repo_type="dataset", revision=revision))


def hub_tables(location: str, left_out: list[str]) -> Iterator[Table]:
    """A table for each of train, validation and test, or for the data set's only split."""
    name, revision, subset = _parse(location)
    try:
        from datasets import load_dataset
    except ImportError:
        raise UserError(f"Reading {location} needs the hub extra: pip install 'summexp[hub]'.") from None
    with _naming_faults(location):
        parts = load_dataset(name, subset or None, revision=revision)
    splits = splits_named(map(str, parts))
    for part, rows in parts.items():
        if splits.get(part) or len(parts) == 1:
            yield from table_of(f"{location}, split '{part}'", enumerate(rows, 1), f"split '{part}'", splits[part])
        else:
            left_out.append(f"{location}, split '{part}'")


def _parse(location: str) -> tuple[str, str | None, str]:
    parts = location.removeprefix(HUB_PREFIX).removeprefix("datasets/").strip("/").split("/", 2)
    if len(parts) < 2 or not all(parts):
        raise UserError(f"'{location}' is not a data set's name. Write hf://owner/name or hf://owner/name/subset.")
    name, _, revision = "/".join(parts[:2]).partition("@")
    return name, revision or None, "".join(parts[2:])


@contextmanager
def _naming_faults(location: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the network, the Hub and each file format raise their own kinds
        raise UserError(
            f"Cannot load {location}: {error}\nCheck the name and the network. A subset is chosen with "
            "hf://owner/name/subset, and a gated data set needs HF_TOKEN."
        ) from error
