"""What a run would ask for and cost, worked out without a teacher."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from summexp.synthesis.lengths import length_for_generated
from summexp.synthesis.plan import GenerationPlan, category_limits, category_turns
from summexp.synthesis.prices import Prices, dollars, find_prices
from summexp.synthesis.prompts import Patterns
from summexp.synthesis.requests import WORDS_PER_TERM, document_request, summary_request, terms_request
from summexp.synthesis.settings import DocTypeSettings, GenerateSettings, TeacherSettings
from summexp.synthesis.teacher import TOKENS_PER_WORD, Request

_ASSUMED_LATENCY = 5  # seconds for one reply
_TYPICAL_WORD = "words "


@dataclass
class CostEstimate:
    """With no rejection and no retry. The tokens leave out thinking, which the cost adds."""

    requests: int = 0
    term_requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0

    def add(self, request: Request, times: int = 1, words: int | None = None) -> None:
        self.requests += times
        self.term_requests += times * (request.kind == "terms")
        self.input_tokens += times * request.input_tokens
        self.output_tokens += round(times * (words or request.words) * TOKENS_PER_WORD)

    def scaled(self, requests: int) -> "CostEstimate":
        """For that many requests of the same mix."""
        parts = (self.term_requests, self.input_tokens, self.output_tokens)
        return CostEstimate(requests, *(part * requests // self.requests for part in parts))

    def cost(self, teacher: TeacherSettings, prices: Prices) -> float:
        return prices.cost(self.input_tokens, self.output_tokens + self.requests * teacher.assumed_thinking_tokens)

    def describe_cost(self, teacher: TeacherSettings) -> str:
        if not (prices := find_prices(teacher, teacher.tier)):
            if teacher.is_local:
                return "none known, as the teacher's address is on this machine"
            return "not known; set teacher.input_price and teacher.output_price (dollars for a million tokens)"
        text = f"about {dollars(self.cost(teacher, prices))}"
        if thinking := teacher.assumed_thinking_tokens:
            share = dollars(prices.cost(0, self.requests * thinking))
            text += f", of which {share} is thinking if that takes {thinking:,} tokens a reply"
        text += f" (${prices.input:g} in and ${prices.output:g} out for a million tokens, by {prices.source})"
        if teacher.tier == "standard" and teacher.has_half_price_tiers:
            text += ". teacher.tier=flex or teacher.tier=batch halves it"
        return text

    def describe(self, teacher: TeacherSettings) -> str:
        terms = f" ({self.term_requests:,} for terms)" if self.term_requests else ""
        return (
            f"Teacher:  {teacher.destination}\n"
            f"Requests: {self.requests:,}{terms}\n"
            f"Tokens:   about {self.input_tokens:,} in and {self.output_tokens:,} out, before thinking\n"
            f"Cost:     {self.describe_cost(teacher)}\n"
            f"Time:     {self._describe_time(teacher)}"
        )

    def _describe_time(self, teacher: TeacherSettings) -> str:
        if teacher.tier == "batch":
            return "up to a day for each round of batches, and usually much less"
        per_second = min((teacher.rpm or math.inf) / 60, teacher.parallel_requests / _ASSUMED_LATENCY)
        pace = f"teacher.rpm={teacher.rpm:g}" if teacher.rpm else "no rate limit"
        queue = "; in the flex tier it can take minutes" if teacher.tier == "flex" else ""
        minutes = max(self.requests / per_second, _ASSUMED_LATENCY) / 60
        return f"about {minutes:,.1f} minutes with {pace}, if a reply takes {_ASSUMED_LATENCY} s{queue}"


def estimate_requests(requests: Iterable[Request]) -> CostEstimate:
    total = CostEstimate()
    for request in requests:
        total.add(request)
    return total


def estimate(plan: GenerationPlan, settings: GenerateSettings) -> CostEstimate:
    """For a generation with an empty journal."""
    total = CostEstimate()
    per_request = settings.terms_per_request
    for name, rows in Counter(plan.order).items():
        doc_type = plan.doc_types[name]
        length = (doc_type.min_words + doc_type.max_words) // 2
        document = _TYPICAL_WORD * length
        total.add(document_request(sample_prompts(doc_type, 0)[0], doc_type, 0), rows, length)
        total.add(summary_request(document, length_for_generated(document, settings).words, settings, 0), rows)
        limits = category_limits(doc_type)
        for category, prompts in Counter(itertools.islice(category_turns(doc_type, limits), rows)).items():
            if math.isinf(limits[category]):
                wanted = doc_type.categories[category]
                # A set of terms is used in every way before the next set is asked for.
                ways = Patterns(doc_type, category).count
                full_sets, rest = divmod(prompts, wanted.term_count * ways)
                terms = full_sets * wanted.term_count + min(rest, wanted.term_count)
                for known in range(0, terms, per_request):
                    listed = [_TYPICAL_WORD * WORDS_PER_TERM] * known
                    total.add(terms_request(wanted.terms_request, per_request, listed, 0, structured=True))
    return total


def sample_prompts(doc_type: DocTypeSettings, seed: int) -> list[str]:
    """One for each category. A term that the teacher will supply is shown by its description."""
    samples = []
    for name, category in doc_type.categories.items():
        term = category.terms[0] if category.terms else f"<one of: {category.terms_request}>"
        filled = Patterns(doc_type, name).fill(term, (seed, doc_type.name, name))
        samples.append(category.prompts[0] if category.prompts else next(filled).text)
    return samples
