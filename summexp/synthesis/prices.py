"""What a teacher's tokens cost."""

from dataclasses import dataclass
from typing import Any

from summexp.synthesis.settings import TeacherSettings

_SAMPLE = 1000  # tokens; a much longer request would get the price of a long context
_TIER_CONTEXTS = {"flex": {"service_tier": "flex"}, "batch": {"processing": "batch"}}
# These document half the price in both tiers, which genai-prices does not list for every model.
_HALF_PRICE_PROVIDERS = ("google", "openai", "azure")
# Nobody else can run these models, so an unknown address that serves one is a gateway to its maker.
_HOSTED_ONLY = ("gpt-4", "gpt-5", "gpt-6", "gemini-", "claude-")


@dataclass(frozen=True)
class Prices:
    """Dollars for a million tokens. Thinking is paid for as output."""

    input: float
    output: float
    source: str

    def cost(self, input_tokens: float, output_tokens: float) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1e6

    def halved(self) -> "Prices":
        return Prices(self.input / 2, self.output / 2, self.source)


def find_prices(teacher: TeacherSettings, tier: str) -> Prices | None:
    """The user's own prices, else today's in the table that is installed with genai-prices, which is read offline."""
    if teacher.input_price is not None and teacher.output_price is not None:
        own = Prices(teacher.input_price, teacher.output_price, "your prices")
        return own if tier == "standard" else own.halved()
    model = teacher.model.removeprefix("models/")
    places: list[dict[str, Any]] = [
        {"provider_id": "google"} if teacher.name == "gemini" else {"provider_api_url": teacher.url}
    ]
    if model.startswith(_HOSTED_ONLY):
        places.append({})
    for place in places:
        try:
            provider, standard = _listed(model, place)
        except LookupError:
            continue
        if tier == "standard":
            return standard
        _, in_tier = _listed(model, place | {"price_context": _TIER_CONTEXTS[tier]})
        return standard.halved() if in_tier == standard and provider in _HALF_PRICE_PROVIDERS else in_tier
    return None


def dollars(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def _listed(model: str, options: dict[str, Any]) -> tuple[str, Prices]:
    import genai_prices

    found = genai_prices.calc_price(genai_prices.Usage(input_tokens=_SAMPLE, output_tokens=_SAMPLE), model, **options)
    rates = (float(price * 10**6 / _SAMPLE) for price in (found.input_price, found.output_price))
    return found.provider.id, Prices(next(rates), next(rates), f"genai-prices {genai_prices.__version__}")
