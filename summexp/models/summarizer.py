"""A GPT-2 or T5 model with its tokenizer and template: load, train, measure, summarize, save."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from summexp.corpus.rows import Row
from summexp.errors import UserError
from summexp.models import backend, loss
from summexp.models.checkpoints import TOKENIZER_FILES, read_config, write_json
from summexp.models.decoding import decode as decode_prompts
from summexp.models.device import resolve_precision
from summexp.models.manifest import TEMPLATES, Manifest, read_manifest, write_manifest
from summexp.models.network import Network
from summexp.models.prompts import MIN_DOCUMENT_TOKENS, Prompter
from summexp.models.results import Generation, Likelihood, TrainReport
from summexp.models.settings import DecodeSettings, TrainSettings
from summexp.models.training import Log, Training
from summexp.models.weights import save_weights


class Summarizer:
    def __init__(self, folder: Path, precision: str, max_tokens: int | None, dropout: float | None) -> None:
        self._config, stored = read_config(folder), read_manifest(folder)
        self._tokenizer_files = {
            name: (folder / name).read_bytes() for name in TOKENIZER_FILES if (folder / name).exists()
        }
        self._dropout = dropout
        self.device: str = backend.DEVICE
        self.precision = resolve_precision(precision)
        self.network = Network(folder, self._config, self.precision)
        architecture, family = self.network.architecture, self._config["model_type"]
        context = max_tokens or (stored.max_tokens if stored else architecture.context)
        if architecture.continues_prompt and context > architecture.context:
            raise UserError(
                f"model.max_tokens is {context}, but this checkpoint has {architecture.context} positions. "
                "Lower it, or leave it unset."
            )
        template = stored.template if stored else TEMPLATES[family]
        self.prompter = Prompter(folder, template, context, architecture.end_id, architecture.continues_prompt)
        if stored:
            cap = min(stored.output_cap, self.prompter.largest_cap)
            self.manifest = replace(stored, max_tokens=context, output_cap=cap)
        else:
            self.manifest = Manifest(family, template, context, self.output_cap([]))

    @classmethod
    def load(
        cls, folder: Path, precision: str = "auto", max_tokens: int | None = None, dropout: float | None = None
    ) -> "Summarizer":
        """`folder` is a Hugging Face checkpoint, or what `save` wrote."""
        TrainSettings(precision=precision, dropout=dropout).check()
        return cls(Path(folder), precision, max_tokens, dropout)

    def output_cap(self, rows: Sequence[Row]) -> int:
        """The cap on new tokens that training on these rows would set."""
        return self.prompter.output_cap(rows)

    def fit(
        self,
        train_rows: Sequence[Row],
        validation_rows: Sequence[Row],
        settings: TrainSettings,
        doc_weight: float,
        seed: int,
        state_dir: Path,
        log: Log,
    ) -> TrainReport:
        """Goes on from the state in `state_dir` if the same training left one, and removes it at the end."""
        started = time.perf_counter()
        examples, validation = self.prompter.examples(train_rows), self.prompter.examples(validation_rows)
        if not examples:
            raise UserError(
                f"None of the {len(train_rows)} training rows has a summary that leaves room for its document in "
                f"{self.manifest.max_tokens} tokens. Raise model.max_tokens, or check data.columns.summary."
            )
        if settings.epochs > 1 and not validation:
            raise UserError("Choosing the best epoch needs validation rows that fit. Add some, or set train.epochs=1.")
        if settings.dropout is None:
            settings = replace(settings, dropout=self._dropout)
        training = Training(self.network, examples, validation, settings, doc_weight, seed)
        progress = training.run(state_dir, log, started)
        self.manifest = replace(self.manifest, output_cap=self.output_cap(train_rows))
        cuts = [example.tokens_cut for example in examples]
        return TrainReport(
            tokens=settings.epochs * sum(map(len, examples)),
            seconds=progress.seconds,
            best_epoch=progress.best_epoch,
            shortened=sum(map(bool, cuts)),
            tokens_cut=sum(cuts),
            skipped=len(train_rows) - len(examples),
        )

    def measure(self, rows: Sequence[Row], doc_weight: float) -> Likelihood:
        return Likelihood(*loss.measure(self.network, self.prompter.examples(rows), doc_weight))

    def generate(self, documents: Sequence[str], decode: DecodeSettings) -> Generation:
        """For evaluation: one pass for each document, which is shortened if it does not fit."""
        started = time.perf_counter()
        cap, room = self.limits(decode)
        whole = self.prompter.prompts(documents)
        prompts = [self.prompter.shorten(prompt, room) for prompt in whole]
        cuts = [len(before) - len(after) for before, after in zip(whole, prompts, strict=True)]
        summaries = decode_prompts(self.network, prompts, decode, cap)
        texts = [self.prompter.decode(self._without_end(ids)) for ids in summaries]
        hit_cap = sum(len(self._without_end(ids)) == cap for ids in summaries)
        return Generation(texts, time.perf_counter() - started, hit_cap, sum(map(bool, cuts)), sum(cuts))

    def summarize(self, texts: Iterable[str], decode: DecodeSettings | None = None) -> list[str]:
        """Covers each text whole: one that does not fit is summarized in parts, and then their summaries are."""
        if isinstance(texts, str):
            raise TypeError("summarize takes a list of texts. For one text, call summarize([text])[0].")
        texts = list(texts)
        for index, text in enumerate(texts):
            if not isinstance(text, str):
                raise TypeError(f"summarize takes a list of strings, but item {index} is a {type(text).__name__}.")
        decode = decode or self.manifest.decode
        cap, room = self.limits(decode)
        filled = [index for index, text in enumerate(texts) if text.strip()]
        prompts = self.prompter.prompts([texts[index] for index in filled])
        while long := [i for i, prompt in enumerate(prompts) if len(self.prompter.document_of(prompt)) > room]:
            for i, prompt in zip(long, self._condense([prompts[i] for i in long], decode), strict=True):
                prompts[i] = prompt
        summaries = [""] * len(texts)
        for index, ids in zip(filled, decode_prompts(self.network, prompts, decode, cap), strict=True):
            summaries[index] = self.prompter.decode(self._without_end(ids))
        return summaries

    def save(self, folder: Path, decode: DecodeSettings | None = None) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        save_weights(self.network.weights, folder / "model.safetensors")
        for name, content in self._tokenizer_files.items():
            (folder / name).write_bytes(content)
        # The checkpoint's settings for Transformers' pipelines would override the stored decoding settings.
        stale = ("task_specific_params", "torch_dtype", "_name_or_path")
        config = {key: value for key, value in self._config.items() if key not in stale}
        write_json(
            folder / "config.json", config | {"dtype": "float32", "eos_token_id": self.network.architecture.end_id}
        )
        write_manifest(folder, replace(self.manifest, decode=decode or self.manifest.decode))

    def limits(self, decode: DecodeSettings) -> tuple[int, int]:
        """The most tokens of a summary, and of a document beside it."""
        decode.check()
        cap = self.manifest.cap(decode)
        if self.prompter.room(cap) < MIN_DOCUMENT_TOKENS:
            raise UserError(
                f"A summary of {cap} tokens leaves no room for the document in {self.manifest.max_tokens} tokens. "
                "Lower decode.max_new_tokens and decode.min_new_tokens, or raise model.max_tokens."
            )
        return cap, self.prompter.room(cap)

    def _condense(self, prompts: list[np.ndarray], decode: DecodeSettings) -> list[np.ndarray]:
        """Replaces each document with the summaries of its parts.

        These stay token ids and take at most a quarter of the room each, so every round shortens the document.
        """
        cap, room = self.limits(decode)
        cap = min(cap, room // 4)
        documents = [self.prompter.parts(self.prompter.document_of(prompt), room) for prompt in prompts]
        wrapped = [self.prompter.wrap(part) for parts in documents for part in parts]
        summaries = iter(decode_prompts(self.network, wrapped, decode, cap))
        joined = [[token for _ in parts for token in self._without_end(next(summaries))] for parts in documents]
        return [self.prompter.wrap(np.array(ids, "int32")) for ids in joined]

    def _without_end(self, ids: list[int]) -> list[int]:
        return ids[:-1] if ids[-1:] == [self.network.architecture.end_id] else ids
