"""Test results as plain sentences."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from summexp.analysis.arms import Arm
from summexp.analysis.significance import POWER, Estimate
from summexp.analysis.transfer import UNSEEN, Transfer

Gaps = Mapping[tuple[str, str, str], Estimate]  # by first label, second label and rows
_MOST_NAMES = 4


@dataclass(frozen=True)
class Verdict:
    topic: str
    text: str
    detected: bool  # whether any of its differences is real


def number(value: float, sign: str = "") -> str:
    """Three decimals, or more where those would show a value that is not zero as zero."""
    decimals = 3 if not value or abs(value) >= 0.001 else 1 - math.floor(math.log10(abs(value)))
    return f"{value:{sign}.{decimals}f}"


def interval_text(low: float, high: float, sign: str = "") -> str:
    """Scores lie between 0 and 1, and so does the size of a gap."""
    return f"{number(max(low, -1.0), sign)} to {number(min(high, 1.0), sign)}"


def _names(names: Sequence[str], joint: str = "and") -> str:
    if len(names) > _MOST_NAMES:
        names = [*names[: _MOST_NAMES - 1], f"{len(names) - _MOST_NAMES + 1} others"]
    return f" {joint} ".join([", ".join(names[:-1]), names[-1]]) if len(names) > 1 else names[0]


def _size(gap: Estimate) -> str:
    low, high = (gap.low, gap.high) if gap.value > 0 else (-gap.high, -gap.low)
    return f"{number(abs(gap.value))} ({100 * (1 - gap.alpha):g}% interval {interval_text(low, high)})"


def _sensitivity(gaps: Sequence[Estimate]) -> str:
    detectable = max(gap.detectable for gap in gaps)
    if math.isinf(detectable):
        return "there are too few rows to detect a gap of any size"
    if detectable >= 1:
        return "there are too few seeds or rows to detect a gap of any size reliably"
    if not detectable:
        return "the scores are the same on every row"
    return f"a true gap of {number(detectable)} would have been detected about {POWER:.0%} of the time"


def _duel(first: str, second: str, gap: Estimate) -> str:
    leader, other = (first, second) if gap.value >= 0 else (second, first)
    if gap.significant:
        return f"{leader} beats {other} by {_size(gap)}."
    lead = f"{leader} leads by {number(abs(gap.value))}, which could be chance; " if gap.value else ""
    return f"there is no detectable difference between {first} and {second}: {lead}{_sensitivity([gap])}."


def _sentence(clause: str) -> str:
    """Labels keep their case at the start of a sentence."""
    return clause[0].upper() + clause[1:] if clause.startswith("there is ") else clause


def seed_caveat(arms: Sequence[Arm]) -> str:
    once = [arm.label for arm in arms if arm.sample.seeds_unmeasured]
    if not once:
        return ""
    if all(arm.sample.seeds == 1 for arm in arms):
        return " With one seed, variation between seeds is unmeasured."
    return f" With one seed for {_names(once)}, variation between seeds is unmeasured there."


def rank_verdict(topic: str, arms: Sequence[Arm], gaps: Gaps, remark: str = "") -> Verdict:
    """Which of the arms, given best first, is better than which."""
    names = [arm.label for arm in arms]
    found = {pair: gaps[*pair, "all"] for pair in combinations(names, 2)}
    real = [pair for pair, gap in found.items() if gap.significant]
    best = names[0]
    beaten = [second for first, second in real if first == best]
    level = [name for name in names[1:] if name not in beaten]
    if len(names) == 2:
        text = _sentence(_duel(best, names[1], found[best, names[1]]))
    elif not real:
        widest = found[best, names[-1]].value
        lead = f"the widest gap, {number(widest)}, could be chance; " if widest else ""
        text = f"There is no detectable difference between {_names(names)}: {lead}{_sensitivity([*found.values()])}."
    elif not level:
        text = (
            f"{best} is best: it beats every other, and the runner-up, {names[1]}, by {_size(found[best, names[1]])}."
        )
    else:
        sensitivity = _sensitivity([found[best, name] for name in level])
        text = f"{best} scores highest, but with no detectable difference from {_names(level)}: {sensitivity}. "
        text += f"{best} beats {_names(beaten)}." if beaten else _duel(*real[0], found[real[0]])
    return Verdict(topic, text + remark + seed_caveat(arms), bool(real))


def baseline_verdict(baseline: Arm, arms: Sequence[Arm], gaps: Gaps) -> Verdict:
    found = {arm.label: gaps[arm.label, baseline.label, "all"] for arm in arms}
    text = _tally(found, baseline.label)
    return Verdict("Against the baseline", text + seed_caveat(arms), any(gap.significant for gap in found.values()))


def _tally(found: Mapping[str, Estimate], yardstick: str) -> str:
    """How each of several arms stands against one."""
    if len(found) == 1:
        [(name, gap)] = found.items()
        return _sentence(_duel(name, yardstick, gap))
    above = [name for name, gap in found.items() if gap.significant and gap.value > 0]
    below = [name for name, gap in found.items() if gap.significant and gap.value < 0]
    level = [name for name, gap in found.items() if not gap.significant]
    parts = []
    if above:
        parts.append(f"{_names(above)} {'beats' if len(above) == 1 else 'beat'} {yardstick}.")
    if below:
        parts.append(f"{yardstick} beats {_names(below)}.")
    if level:
        sensitivity = _sensitivity([found[name] for name in level])
        parts.append(f"There is no detectable difference between {yardstick} and {_names(level, 'or')}: {sensitivity}.")
    return " ".join(parts)


def transfer_verdicts(transfer: Transfer, gaps: Gaps, context: str, remark: str) -> list[Verdict]:
    mix = transfer.mix.label
    verdicts = []
    for rows, topic, opening in (
        ("all", "Mix against single types", "On all scored rows"),
        (UNSEEN, "Transfer to other types", "On only the types that a single-type arm did not train on"),
    ):
        found = {arm.label: gaps[key] for arm in transfer.singles if (key := (arm.label, mix, rows)) in gaps}
        if not found:
            text = "Not measured: every scored row is of a type that was trained on. Set eval.doc_type=all."
            verdicts.append(Verdict(topic + context, text, detected=False))
            continue
        together = gaps.get((mix, transfer.rival, rows))
        text = f"{opening}, {_duel(mix, transfer.rival, together)}" if together else f"{opening}:"
        if len(transfer.singles) > 1:
            text += f" Type by type: {_tally(found, mix)}"
        detected = any(gap and gap.significant for gap in (together, *found.values()))
        verdicts.append(
            Verdict(topic + context, text + remark + seed_caveat([transfer.mix, *transfer.singles]), detected)
        )
    return verdicts
