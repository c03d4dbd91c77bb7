"""What a plan would ask for and cost, worked out without a teacher."""

import itertools
import math
from collections import Counter
from dataclasses import dataclass

from summexp.synthesis.plan import Plan, category_limits, category_turns
from summexp.synthesis.prompts import Patterns
from summexp.synthesis.requests import document_request, summary_request, terms_request
from summexp.synthesis.settings import DocTypeSettings, GenerateSettings, TeacherSettings
from summexp.synthesis.teacher import CHARS_PER_TOKEN, Request

ASSUMED_LATENCY = 5  # seconds for one reply
_TYPICAL_WORD = "words "
_WORDS_PER_TERM = 4


@dataclass
class Estimate:
    """With no rejection, no retry, no thinking and an empty journal."""

    term_requests: int = 0
    row_requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0

    @property
    def requests(self) -> int:
        return self.term_requests + self.row_requests

    def seconds(self, teacher: TeacherSettings) -> float:
        per_second = min((teacher.rpm or math.inf) / 60, teacher.parallel_requests / ASSUMED_LATENCY)
        return max(self.requests / per_second, 3 * ASSUMED_LATENCY)  # terms, document and summary come in turn

    def add_tokens(self, times: int, request: Request, reply_words: float) -> None:
        self.input_tokens += times * len(request.instruction + request.prompt) // CHARS_PER_TOKEN
        self.output_tokens += int(times * reply_words * len(_TYPICAL_WORD)) // CHARS_PER_TOKEN


def estimate(plan: Plan, settings: GenerateSettings) -> Estimate:
    total = Estimate(row_requests=2 * len(plan.order))
    per_request = settings.terms_per_request
    for name, rows in Counter(plan.order).items():
        doc_type = plan.doc_types[name]
        length = (doc_type.min_words + doc_type.max_words) // 2
        total.add_tokens(rows, document_request(sample_prompts(doc_type, 0)[0], doc_type, 0), length)
        total.add_tokens(rows, summary_request(_TYPICAL_WORD * length, settings, 0), length * settings.summary_ratio)
        limits = category_limits(doc_type)
        for category, prompts in Counter(itertools.islice(category_turns(doc_type, limits), rows)).items():
            if math.isinf(limits[category]):
                wanted = doc_type.categories[category]
                # A set of terms is used in every way before the next set is asked for.
                ways = Patterns(doc_type, category).count
                full_sets, rest = divmod(prompts, wanted.term_count * ways)
                terms = full_sets * wanted.term_count + min(rest, wanted.term_count)
                for known in range(0, terms, per_request):
                    listed = [_TYPICAL_WORD * _WORDS_PER_TERM] * known
                    request = terms_request(wanted.terms_request, per_request, listed, 0, structured=True)
                    total.add_tokens(1, request, per_request * _WORDS_PER_TERM)
                    total.term_requests += 1
    return total


def sample_prompts(doc_type: DocTypeSettings, seed: int) -> list[str]:
    """One for each category. A term that the teacher will supply is shown by its description."""
    samples = []
    for name, category in doc_type.categories.items():
        term = category.terms[0] if category.terms else f"<one of: {category.terms_request}>"
        filled = Patterns(doc_type, name).fill(term, (seed, doc_type.name, name))
        samples.append(category.prompts[0] if category.prompts else next(filled).text)
    return samples
