"""A loopback server that answers like Gemini and like an OpenAI-compatible server, with faults on request.

Tests and the benchmark run it in a thread (`StandIn`). `python -m tests.synthesis.standin` runs it alone.
"""

import argparse
import asyncio
import contextlib
import json
import random
import re
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from aiohttp import web

from tests.synthesis.batches import Batches
from tests.synthesis.protocols import ERRORS, REFUSALS, Call, error_body, gemini_body, openai_body, read_call

FAULTS = ("429", "503", "timeout", "not_json", "blocked", "max_tokens")

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmprstvz" for vowel in "aeiou"]
_WORDS = [first + second + ending for first in _SYLLABLES for second in _SYLLABLES for ending in ("", "n")]
_UNANSWERED = ("timeout", "dropped", "redirect", "not_json")


def prose(rng, length):
    words = rng.choices(_WORDS, k=length)
    return " ".join(" ".join(words[start : start + 15]).capitalize() + "." for start in range(0, length, 15))


def usual_text(call):
    """The same for the same request, and as long as was asked."""
    rng = random.Random(f"{call.prompt[:300]}{call.options.get('seed')}")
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
    refuses: tuple[str, ...] = ()  # parameters that REFUSALS names
    errors_in_200: bool = False
    thinking_tokens: int = 0
    batches: Batches = field(default_factory=Batches)
    paid: Counter = field(default_factory=Counter)  # how often each distinct request got a reply
    tokens: Counter = field(default_factory=Counter)  # in the replies, by tier and "in" or "out"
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

    @property
    def paid_twice(self):
        return self.paid.total() - len(self.paid)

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
        app = web.Application(client_max_size=20_000_000)
        app.router.add_post("/v1/models/{model}:generateContent", self._answer)
        app.router.add_post("/v1/chat/completions", self._answer)
        self.batches.add_routes(app.router, self._answer_in_batch)
        runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", self.port, backlog=4096).start()
        self.address = f"http://127.0.0.1:{runner.addresses[0][1]}"
        return runner

    async def _answer(self, request):
        body = await request.json()
        if body.get("messages") == []:  # how Curator looks for rate limits in the headers
            return web.json_response({"error": {"message": "No messages"}}, status=400)
        call = self._note(body, request.headers, in_batch=False)
        self.times.append(call.time)
        fault = self._fault(call)
        if error := self._error(call, fault):
            status, body, headers = error
            return web.json_response(body, status=200 if self.errors_in_200 else status, headers=headers)
        # A real service charges for a reply that nobody waits for any more.
        reply = None if fault in _UNANSWERED else self._reply(call, fault)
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
        if reply is None:
            return web.Response(text="<html>Gateway</html>", content_type="text/html")
        return web.json_response(reply)

    def _answer_in_batch(self, body, headers):
        call = self._note(body, headers, in_batch=True)
        fault = self._fault(call)
        error = self._error(call, "500" if fault in _UNANSWERED else fault)
        return error[:2] if error else (200, self._reply(call, fault))

    def _note(self, body, headers, in_batch):
        call = read_call(body, headers, in_batch)
        if self.keep_calls:
            self.calls.append(call)
        return call

    def _fault(self, call):
        if self.key and _key(call) != self.key:
            return "wrong_key"
        return next((f"no {name}" for name in self.refuses if name in call.parameters), None) or self.fault(call)

    def _error(self, call, fault):
        errors = ERRORS | REFUSALS | {"wrong_key": (400 if call.is_gemini else 401, "API key not valid")}
        if fault not in errors:
            return None
        status, message = errors[fault]
        # Careless servers repeat the key in their errors.
        return status, *error_body(status, f"{message} (key {_key(call)})", fault, call.is_gemini, self.retry_delay)

    def _reply(self, call, fault):
        text, thinking = self.text(call), self.thinking_tokens
        if fault == "thinking":
            text, thinking = "", call.options.get("maxOutputTokens") or call.options["max_tokens"]
        text = {"blocked": "", "max_tokens": text[: len(text) // 2]}.get(fault, text)
        tokens_in, tokens_out = len(call.instruction + call.prompt) // 4, len(text) // 4
        tier = "standard" if fault == "no_flex" else call.tier
        if fault != "finish_error" and call.prompt != "Say OK.":
            self.paid[hash((call.instruction, call.prompt, call.options.get("seed")))] += 1
        self.tokens.update({(tier, "in"): tokens_in, (tier, "out"): tokens_out + thinking})
        return (gemini_body if call.is_gemini else openai_body)(text, fault, tokens_in, tokens_out, thinking, tier)


def _key(call):
    return call.headers.get("x-goog-api-key") or call.headers.get("authorization", "").removeprefix("Bearer ")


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
