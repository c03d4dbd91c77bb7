"""The documents that a model and its ancestors were trained on, in a form that can be published with the model."""

import os
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from summexp.corpus.copies import CopyIndex
from summexp.corpus.fingerprints import fingerprint
from summexp.corpus.sketches import SKETCH, VERSION, sketch
from summexp.errors import UserError

FILE_NAME = "trained_on.npz"
_FIELDS = SKETCH.names or ()


@dataclass(frozen=True, eq=False)
class TrainedOn:
    """`TrainedOn()` is empty. Order and repeats are not kept."""

    sketches: np.ndarray = field(default_factory=lambda: sketch([]), repr=False)
    exact: frozenset[str] = field(default=frozenset(), repr=False)

    @classmethod
    def of(cls, documents: Iterable[str]) -> "TrainedOn":
        return cls(_distinct(sketch(documents)))

    @classmethod
    def from_exact(cls, hex_prints: Iterable[str]) -> "TrainedOn":
        """From the `fingerprint`s that version 1 runs stored, which survive only changes of case and spacing."""
        return cls(exact=frozenset(filter(None, map(str.strip, hex_prints))))

    @classmethod
    def read(cls, folder: str | os.PathLike[str]) -> "TrainedOn":
        """What `write` left in the folder, or nothing."""
        path = Path(folder, FILE_NAME)
        if not path.exists():
            return cls()
        try:
            with np.load(path) as stored:
                if stored["version"] != VERSION:
                    raise UserError(f"{path} was written by a later summexp. Upgrade summexp to use this model.")
                sketches = np.zeros(len(stored["key"]), SKETCH)
                for name in _FIELDS:
                    sketches[name] = stored[name]
                return cls(sketches, frozenset(stored["exact"].astype(str).tolist()))
        except (OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile, zlib.error) as error:
            raise UserError(
                f"{path} is damaged ({error}), so the model's training documents cannot be kept out of its test. "
                "Copy or export the model again."
            ) from error

    def write(self, folder: str | os.PathLike[str]) -> Path:
        path = Path(folder, FILE_NAME)
        arrays = {name: self.sketches[name] for name in _FIELDS}
        exact = np.array(sorted(self.exact), "S32")
        np.savez_compressed(path, allow_pickle=False, version=VERSION, exact=exact, **arrays)
        return path

    def seen(self, documents: Sequence[str]) -> list[bool]:
        """Whether each document was trained on, as it is or before small edits."""
        if not self:
            return [False] * len(documents)
        copies = CopyIndex(self.sketches).copies(sketch(documents))
        return [
            bool(found or (self.exact and fingerprint(document).hex() in self.exact))
            for document, found in zip(documents, copies, strict=True)
        ]

    def without(self, documents: Iterable[str]) -> "TrainedOn":
        """Forgets these very documents."""
        return TrainedOn(self.sketches[~np.isin(self.sketches["key"], sketch(documents)["key"])], self.exact)

    def __or__(self, other: "TrainedOn") -> "TrainedOn":
        return TrainedOn(_distinct(np.concatenate([self.sketches, other.sketches])), self.exact | other.exact)

    def __len__(self) -> int:
        return len(self.sketches) + len(self.exact)


def _distinct(sketches: np.ndarray) -> np.ndarray:
    return sketches[np.unique(sketches["key"], return_index=True)[1]]
