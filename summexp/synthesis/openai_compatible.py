"""Any server that speaks OpenAI's chat completions, through the openai package."""

import json
import os
from collections.abc import Iterator, Mapping, Set
from contextlib import contextmanager, nullcontext
from typing import Any, Final

import aiohttp
import openai

from summexp.synthesis import failures
from summexp.synthesis.failures import TeacherError
from summexp.synthesis.settings import OPENAI_HOST, TeacherSettings
from summexp.synthesis.teacher import TERMS_SCHEMA, BatchOutcome, Finish, Key, Reply, Request

_ENDPOINT: Final = "/v1/chat/completions"
_FINISHES = {"content_filter": Finish.BLOCKED} | dict.fromkeys(("stop", "eos", "eos_token", "end_turn"), Finish.WHOLE)
_TERMS_FORMAT = {"type": "json_schema", "json_schema": {"name": "terms", "strict": True, "schema": TERMS_SCHEMA}}
# The statuses that errors with these codes stand for, whatever status they came with.
_STATUSES = {"model_not_found": 404, "content_filter": 403, "invalid_api_key": 401, "rate_limit_exceeded": 429}
# Headers that describe this machine to the server, and take a tenth of a request's processor time.
_NO_DIAGNOSTICS: dict[str, Any] = {
    f"X-Stainless-{name}": openai.omit
    for name in ("Lang", "Package-Version", "OS", "Arch", "Runtime", "Runtime-Version", "Async", "Retry-Count")
}


class OpenAICompatibleTeacher:
    def __init__(self, settings: TeacherSettings, key: Key) -> None:
        self._settings = settings
        self._key_variable = key.variable
        self._is_openai = settings.host == OPENAI_HOST
        with nullcontext() if self._is_openai else _without_openai_variables():
            self._client = openai.AsyncOpenAI(
                api_key=key.value or "none",
                base_url=settings.url,
                max_retries=0,
                timeout=None,
                default_headers=_NO_DIAGNOSTICS,
                http_client=openai.DefaultAioHttpClient(follow_redirects=False),
            )

    async def send(self, request: Request, omitted: Set[str]) -> Reply:
        body = self._body(request, omitted)
        if self._settings.tier == "flex":
            body["service_tier"] = "flex"
        with self._explained():
            # `chat.completions.create` spends more time converting types than the request takes.
            url = f"{self._settings.url}/chat/completions"
            return self._reply(json.loads(await self._client.post(url, content=_json(body), cast_to=bytes)))

    async def submit_batch(self, label: str, requests: Mapping[str, Request], omitted: Set[str]) -> str:
        lines = b"".join(
            _json({"custom_id": name, "method": "POST", "url": _ENDPOINT, "body": self._body(request, omitted)}) + b"\n"
            for name, request in requests.items()
        )
        with self._explained():
            file = await self._client.files.create(file=(f"{label}.jsonl", lines), purpose="batch")
            batch = await self._client.batches.create(
                input_file_id=file.id, endpoint=_ENDPOINT, completion_window="24h", metadata={"label": label}
            )
            return batch.id

    async def find_batch(self, label: str) -> str | None:
        with self._explained():
            async for batch in self._client.batches.list(limit=100):
                if (batch.metadata or {}).get("label") == label:
                    return batch.id
        return None

    async def fetch_batch(self, batch_id: str) -> BatchOutcome | None:
        with self._explained():
            batch = await self._client.batches.retrieve(batch_id)
            if batch.status not in ("completed", "expired", "failed", "cancelled"):
                return None
            results: dict[str, Reply | TeacherError] = {}
            for file_id in filter(None, (batch.output_file_id, batch.error_file_id)):
                lines = (await self._client.files.content(file_id)).content.splitlines()
                results |= {line["custom_id"]: self._result(line) for line in map(json.loads, filter(None, lines))}
        if batch.status in ("completed", "expired"):
            return BatchOutcome(results)
        cause = next(iter(batch.errors.data or ()), None) if batch.errors else None
        if cause and cause.code == "token_limit_exceeded":
            return BatchOutcome(results, failures.RateLimitError(str(cause.message)))
        said = f" ({cause.message})" if cause else ""
        return BatchOutcome(results, failures.FatalError(f"The batch {batch_id} ended as {batch.status}{said}."))

    async def close(self) -> None:
        await self._client.close()

    def _body(self, request: Request, omitted: Set[str]) -> dict[str, Any]:
        messages = [{"role": "system", "content": request.instruction}, {"role": "user", "content": request.prompt}]
        if failures.SYSTEM_TURN in omitted:
            messages = [{"role": "user", "content": request.single_turn}]
        # OpenAI's newer models refuse the older name, and some other servers ignore the newer one.
        cap = "max_completion_tokens" if self._is_openai or "max_tokens" in omitted else "max_tokens"
        body = {
            "model": self._settings.model,
            "messages": messages,
            cap: self._settings.max_output_tokens,
            "seed": request.seed,
            "temperature": request.temperature,
            "reasoning_effort": self._settings.thinking or None,
            "response_format": _TERMS_FORMAT if request.structured else None,
        }
        return {name: value for name, value in body.items() if value is not None and name not in omitted}

    def _reply(self, body: dict[str, Any]) -> Reply:
        # OpenRouter has already answered 200 when the model behind it fails.
        if error := body.get("error") or body["choices"][0].get("error"):
            code = str(error.get("code")) if isinstance(error, dict) else ""
            raise self._error(int(code) if code.isdecimal() and 400 <= int(code) < 600 else 502, error)
        choice = body["choices"][0]
        if choice.get("finish_reason") == "error":
            raise failures.TransientError("the model failed in the middle of its reply")
        refusal = choice["message"].get("refusal")
        content = refusal or choice["message"].get("content") or ""
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part["type"] == "text")
        usage = body.get("usage") or {}
        prompt, completion, total = (
            int(usage.get(f"{part}_tokens") or 0) for part in ("prompt", "completion", "total")
        )
        # Some servers count thinking in the total alone.
        unlisted = max(total - prompt - completion, 0)
        return Reply(
            str(content),
            Finish.BLOCKED if refusal else _FINISHES.get(choice.get("finish_reason"), Finish.CUT_OFF),
            input_tokens=prompt,
            output_tokens=completion + unlisted,
            thinking_tokens=int((usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or unlisted),
            full_price=body.get("service_tier") not in (None, "flex"),
        )

    def _result(self, line: dict[str, Any]) -> Reply | TeacherError:
        try:
            with self._explained():
                if not (response := line.get("response")):
                    return self._error(500, line["error"])
                if response["status_code"] >= 400:
                    return self._error(response["status_code"], response["body"].get("error"))
                return self._reply(response["body"])
        except TeacherError as error:
            return error

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except openai.APIStatusError as error:
            delay = failures.retry_after_header(error.response.headers)
            raise self._error(error.status_code, error.body, delay) from None
        except openai.APIConnectionError as error:
            raise _connection_error(error) from None
        except (aiohttp.ClientError, *failures.MALFORMED) as error:
            raise failures.TransientError(f"a broken reply ({type(error).__name__})") from None

    def _error(self, status: int, body: object, delay: float | None = None) -> TeacherError:
        fields = body if isinstance(body, dict) else {}
        message, code = str(fields.get("message", body)), str(fields.get("code"))
        # OpenRouter's own message is only "Provider returned error".
        if isinstance(metadata := fields.get("metadata"), dict) and "raw" in metadata:
            message += f": {metadata['raw']}"
        if "insufficient_quota" in (code, fields.get("type")) or (status == 429 and "per day" in message):
            return failures.quota_error(message)
        return failures.error_for(_STATUSES.get(code, status), message, delay, self._key_variable)


def _json(value: object) -> bytes:
    return json.dumps(value).encode()


@contextmanager
def _without_openai_variables() -> Iterator[None]:
    """A new client takes an account's ids and extra headers from the environment, and has no switch against it."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("OPENAI_")}
    try:
        yield
    finally:
        os.environ.update(hidden)


def _connection_error(error: BaseException) -> failures.TransientError:
    while error.__cause__ and not isinstance(error, aiohttp.ClientConnectorError):
        error = error.__cause__
    if isinstance(error, aiohttp.ClientConnectorError):
        return failures.UnreachableError(str(error))
    return failures.TransientError(f"a broken connection ({type(error).__name__})")
