"""Fetches a model's files from the Hugging Face Hub, and asks only for what its cache cannot answer."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from summexp.errors import UserError

log = logging.getLogger(__name__)

_SETTING = "model.checkpoint"  # which a message tells the user to check


def snapshot(hub_id: str, revision: str | None, setting: str = _SETTING) -> Path:
    """The cache's folder for the revision, with its config.json. Without a revision, the cached one or the latest."""
    with _plain_errors(hub_id, setting):
        from huggingface_hub import hf_hub_download, try_to_load_from_cache, utils

        utils.validate_repo_id(hub_id)
        cached = try_to_load_from_cache(hub_id, "config.json", revision=revision)
        return Path(
            cached if isinstance(cached, str) else hf_hub_download(hub_id, "config.json", revision=revision)
        ).parent


def complete(hub_id: str, folder: Path, patterns: list[str], setting: str = _SETTING) -> None:
    """Fetches the revision's files that match. Another tool may have cached only some, so the Hub's list decides."""
    with _plain_errors(hub_id, setting):
        from huggingface_hub import errors, snapshot_download, utils

        listed = _listed_files(hub_id, folder)
        if listed and all(
            (folder / name).exists() for name in utils.filter_repo_objects(listed, allow_patterns=patterns)
        ):
            return
        if not any(folder.glob("*.safetensors")):
            log.info("Downloading %s", hub_id)
        snapshot_download(hub_id, revision=folder.name, allow_patterns=patterns)
        # Offline and without the list, a cache that has the tokenizer's settings is taken as whole.
        if not _listed_files(hub_id, folder) and not (folder / "tokenizer_config.json").exists():
            raise errors.LocalEntryNotFoundError("tokenizer_config.json")


def _listed_files(hub_id: str, folder: Path) -> list[str]:
    from huggingface_hub import errors, get_cached_repo_tree

    try:
        return [file.path for file in get_cached_repo_tree(hub_id, revision=folder.name)]
    except errors.CachedRepoTreeNotFoundError:
        return []


@contextmanager
def _plain_errors(hub_id: str, setting: str) -> Iterator[None]:
    from huggingface_hub import errors

    try:
        yield
    except (errors.HFValidationError, errors.RepositoryNotFoundError, errors.RemoteEntryNotFoundError) as error:
        raise UserError(
            f"{hub_id!r} is neither a folder nor a model on the Hugging Face Hub that you can read. "
            f"Check {setting}, and set HF_TOKEN for a private model."
        ) from error
    except (errors.LocalEntryNotFoundError, errors.HfHubHTTPError, ConnectionError) as error:
        raise UserError(
            f"{hub_id!r} is not a folder, is not whole in the cache, and could not be fetched from the Hugging Face "
            f"Hub ({type(error).__name__}). Check {setting} and the connection."
        ) from error
