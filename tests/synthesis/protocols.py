"""What the stand-in reads and writes, in Gemini's form and in OpenAI's."""

import time
from typing import NamedTuple

ERRORS = {
    "429": (429, "Too many requests"),
    "spending_limit": (429, "Resource has been exhausted"),  # names no delay
    "daily_quota": (429, "You exceeded your current quota"),
    "too_large": (429, "Request too large on tokens per min"),
    "500": (500, "Internal error"),
    "503": (503, "The model is overloaded"),
    "400": (400, "The request is too long"),
    "flagged": (403, "The model requires moderation, and the input was flagged"),
    "no_credit": (402, "Insufficient credits"),
    "unknown_model": (404, "There is no such model"),
}
# Each is worded as one real server words it.
REFUSALS = {
    "no seed": (422, "[{'type': 'extra_forbidden', 'loc': ['body', 'seed'], 'msg': 'Extra inputs are not permitted'}]"),
    "no max_tokens": (400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
    "no max_completion_tokens": (400, 'Unknown name "max_completion_tokens": Cannot find field.'),
    "no temperature": (400, "Unsupported value: 'temperature' does not support 0.2 with this model."),
    "no system": (400, "System role not supported"),
    "no systemInstruction": (400, "Developer instruction is not enabled for this model"),
}


class Call(NamedTuple):
    time: float
    kind: str  # terms, document or summary
    instruction: str
    prompt: str
    body: dict
    headers: dict
    tier: str

    @property
    def is_gemini(self):
        return "contents" in self.body

    @property
    def options(self):
        return self.body.get("generationConfig", self.body)

    @property
    def parameters(self):
        return {*self.body, *self.options, *(message["role"] for message in self.body.get("messages", ()))}


def read_call(body, headers, in_batch):
    if "contents" in body:
        turns = [turn["parts"][0]["text"] for turn in (body.get("systemInstruction"), body["contents"][0]) if turn]
    else:
        turns = [message["content"] for message in body["messages"]]
    instruction, prompt = turns if len(turns) == 2 else ("", *turns[0].split("\n\n", 1))[-2:]
    kind = "summary" if prompt.startswith("Summarize following") else "terms" if "JSON" in instruction else "document"
    tier = "batch" if in_batch else body.get("service_tier", body.get("serviceTier", "standard"))
    return Call(time.monotonic(), kind, instruction, prompt, body, {k.lower(): v for k, v in headers.items()}, tier)


def error_body(status, message, fault, is_gemini, retry_delay):
    """The body and the headers."""
    error, headers = {"message": message, "code": status}, {}
    if fault in ("429", "daily_quota") and is_gemini:
        quota = f"GenerateRequestsPer{'Day' if fault == 'daily_quota' else 'Minute'}PerProjectPerModel"
        error["details"] = [
            {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": quota}]},
            {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{retry_delay}s"},
        ]
    elif fault in ("429", "daily_quota"):
        error["code"] = "insufficient_quota" if fault == "daily_quota" else "rate_limit_exceeded"
        headers["Retry-After"] = str(retry_delay)
    return {"error": error}, headers


def gemini_body(text, fault, tokens_in, tokens_out, thinking, tier):
    usage = {"promptTokenCount": tokens_in, "candidatesTokenCount": tokens_out, "thoughtsTokenCount": thinking}
    usage = {"usageMetadata": usage | {"serviceTier": "flex" if tier == "flex" else "standard"}}
    if fault == "blocked":
        return {"promptFeedback": {"blockReason": "SAFETY"}} | usage
    finish = "MAX_TOKENS" if fault in ("max_tokens", "thinking") else "STOP"
    return {"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}, "finishReason": finish}]} | usage


def openai_body(text, fault, tokens_in, tokens_out, thinking, tier):
    finishes = {"blocked": "content_filter", "max_tokens": "length", "thinking": "length", "finish_error": "error"}
    message = {"role": "assistant", "content": text}
    return {
        "id": "standin",
        "object": "chat.completion",
        "created": 0,
        "model": "standin",
        "service_tier": "flex" if tier == "flex" else "default",
        "choices": [{"index": 0, "message": message, "finish_reason": finishes.get(fault, "stop")}],
        "usage": {
            "prompt_tokens": tokens_in,
            "completion_tokens": tokens_out + thinking,
            "total_tokens": tokens_in + tokens_out + thinking,
            "completion_tokens_details": {"reasoning_tokens": thinking},
        },
    }
