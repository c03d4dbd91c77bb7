"""`task=generate`: have a teacher write a dataset."""

import time
from collections import Counter
from dataclasses import asdict
from pathlib import Path

from hydra.core.hydra_config import HydraConfig

from summexp.config import CONF_DIR, Config
from summexp.corpus.settings import local_path
from summexp.corpus.writing import DATASET_COLUMNS
from summexp.synthesis.estimate import estimate, sample_prompts
from summexp.synthesis.folder import DATASET_FILE, open_folder, save
from summexp.synthesis.journal import Journal
from summexp.synthesis.pipeline import generate
from summexp.synthesis.plan import GenerationPlan, make_plan
from summexp.tasks import datasets
from summexp.terminal import show

_SAMPLED_TYPES_IN_FULL = 3


def run(config: Config) -> Path | None:
    sources = HydraConfig.get().runtime.config_sources
    folders = [Path(source.path) for source in sources if source.schema == "file"]
    plan = make_plan(config.doc_type, config.generate, [CONF_DIR, *folders])
    if config.generate.dry_run:
        _preview(plan, config)
        return None
    folder = local_path(config.generate.dir)
    with open_folder(folder) as journal:
        _generate(plan, config, folder, journal)
    return folder / DATASET_FILE


def _generate(plan: GenerationPlan, config: Config, folder: Path, journal: Journal) -> None:
    from summexp.report.dataset_card import PAGE_FILE, STATS_FILE

    settings = {"seed": config.seed, "doc_type": {"name": config.doc_type.name}, "generate": asdict(config.generate)}
    with datasets.tracked_dataset(config, f"generate {config.doc_type.name}", settings) as tracked:
        started = time.monotonic()
        result = generate(plan, config.generate, config.teacher, journal, config.seed)
        rows = result.rows
        datasets.log_result(tracked, result, len(rows), time.monotonic() - started)
        records = [[getattr(row, name) for name in DATASET_COLUMNS] for row in rows]
        folder = save(result, DATASET_COLUMNS, records, folder, journal, [STATS_FILE, PAGE_FILE])
        if rows:
            counts = {"wanted": result.wanted, "made": len(rows)}
            provenance = {"teacher": asdict(config.teacher), "settings": settings, "rows": counts}
            datasets.publish(tracked, rows, folder, result, provenance)
        datasets.print_spending(result, folder)
        if result.shortfall:
            raise datasets.shortfall_error(result, len(rows), "rows")
    datasets.print_next_step(rows, folder, "Raise generate.rows")


def _preview(plan: GenerationPlan, config: Config) -> None:
    counts = Counter(plan.order)
    for name, rows in counts.most_common():
        show(f"{name}: {rows:,} rows")
        samples = sample_prompts(plan.doc_types[name], config.seed)
        for sample in samples if len(counts) <= _SAMPLED_TYPES_IN_FULL else samples[:2]:
            show(f"  {sample}")
    show(f"\nRows:     {len(plan.order):,}\n{estimate(plan, config.generate).describe(config.teacher)}")
    show("Rejected replies add to this; replies in the journal take from it. Nothing was sent.")
