"""Gemini, through google-genai."""

import json
from collections.abc import Iterator, Mapping, Set
from contextlib import contextmanager
from typing import Any
from urllib.request import getproxies, proxy_bypass

import aiohttp
from google import genai
from google.genai import errors, types

from summexp.synthesis import failures
from summexp.synthesis.failures import TeacherError
from summexp.synthesis.settings import TeacherSettings
from summexp.synthesis.teacher import TERMS_SCHEMA, BatchOutcome, Finish, Key, Reply, Request

_FINISHES = {"STOP": Finish.WHOLE} | dict.fromkeys(("MAX_TOKENS", "CONTINUATION", None), Finish.CUT_OFF)
# A batch reports each request's error by its gRPC code.
_HTTP_STATUSES = {3: 400, 5: 404, 7: 403, 8: 429, 9: 400, 11: 400, 14: 503, 16: 401}
_ENDED_STATES = ("SUCCEEDED", "PARTIALLY_SUCCEEDED", "EXPIRED", "FAILED", "CANCELLED")
_ONE_CALL: dict[str, Any] = {
    # Either would let the SDK send further requests by itself, outside the pacing and the budget.
    "automatic_function_calling": {"disable": True},
    "automatic_continuation": False,
    # The SDK's parsed response drops an error that comes inside a 200.
    "should_return_http_response": True,
}


class GeminiTeacher:
    def __init__(self, settings: TeacherSettings, key: Key) -> None:
        self._settings = settings
        self._key_variable = key.variable
        # The SDK's own session looks up the proxy and .netrc in threads for every request.
        proxy = None if proxy_bypass(settings.host) else getproxies().get(settings.url.partition(":")[0].lower())
        self._session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), proxy=proxy)
        options = types.HttpOptions(
            aiohttp_client=self._session,
            base_url=settings.url,
            # Without this the SDK repeats a dropped request by itself, outside the pacing.
            retry_options=types.HttpRetryOptions(attempts=1),
            async_client_args={"allow_redirects": False},  # the key's header would follow them
        )
        self._client = genai.Client(vertexai=False, api_key=key.value, http_options=options)

    async def send(self, request: Request, omitted: Set[str]) -> Reply:
        arguments = self._arguments(request, omitted)
        arguments["config"] |= _ONE_CALL
        if self._settings.tier == "flex":
            arguments["config"]["service_tier"] = "flex"
        with self._explained():
            response = await self._client.aio.models.generate_content(model=self._settings.model, **arguments)
            body = json.loads((response.sdk_http_response and response.sdk_http_response.body) or "")
            if "error" in body:
                raise self._error(int(body["error"]["code"]), body["error"])
            return _reply(body)

    async def submit_batch(self, label: str, requests: Mapping[str, Request], omitted: Set[str]) -> str:
        inlined = [
            types.InlinedRequest(metadata={"key": name}, **self._arguments(request, omitted))
            for name, request in requests.items()
        ]
        with self._explained():
            batch = await self._client.aio.batches.create(
                model=self._settings.model,
                src=types.BatchJobSource(inlined_requests=inlined),
                config={"display_name": label},
            )
        if not batch.name:
            raise failures.TransientError("a reply without the batch's name")
        return batch.name

    async def find_batch(self, label: str) -> str | None:
        with self._explained():
            async for batch in await self._client.aio.batches.list(config={"page_size": 100}):
                if batch.display_name == label:
                    return batch.name
        return None

    async def fetch_batch(self, batch_id: str) -> BatchOutcome | None:
        with self._explained():
            batch = await self._client.aio.batches.get(name=batch_id)
        state = batch.state.value.removeprefix("JOB_STATE_") if batch.state else ""
        if state not in _ENDED_STATES:
            return None
        responses = batch.dest.inlined_responses if batch.dest else None
        results = {(item.metadata or {}).get("key", ""): self._result(item) for item in responses or ()}
        if state in ("FAILED", "CANCELLED"):
            return BatchOutcome(results, failures.FatalError(f"The batch {batch_id} ended as {state.lower()}."))
        return BatchOutcome(results)

    async def close(self) -> None:
        await self._client.aio.aclose()
        await self._session.close()

    def _arguments(self, request: Request, omitted: Set[str]) -> dict[str, Any]:
        config: dict[str, Any] = {"seed": request.seed, "temperature": request.temperature}
        config = {name: value for name, value in config.items() if name not in omitted}
        config["max_output_tokens"] = self._settings.max_output_tokens
        if self._settings.thinking:
            config["thinking_config"] = {"thinking_level": self._settings.thinking.upper()}
        if request.structured:
            config |= {"response_mime_type": "application/json", "response_json_schema": TERMS_SCHEMA}
        if failures.SYSTEM_TURN in omitted:
            return {"contents": request.single_turn, "config": config}
        return {"contents": request.prompt, "config": config | {"system_instruction": request.instruction}}

    def _result(self, item: types.InlinedResponse) -> Reply | TeacherError:
        if item.error:
            return self._error(_HTTP_STATUSES.get(item.error.code or 0, 500), {"message": item.error.message})
        try:
            with self._explained():
                return _reply(item.model_dump(mode="json", by_alias=True, exclude_none=True)["response"])
        except TeacherError as error:
            return error

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except errors.APIError as error:
            body = error.details.get("error") if isinstance(error.details, dict) else None
            body = body if isinstance(body, dict) else {"message": error.message or error.status}
            delay = failures.retry_after_header(getattr(error.response, "headers", {}))
            raise self._error(error.code, body, delay) from None
        except aiohttp.ClientConnectorError as error:
            raise failures.UnreachableError(str(error)) from None
        except (aiohttp.ClientError, *failures.MALFORMED) as error:
            raise failures.TransientError(f"a broken reply ({type(error).__name__})") from None

    def _error(self, status: int, body: dict[str, Any], delay: float | None = None) -> TeacherError:
        message = str(body.get("message") or body.get("status"))
        for detail in body.get("details", []):
            # A daily quota also carries a short delay, so it has to win.
            if any("PerDay" in violation.get("quotaId", "") for violation in detail.get("violations", [])):
                return failures.quota_error(message)
            if "retryDelay" in detail:
                delay = failures.retry_after_header({"retry-after": str(detail["retryDelay"]).removesuffix("s")})
        is_wrong_key = status == 400 and "API key" in message  # Gemini answers 400, not 401
        return failures.error_for(401 if is_wrong_key else status, message, delay, self._key_variable)


def _reply(body: dict[str, Any]) -> Reply:
    if body.get("promptFeedback", {}).get("blockReason"):
        text, finish = "", Finish.BLOCKED
    else:
        candidate = body["candidates"][0]
        parts = candidate.get("content", {}).get("parts", [])
        text = "".join(part.get("text", "") for part in parts if not part.get("thought"))
        finish = _FINISHES.get(candidate.get("finishReason"), Finish.BLOCKED)
    usage = body.get("usageMetadata", {})
    thinking = int(usage.get("thoughtsTokenCount", 0))
    return Reply(
        text,
        finish,
        input_tokens=int(usage.get("promptTokenCount", 0)),
        output_tokens=int(usage.get("candidatesTokenCount", 0)) + thinking,
        thinking_tokens=thinking,
        full_price=usage.get("serviceTier", "").lower() in ("standard", "priority"),
    )
