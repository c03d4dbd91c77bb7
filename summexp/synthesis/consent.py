"""Says where the requests will go and what they will cost, and asks before a large paid run."""

import logging

from summexp.errors import UserError
from summexp.synthesis.estimate import CostEstimate
from summexp.synthesis.prices import find_prices
from summexp.synthesis.settings import GenerateSettings, TeacherSettings
from summexp.terminal import ask, can_ask

log = logging.getLogger(__name__)

_LARGE_USD = 2.0
_LARGE_TOKENS = 1_000_000  # at a price that is not known


def announce(what: str, expected: CostEstimate, teacher: TeacherSettings, generate: GenerateSettings) -> None:
    """Raises a UserError if the user declines. A budget already answers the question."""
    log.info("Sending %s to %s.\nCost: %s", what, teacher.destination, expected.describe_cost(teacher))
    if prices := find_prices(teacher, teacher.tier):
        is_large = expected.cost(teacher, prices) > _LARGE_USD
    else:
        is_large = not teacher.is_local and expected.input_tokens + expected.output_tokens > _LARGE_TOKENS
    has_budget = generate.budget_usd is not None or generate.token_budget is not None
    if is_large and not has_budget and can_ask() and not ask("Go on?"):
        raise UserError("Nothing was sent. generate.budget_usd sets a limit, and then nothing is asked.")
