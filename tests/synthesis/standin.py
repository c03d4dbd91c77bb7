"""A loopback server that answers like Gemini and like an OpenAI-compatible server, with faults on request.

Tests run it in a thread (`StandIn`). The benchmark runs it as `python -m tests.synthesis.standin`.
"""

import argparse
import asyncio
import contextlib
import json
import random
import re
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from aiohttp import web

FAULTS = ("429", "503", "timeout", "not_json", "blocked", "max_tokens")

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmprstvz" for vowel in "aeiou"]
_WORDS = [first + second + ending for first in _SYLLABLES for second in _SYLLABLES for ending in ("", "n")]
_ERRORS = {
    "429": (429, "Too many requests"),
    "daily_quota": (429, "You exceeded your current quota"),
    "503": (503, "The model is overloaded"),
    "400": (400, "The request is too long"),
    "unknown_model": (404, "There is no such model"),
}


class Call(NamedTuple):
    time: float
    kind: str  # terms, document or summary
    instruction: str
    prompt: str
    body: dict
    headers: dict


def prose(rng, length):
    words = rng.choices(_WORDS, k=length)
    return " ".join(" ".join(words[start : start + 15]).capitalize() + "." for start in range(0, length, 15))


def usual_text(call):
    """The same for the same request, and as long as was asked."""
    rng = random.Random(f"{call.prompt[:300]}{call.body.get('generationConfig', call.body).get('seed')}")
    if call.kind == "terms":
        return json.dumps({"terms": [" ".join(rng.choices(_WORDS, k=2)) for _ in range(int(call.prompt.split()[1]))]})
    length = re.search(r"about (\d+) words", call.instruction)
    return prose(rng, int(length[1]) if length else 50)


@dataclass
class StandIn:
    latency: float | Callable[[Call], float] = 0.0
    fault: Callable[[Call], str | None] = lambda call: None
    text: Callable[[Call], str] = usual_text
    key: str | None = None  # if set, any other is refused
    retry_delay: float = 0.02
    keep_calls: bool = True
    calls: list[Call] = field(default_factory=list)
    times: list[float] = field(default_factory=list)
    in_flight: int = 0
    most_in_flight: int = 0
    port: int = 0  # any free one
    address: str = ""

    def url(self, teacher):
        return self.address if teacher == "gemini" else f"{self.address}/v1"

    def count(self, kind):
        return sum(call.kind == kind for call in self.calls)

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._runner = self._loop.run_until_complete(self._start())
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self):
        app = web.Application()
        app.router.add_post("/v1/models/{model}:generateContent", self._answer)
        app.router.add_post("/v1/chat/completions", self._answer)
        app.router.add_get("/times", self._hand_over_times)
        runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", self.port, backlog=4096).start()
        self.address = f"http://127.0.0.1:{runner.addresses[0][1]}"
        return runner

    async def _hand_over_times(self, request):
        times, self.times = self.times, []
        return web.json_response(times)

    async def _answer(self, request):
        is_gemini = "model" in request.match_info
        body = await request.json()
        if body.get("messages") == []:  # how Curator looks for rate limits in the headers
            return self._error(400, "No messages", "400", is_gemini)
        call = _read_call(body, request.headers, is_gemini)
        self.times.append(call.time)
        if self.keep_calls:
            self.calls.append(call)
        key = request.headers.get("x-goog-api-key") or request.headers.get("authorization", "").removeprefix("Bearer ")
        if self.key and key != self.key:
            return self._error(400 if is_gemini else 401, f"API key not valid: {key}", "wrong_key", is_gemini)
        fault = self.fault(call)
        if fault in _ERRORS:
            status, message = _ERRORS[fault]
            # Careless servers repeat the key in their errors.
            return self._error(status, f"{message} (key {key})", fault, is_gemini)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            latency = self.latency(call) if callable(self.latency) else self.latency
            if latency or fault == "timeout":
                await asyncio.sleep(3600 if fault == "timeout" else latency)
        finally:
            self.in_flight -= 1
        if fault == "dropped":
            request.transport.abort()
        if fault == "redirect":
            raise web.HTTPTemporaryRedirect("/elsewhere" + request.path)
        if fault == "not_json":
            return web.Response(text="<html>Gateway</html>", content_type="text/html")
        text = self.text(call)
        text = {"blocked": "", "max_tokens": text[: len(text) // 2]}.get(fault, text)
        tokens = len(call.instruction + call.prompt) // 4, len(text) // 4
        return web.json_response((_gemini_body if is_gemini else _openai_body)(text, fault, *tokens))

    def _error(self, status, message, fault, is_gemini):
        error, headers = {"message": message, "code": status}, {}
        if status == 429 and is_gemini:
            quota = f"GenerateRequestsPer{'Day' if fault == 'daily_quota' else 'Minute'}PerProjectPerModel"
            error["details"] = [
                {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": quota}]},
                {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{self.retry_delay}s"},
            ]
        elif status == 429:
            error["code"] = "insufficient_quota" if fault == "daily_quota" else "rate_limit_exceeded"
            headers["Retry-After"] = str(self.retry_delay)
        return web.json_response({"error": error}, status=status, headers=headers)


def _read_call(body, headers, is_gemini):
    if is_gemini:
        instruction, prompt = (turn["parts"][0]["text"] for turn in (body["systemInstruction"], body["contents"][0]))
    else:
        *earlier, prompt = (message["content"] for message in body["messages"])
        instruction = "".join(earlier)
    kind = "summary" if prompt.startswith("Summarize following") else "terms" if "JSON" in instruction else "document"
    return Call(time.monotonic(), kind, instruction, prompt, body, {k.lower(): v for k, v in headers.items()})


def _gemini_body(text, fault, tokens_in, tokens_out):
    usage = {"usageMetadata": {"promptTokenCount": tokens_in, "candidatesTokenCount": tokens_out}}
    if fault == "blocked":
        return {"promptFeedback": {"blockReason": "SAFETY"}} | usage
    finish = "MAX_TOKENS" if fault == "max_tokens" else "STOP"
    return {"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}, "finishReason": finish}]} | usage


def _openai_body(text, fault, tokens_in, tokens_out):
    finish = {"blocked": "content_filter", "max_tokens": "length"}.get(fault, "stop")
    return {
        "id": "standin",
        "object": "chat.completion",
        "created": 0,
        "model": "standin",
        "choices": [{"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": finish}],
        "usage": {"prompt_tokens": tokens_in, "completion_tokens": tokens_out, "total_tokens": tokens_in + tokens_out},
    }


def random_faults(share, faults=FAULTS, seed=0):
    rng = random.Random(seed)
    return lambda call: rng.choice(faults) if rng.random() < share else None


def most_in_window(times, seconds):
    """The largest number of the sorted `times` that any window of that length holds."""
    most = start = 0
    for end, moment in enumerate(times):
        while moment - times[start] >= seconds:
            start += 1
        most = max(most, end - start + 1)
    return most


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--latency", type=float, default=0.0)
    parser.add_argument("--faults", type=float, default=0.0, help="the share of faulty replies")
    options = parser.parse_args()
    with StandIn(options.latency, random_faults(options.faults), keep_calls=False) as server:
        print(server.address, flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            threading.Event().wait()


if __name__ == "__main__":
    main()
