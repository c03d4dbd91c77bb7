"""What a run has spent, and what its budgets still allow."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from summexp.errors import UserError
from summexp.synthesis.failures import FatalError
from summexp.synthesis.prices import dollars, find_prices
from summexp.synthesis.settings import GenerateSettings, TeacherSettings
from summexp.synthesis.teacher import Finish, Reply, Request, count_tokens

_ENOUGH_REPLIES = 5  # to go by their lengths
_MARGIN = 1.25  # on the expected cost of requests that cannot be called back


@dataclass
class Usage:
    """What this run spent; `reused` counts the replies of earlier runs that the journal gave."""

    requests: int = 0
    replies: int = 0
    reused: int = 0
    rate_limited: int = 0
    input_tokens: int = 0
    output_tokens: int = 0  # thinking included
    thinking_tokens: int = 0
    cost_usd: float | None = None  # None if the price is not known
    total_cost_usd: float | None = None  # of all runs in the folder

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def spent(self) -> str:
        return f"{self.tokens:,} tokens" if self.cost_usd is None else dollars(self.cost_usd)

    def describe(self) -> str:
        cost = "" if self.cost_usd is None else f"{dollars(self.cost_usd)} for "
        thinking = f" ({self.thinking_tokens:,} of them thinking)" if self.thinking_tokens else ""
        return (
            f"{cost}{self.requests:,} requests, {self.input_tokens:,} tokens in, {self.output_tokens:,} out{thinking}; "
            f"{self.reused:,} replies came from the journal"
        )


class Meter:
    """Prices each reply, and holds a run to `generate.token_budget` and a folder to `generate.budget_usd`."""

    def __init__(self, teacher: TeacherSettings, generate: GenerateSettings) -> None:
        self.prices = find_prices(teacher, teacher.tier)
        self.standard_prices = find_prices(teacher, "standard")
        if generate.budget_usd is not None and not self.prices:
            raise UserError(
                f"generate.budget_usd needs a price, and none is known for {teacher.model} at {teacher.host}. Set "
                "teacher.input_price and teacher.output_price (dollars for a million tokens), or generate.token_budget."
            )
        self.usage = Usage(cost_usd=0.0, total_cost_usd=0.0) if self.prices else Usage()
        self._teacher, self._generate = teacher, generate
        self._unexpected_tokens = 0  # by which the replies were longer than asked, mostly through thinking
        self._largest = (0, 0)  # the most input and expected output tokens of any request
        self._heaviest = _MARGIN

    def start_from(self, earlier_usd: float) -> None:
        """Count what earlier runs in the folder have cost."""
        if self.prices:
            self.usage.total_cost_usd = earlier_usd

    def record(self, request: Request | None, reply: Reply, discounted: bool) -> Reply:
        """Count a reply, and return it with its tokens and cost."""
        tokens = (reply.input_tokens, reply.output_tokens)
        # Some servers report no usage, and the budgets must hold there too.
        if request and not any(tokens) and reply.finish is not Finish.BLOCKED:
            tokens = (request.input_tokens, count_tokens(reply.text))
        usage = self.usage
        usage.replies += 1
        usage.input_tokens += tokens[0]
        usage.output_tokens += tokens[1]
        usage.thinking_tokens += reply.thinking_tokens
        self._unexpected_tokens += max(tokens[1] - request.output_tokens, 0) if request else reply.thinking_tokens
        usd = None
        if prices := self.prices if discounted else self.standard_prices:
            usd = prices.cost(*tokens)
            usage.cost_usd = (usage.cost_usd or 0) + usd
            usage.total_cost_usd = (usage.total_cost_usd or 0) + usd
        return replace(reply, input_tokens=tokens[0], output_tokens=tokens[1], usd=usd)

    def expect(self, request: Request) -> None:
        """Note a request that waits to be sent, so that `requests_in_flight` allows for its size."""
        if self._has_budget:
            self._largest = (max(self._largest[0], request.input_tokens), max(self._largest[1], request.output_tokens))
            self._heaviest = max(self._heaviest, _weight(request))

    def requests_in_flight(self) -> float:
        """How many may be under way at once. Fewer fly as a budget runs out, so that together they stay within it."""
        if not self._has_budget:
            return math.inf
        is_known = self.usage.replies >= _ENOUGH_REPLIES
        output = self._largest[1] + self._extra_tokens if is_known else self._teacher.max_output_tokens
        tokens_left, usd_left = self._left
        usd = self.prices.cost(self._largest[0], output) if self.prices else 0
        return min(tokens_left / (self._largest[0] + output + 1), usd_left / usd if usd else math.inf) / self._heaviest

    def affordable(self, requests: Iterable[Request]) -> int:
        """How many of the requests, from the first, the budgets allow together. Raises if they allow none."""
        tokens_left, usd_left = self._left
        count = 0
        for request in requests:
            tokens = (request.input_tokens, request.output_tokens + self._extra_tokens)
            weight = _weight(request)
            usd_left -= weight * self.prices.cost(*tokens) if self.prices else 0
            if tokens_left <= 0 or usd_left < 0:
                break
            tokens_left -= weight * sum(tokens)
            count += 1
        if count:
            return count
        if tokens_left <= 0:
            raise FatalError(f"The budget of {self._generate.token_budget:,} tokens (generate.token_budget) is spent.")
        raise FatalError(
            f"The next request would not fit the budget of {dollars(self._generate.budget_usd or 0)}, of which the "
            f"runs in {self._generate.dir} have spent {dollars(self.usage.total_cost_usd or 0)}. "
            "Raise generate.budget_usd."
        )

    @property
    def _has_budget(self) -> bool:
        return self._generate.budget_usd is not None or self._generate.token_budget is not None

    @property
    def _left(self) -> tuple[float, float]:
        tokens, usd = self._generate.token_budget, self._generate.budget_usd
        return (
            math.inf if tokens is None else tokens - self.usage.tokens,
            math.inf if usd is None else usd - (self.usage.total_cost_usd or 0),
        )

    @property
    def _extra_tokens(self) -> float:
        replies = self.usage.replies
        return self._unexpected_tokens / replies if replies else self._teacher.assumed_thinking_tokens


def _weight(request: Request) -> float:
    """A document is of no use without its summary, which costs about as much again."""
    return _MARGIN * (2 if request.kind == "document" else 1)
