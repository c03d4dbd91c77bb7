"""The `eval` settings."""

from dataclasses import dataclass, field
from typing import Any

from summexp.corpus.settings import as_list
from summexp.errors import UserError
from summexp.metrics.registry import METRICS

COSTLY = ("faithfulness", "semantic")
DEFAULT_JUDGE = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


@dataclass
class EvalSettings:
    split: str = "test"
    doc_type: Any = "${data.doc_type}"
    max_rows: int | None = None  # of each scored split
    metrics: Any = field(default_factory=list)  # the costly metrics to add: one name or a list
    judge: str = DEFAULT_JUDGE  # the entailment model behind faithfulness: a Hugging Face id or a folder
    encoder: str = DEFAULT_ENCODER  # the sentence-transformers model behind semantic

    def check(self) -> None:
        if self.split not in ("test", "validation"):
            raise UserError(f"eval.split is {self.split!r}. Set it to test or validation.")
        if self.max_rows is not None and self.max_rows < 1:
            raise UserError(f"eval.max_rows is {self.max_rows}. Set it to 1 or more, or to null for all rows.")
        for name in as_list(self.metrics):
            if name and name not in METRICS:
                raise UserError(f"There is no metric {name!r}. eval.metrics can add {' and '.join(COSTLY)}.")
