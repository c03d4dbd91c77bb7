"""`task=generate`: have a teacher write a dataset."""

import shlex
import time
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig

from summexp.config import CONF_DIR, Config, flatten
from summexp.corpus.settings import local_path
from summexp.corpus.splitting import split_rows
from summexp.errors import UserError
from summexp.synthesis.estimate import ASSUMED_LATENCY, estimate, sample_prompts
from summexp.synthesis.folder import DATASET_FILE, REJECTIONS_FILE, open_folder, save
from summexp.synthesis.journal import Journal
from summexp.synthesis.pipeline import Result, generate
from summexp.synthesis.plan import Plan, make_plan

_SAMPLED_TYPES_IN_FULL = 3


def run(config: Config) -> None:
    sources = HydraConfig.get().runtime.config_sources
    folders = [Path(source.path) for source in sources if source.schema == "file"]
    plan = make_plan(config.doc_type, config.generate, [CONF_DIR, *folders])
    if config.generate.dry_run:
        _preview(plan, config)
        return
    folder = local_path(config.generate.dir)
    with open_folder(folder) as journal:
        _generate(plan, config, folder, journal)


def _generate(plan: Plan, config: Config, folder: Path, journal: Journal) -> None:
    # These take seconds to import, which a dry run should not wait for.
    from summexp.corpus.statistics import describe
    from summexp.report.dataset_card import PAGE_FILE, STATS_FILE, write_card
    from summexp.tracking.jobs import tracked_job

    settings = {"seed": config.seed, "doc_type": {"name": config.doc_type.name}, "generate": asdict(config.generate)}
    params = flatten({"teacher": config.teacher, **settings})
    with tracked_job(config.tracking, f"generate {config.doc_type.name} by {config.teacher.model}", params) as tracked:
        started = time.monotonic()
        result = generate(plan, config.generate, config.teacher, journal, config.seed)
        tracked.log_metrics(_metrics(result, time.monotonic() - started))
        folder = save(result, folder, journal, [STATS_FILE, PAGE_FILE])
        if result.rows:
            provenance = {
                "teacher": asdict(config.teacher),
                "settings": settings,
                "rows": {"wanted": result.wanted, "made": len(result.rows)},
                "rejections": result.rejection_counts(),
            }
            page = write_card(describe(result.rows), folder, provenance)
            tracked.log_artifact(page)
            tracked.log_artifact(folder / STATS_FILE)
            tracked.set_tags({"dataset": (folder / DATASET_FILE).resolve()})
            print(f"Dataset:  {folder / DATASET_FILE} ({len(result.rows):,} rows)\nCard:     {page}")
        _print_costs(result, folder)
        if result.shortfall:
            has_replies = result.usage.replies or result.usage.reused
            saved = " The replies so far are saved: running again goes on from them." if has_replies else ""
            raise UserError(f"Stopped with {len(result.rows):,} of {result.wanted:,} rows. {result.shortfall}{saved}")
    _print_next_step(result, folder)


def _print_next_step(result: Result, folder: Path) -> None:
    splits = split_rows(result.rows)
    command = ["summexp", "task=train", f"data.path={folder / DATASET_FILE}"]
    if not splits.test:
        print("So few rows leave none for testing. Raise generate.rows; the rows so far are reused.")
        command += ["eval.split=validation"] if splits.validation else []
    print(f"Next:     {shlex.join(command)}")


def _metrics(result: Result, seconds: float) -> dict[str, Any]:
    counts = {"rows": len(result.rows), "seconds": seconds, "rejected": len(result.rejections), **asdict(result.usage)}
    counts |= {f"rejected_{reason}": count for reason, count in result.rejection_counts().items()}
    return {f"generate/{name}": value for name, value in counts.items()}


def _print_costs(result: Result, folder: Path) -> None:
    usage = result.usage
    if usage.replies or usage.reused:
        print(
            f"Spent:    {usage.requests:,} requests, {usage.input_tokens:,} tokens in, {usage.output_tokens:,} out; "
            f"{usage.reused:,} replies came from the journal"
        )
    if counts := result.rejection_counts():
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in counts.items())
        print(f"Rejected: {reasons} (see {folder / REJECTIONS_FILE})")


def _preview(plan: Plan, config: Config) -> None:
    counts = Counter(plan.order)
    for name, rows in counts.most_common():
        print(f"{name}: {rows:,} rows")
        samples = sample_prompts(plan.doc_types[name], config.seed)
        for sample in samples if len(counts) <= _SAMPLED_TYPES_IN_FULL else samples[:2]:
            print(f"  {sample}")
    expected, teacher = estimate(plan, config.generate), config.teacher
    minutes = expected.seconds(teacher) / 60
    pace = f"teacher.rpm={teacher.rpm:g}" if teacher.rpm else "no rate limit"
    print(
        f"\nRows:     {len(plan.order):,}, by {teacher.model}\n"
        f"Requests: {expected.requests:,} ({expected.term_requests:,} for terms)\n"
        f"Tokens:   about {expected.input_tokens:,} in and {expected.output_tokens:,} out\n"
        f"Time:     about {minutes:,.1f} minutes with {pace}, if a reply takes {ASSUMED_LATENCY} s\n"
        "Rejected replies and a model's thinking add to this; replies in the journal take from it. Nothing was sent."
    )
