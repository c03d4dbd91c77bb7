"""Summarize a job's held-out rows and score the summaries."""

import logging
from dataclasses import replace
from typing import TYPE_CHECKING

from summexp.analysis.results import Line
from summexp.experiment.plan import Plan
from summexp.metrics.predictions import mean_scores, score_predictions
from summexp.models.lead import LeadSummarizer

if TYPE_CHECKING:
    from summexp.models.summarizer import Summarizer

log = logging.getLogger(__name__)


def score_model(plan: Plan, model: "Summarizer | None") -> tuple[dict[str, float], list[Line]]:
    """The metrics of every scored split, and the predictions for `eval.split`. No model means the lead baseline."""
    metrics: dict[str, float] = {}
    predictions = {}
    for split in plan.rows.scored:
        found, predictions[split] = _score_split(plan, model, split)
        metrics |= {f"{split}/{name}": value for name, value in found.items()}
    return metrics, predictions[plan.config.eval.split]


def _score_split(plan: Plan, model: "Summarizer | None", split: str) -> tuple[dict[str, float], list[Line]]:
    config, rows = plan.config, plan.rows.scored[split]
    documents = [row.document for row in rows]
    metrics: dict[str, float] = {"rows": len(rows)}
    if model is None:
        generation = LeadSummarizer.fit(plan.rows.train).generate(documents)
    else:
        decode = config.decode
        if decode.max_new_tokens is None and not (plan.trains or plan.stored) and plan.rows.train:
            # An untuned checkpoint gets the room that it would have had after training.
            decode = replace(decode, max_new_tokens=max(model.output_cap(plan.rows.train), decode.min_new_tokens))
        generation = model.generate(documents, decode)
        # A trained run's validation NLL is its learning curve.
        if not (plan.trains and split == "validation"):
            likelihood = model.measure(rows, config.loss.doc_weight)
            metrics |= {"loss": likelihood.loss, "summary_nll": likelihood.summary_nll}
    lines = score_predictions(rows, generation.texts, config.eval)
    metrics |= mean_scores(lines) | {
        "docs_per_s": len(rows) / max(generation.seconds, 1e-9),
        "capped_outputs": generation.hit_cap,
        "shortened_rows": generation.shortened,
        "tokens_cut": generation.tokens_cut,
    }
    notes = [f"ROUGE-L {metrics['rougeL']:.4f} on {len(rows):,} {split} rows"]
    if generation.hit_cap:
        notes.append(f"{generation.hit_cap:,} cut off at the output cap")
    if generation.shortened:
        notes.append(f"{generation.shortened:,} with a document shortened, by {generation.tokens_cut:,} tokens in all")
    log.info("%s.", "; ".join(notes))
    return metrics, lines
