"""What to generate, with which teacher, and how."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from summexp.corpus.settings import local_path
from summexp.errors import UserError
from summexp.limits import require_choice, require_range

ALL_TYPES = "all"
# The `generate` settings that only inventing documents needs.
FOR_GENERATING = ("rows", "document_attempts", "terms_per_request", "categories", "terms_file", "prompts_file")
DEFAULT_ROWS = 11_000
DEFAULT_SUMMARY_RATIO = 0.19
MAX_ROWS = 1_000_000
MAX_CONCURRENCY = 512
TERM_SLOT = "term"
SLOT = re.compile(r"\{(\w+)\}")
GEMINI_URL = "https://generativelanguage.googleapis.com"
OPENAI_HOST = "api.openai.com"
TIERS = ("standard", "flex", "batch")
# The tokens that a reply is taken to spend on thinking at each level. They are guesses, used for estimates alone.
_THINKING_LEVELS = {"minimal": 0, "low": 200, "medium": 800, "high": 2000, "xhigh": 4000}
_FLEX_TIMEOUT = 900.0  # a request may wait in a queue for minutes


def _check_texts(where: str, items: Iterable[object]) -> None:
    for item in items:
        if not isinstance(item, str):
            raise UserError(f"{where} has {item}, which YAML did not read as text. Put that entry in quotes.")


@dataclass
class CategorySettings:
    """Prompts come from `patterns` filled with `terms` or with what `terms_request` brings, or ready from `prompts`."""

    share: float = 1.0
    terms_request: str = ""  # a plural noun phrase, such as "surgical operations"
    term_count: int = 150
    terms: list[str] = field(default_factory=list)
    patterns: list[str] = field(default_factory=list)
    prompts: list[str] = field(default_factory=list)

    def check(self, where: str, slots: dict[str, list[str]]) -> None:
        require_range(f"{where}.share", self.share, 0.001, MAX_ROWS)
        require_range(f"{where}.term_count", self.term_count, 1, MAX_ROWS)
        _check_texts(where, [*self.terms, *self.patterns, *self.prompts])
        if self.prompts:
            if self.patterns or self.terms or self.terms_request:
                raise UserError(f"{where} has finished prompts as well as patterns or terms. Keep one or the other.")
            return
        if not self.patterns or not (self.terms or self.terms_request):
            raise UserError(
                f"{where} makes no prompts. Give it `patterns` with `terms_request` or `terms`, or `prompts`."
            )
        for pattern in self.patterns:
            names = SLOT.findall(pattern)
            if TERM_SLOT not in names:
                raise UserError(f"{where}.patterns has a pattern without {{term}}: {pattern!r}. Add it.")
            for name in names:
                if name != TERM_SLOT and not "".join(slots.get(name, [])).strip():
                    raise UserError(f"{where}.patterns uses {{{name}}}, which has no values. List them under `slots`.")


@dataclass
class DocTypeSettings:
    """One file of conf/doc_type."""

    name: str = ALL_TYPES
    share: float = 500.0  # relative to the other types; the built-in shares are the 2023 study's row counts
    min_words: int = 180
    max_words: int = 340
    temperature: float = 0.8
    slots: dict[str, list[str]] = field(default_factory=dict)
    categories: dict[str, CategorySettings] = field(default_factory=dict)

    def check(self) -> None:
        if self.name == ALL_TYPES and not self.categories:
            return
        if self.name == ALL_TYPES or not self.name.strip():
            raise UserError("A document type has no name of its own. Add `name: ...` to its file.")
        if not self.categories:
            raise UserError(f"Document type {self.name} has no categories. Add `categories` to its file.")
        require_range(f"{self.name}: share", self.share, 0, MAX_ROWS)
        require_range(f"{self.name}: min_words", self.min_words, 20, 20_000)
        require_range(f"{self.name}: max_words", self.max_words, self.min_words, 20_000)
        require_range(f"{self.name}: temperature", self.temperature, 0, 2)
        _check_texts(f"{self.name}: slots", [value for values in self.slots.values() for value in values])
        for name, category in self.categories.items():
            category.check(f"{self.name}: categories.{name}", self.slots)


@dataclass
class TeacherSettings:
    """The model that writes the data. Its key comes from the environment and is never a setting."""

    name: str = "gemini"
    model: str = ""
    base_url: str | None = None
    rpm: float | None = None  # None or 0: no limit
    concurrency: int | None = None  # None: enough to reach rpm
    timeout: float | None = None  # None: `reply_timeout` chooses
    retries: int = 7
    max_output_tokens: int = 8192  # stops a runaway reply; lengths are asked for in words
    thinking: str | None = None
    use_temperature: bool = True
    tier: str = "standard"
    input_price: float | None = None  # dollars for a million tokens in the standard tier; None: from genai-prices
    output_price: float | None = None

    @property
    def url(self) -> str:
        return (self.base_url or GEMINI_URL).rstrip("/")

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def is_local(self) -> bool:
        return self.host in ("localhost", "::1") or self.host.startswith("127.")

    @property
    def has_half_price_tiers(self) -> bool:
        return self.name == "gemini" or self.host == OPENAI_HOST

    @property
    def destination(self) -> str:
        return f"{self.model} at {self.url}" + ("" if self.tier == "standard" else f", in the {self.tier} tier")

    @property
    def identity(self) -> list[object]:
        """What decides a reply, apart from the request. Stored journals depend on this form."""
        return [self.name, self.url, self.model, self.max_output_tokens, self.thinking]

    @property
    def standard_timeout(self) -> float:
        # A local server queues what it has no slot for.
        return self.timeout or (120.0 if self.name == "gemini" else 600.0)

    @property
    def reply_timeout(self) -> float:
        return _FLEX_TIMEOUT if self.tier == "flex" and not self.timeout else self.standard_timeout

    @property
    def assumed_thinking_tokens(self) -> int:
        level = self.thinking or ("medium" if self.name == "gemini" else "")  # Gemini's own default
        return min(_THINKING_LEVELS.get(level.lower(), 0), self.max_output_tokens)

    @property
    def parallel_requests(self) -> int:
        if self.concurrency:
            return self.concurrency
        if not self.rpm:
            return 16
        # Enough to hold the rate while replies take half a minute.
        return min(max(math.ceil(self.rpm / 2), 4), MAX_CONCURRENCY)

    def check(self) -> None:
        if self.name not in ("gemini", "openai_compatible"):
            raise UserError(f"There is no teacher {self.name!r}. Use teacher=gemini or teacher=openai_compatible.")
        if not self.model.strip():
            raise UserError("The teacher has no model. Set teacher.model to the name that its server knows.")
        self._check_url()
        if self.name == "gemini" and self.thinking and self.thinking.lower() not in _THINKING_LEVELS:
            raise UserError(f"teacher.thinking is {self.thinking!r}. Set it to {', '.join(_THINKING_LEVELS)} or null.")
        require_choice("teacher.tier", self.tier, TIERS)
        require_range("teacher.input_price", self.input_price, 0)
        require_range("teacher.output_price", self.output_price, 0)
        if (self.input_price is None) != (self.output_price is None):
            raise UserError("Set both teacher.input_price and teacher.output_price, or neither.")
        if self.rpm:
            require_range("teacher.rpm", self.rpm, 1, 100_000_000)
        require_range("teacher.concurrency", self.concurrency, 1, MAX_CONCURRENCY)
        require_range("teacher.timeout", self.timeout, 0.05, 86_400)
        require_range("teacher.retries", self.retries, 0, 100)
        require_range("teacher.max_output_tokens", self.max_output_tokens, 64, 1_000_000)

    def _check_url(self) -> None:
        # No message here repeats the address, since a wrong one may hold a secret.
        if self.name != "gemini" and not self.base_url:
            raise UserError("The teacher has no address. Set teacher.base_url, such as http://localhost:11434/v1.")
        try:
            parts = urlsplit(self.url)
            is_address = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
        except ValueError:
            is_address = False
        if not is_address:
            raise UserError("teacher.base_url is not an address. Write it like http://localhost:11434/v1.")
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise UserError(
                "teacher.base_url holds credentials or a query, and settings are saved with every run. "
                "Give the bare address, and put the key in GEMINI_API_KEY or TEACHER_API_KEY."
            )
        if self.name == "gemini" and self.host == OPENAI_HOST:
            raise UserError("teacher=gemini would send the Gemini key to OpenAI. Use teacher=openai_compatible.")


@dataclass
class GenerateSettings:
    rows: int = DEFAULT_ROWS
    dir: str = "data/generated"
    dry_run: bool = False
    token_budget: int | None = None  # for one run of the command; replies from the journal are free
    budget_usd: float | None = None  # for all runs in the folder together
    keep_summaries: bool = True  # in task=label, those that rows already have
    instruction: str | None = None  # how to summarize, in the user's own words
    language: str | None = None
    summary_words: int | None = None  # None: by summary_ratio
    summary_ratio: float = DEFAULT_SUMMARY_RATIO
    summary_tolerance: float = 2.0  # a summary may be this many times longer or shorter than its aim
    summary_temperature: float = 0.2
    min_faithfulness: float = 0.0  # 0 judges nothing
    judge: str = "${eval.judge}"
    summary_attempts: int = 3  # for one document
    document_attempts: int = 4  # for one prompt, and for one row on average over its type
    terms_per_request: int = 25
    categories: list[str] = field(default_factory=list)  # empty: all of them
    terms_file: str | None = None
    prompts_file: str | None = None

    def check(self) -> None:
        require_range("generate.rows", self.rows, 1, MAX_ROWS)
        require_range("generate.summary_ratio", self.summary_ratio, 0.01, 0.9)
        require_range("generate.summary_tolerance", self.summary_tolerance, 1.1, 100)
        require_range("generate.summary_temperature", self.summary_temperature, 0, 2)
        require_range("generate.summary_attempts", self.summary_attempts, 1, 20)
        require_range("generate.document_attempts", self.document_attempts, 1, 100)
        require_range("generate.terms_per_request", self.terms_per_request, 5, 200)
        require_range("generate.token_budget", self.token_budget, 1)
        require_range("generate.budget_usd", self.budget_usd, 0)
        require_range("generate.min_faithfulness", self.min_faithfulness, 0, 1)
        require_range("generate.summary_words", self.summary_words, 1, 5000)
        if self.summary_words and self.summary_ratio != DEFAULT_SUMMARY_RATIO:
            raise UserError("Set generate.summary_words or generate.summary_ratio, not both.")
        folder = local_path(self.dir)
        if not self.dir.strip() or folder.is_file():
            raise UserError(f"generate.dir ({self.dir!r}) is not a folder. Name the folder that receives dataset.csv.")
        if self.prompts_file and (self.terms_file or self.categories):
            raise UserError("generate.prompts_file takes no generate.terms_file or generate.categories. Drop one.")
        for setting, path in (("terms_file", self.terms_file), ("prompts_file", self.prompts_file)):
            if path and not local_path(path).is_file():
                raise UserError(
                    f"There is no file {path}. Set generate.{setting} to a text file with one entry a line."
                )
