"""Any server that speaks OpenAI's chat completions, through the openai package."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import aiohttp
import openai

from summexp.synthesis import teacher
from summexp.synthesis.settings import OPENAI_HOST, TeacherSettings
from summexp.synthesis.teacher import Finish, Reply, Request

_FINISHES = {"content_filter": Finish.BLOCKED} | dict.fromkeys(("stop", "eos", "eos_token", "end_turn"), Finish.WHOLE)
_TERMS_FORMAT = {
    "type": "json_schema",
    "json_schema": {"name": "terms", "strict": True, "schema": teacher.TERMS_SCHEMA},
}
# Headers that describe this machine to the server, and take a tenth of a request's processor time.
_NO_DIAGNOSTICS: dict[str, Any] = {
    f"X-Stainless-{name}": openai.omit
    for name in ("Lang", "Package-Version", "OS", "Arch", "Runtime", "Runtime-Version", "Async", "Retry-Count")
}


class OpenAICompatibleTeacher:
    def __init__(self, settings: TeacherSettings) -> None:
        is_openai = settings.host == OPENAI_HOST
        # OPENAI_API_KEY is set in many shells for other purposes; no other server may see it.
        variables = ("TEACHER_API_KEY", "OPENAI_API_KEY") if is_openai else ("TEACHER_API_KEY",)
        self._key_variable, self.key = teacher.read_key(*variables)
        self._use_temperature = settings.use_temperature
        with nullcontext() if is_openai else _without_openai_variables():
            self._client = openai.AsyncOpenAI(
                api_key=self.key or "none",
                base_url=settings.url,
                max_retries=0,
                timeout=None,
                default_headers=_NO_DIAGNOSTICS,
                http_client=openai.DefaultAioHttpClient(follow_redirects=False),
            )
        self._url = f"{settings.url}/chat/completions"
        # OpenAI's newer models refuse the older name, and some other servers ignore the newer one.
        cap = "max_completion_tokens" if is_openai else "max_tokens"
        self._body: dict[str, Any] = {"model": settings.model, cap: settings.max_output_tokens}
        if settings.thinking:
            self._body["reasoning_effort"] = settings.thinking

    async def send(self, request: Request) -> Reply:
        messages = [{"role": "system", "content": request.instruction}, {"role": "user", "content": request.prompt}]
        body = self._body | {"messages": messages, "seed": request.seed}
        if self._use_temperature:
            body["temperature"] = request.temperature
        if request.wants_terms:
            body["response_format"] = _TERMS_FORMAT
        try:
            # `chat.completions.create` spends more time converting types than the request takes.
            content = await self._client.post(self._url, content=json.dumps(body).encode(), cast_to=bytes)
            return _reply(json.loads(content))
        except openai.APIStatusError as error:
            raise self._explain(error) from None
        except openai.APIConnectionError as error:
            raise _connection_error(error) from None
        except (aiohttp.ClientError, *teacher.MALFORMED) as error:
            raise teacher.TransientError(f"a broken reply ({type(error).__name__})") from None

    async def close(self) -> None:
        await self._client.close()

    def _explain(self, error: openai.APIStatusError) -> teacher.TeacherError:
        message = str(error.body.get("message", error.body) if isinstance(error.body, dict) else error.body)
        delay = teacher.retry_after_header(error.response.headers)
        if error.status_code == 429 and ("insufficient_quota" in (error.code, error.type) or "per day" in message):
            return teacher.quota_error(message)
        status = 404 if error.code == "model_not_found" else error.status_code
        return teacher.error_for(status, message, delay, self._key_variable)


@contextmanager
def _without_openai_variables() -> Iterator[None]:
    """A new client takes an account's ids and extra headers from the environment, and has no switch against it."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("OPENAI_")}
    try:
        yield
    finally:
        os.environ.update(hidden)


def _connection_error(error: BaseException) -> teacher.TransientError:
    while error.__cause__ and not isinstance(error, aiohttp.ClientConnectorError):
        error = error.__cause__
    if isinstance(error, aiohttp.ClientConnectorError):
        return teacher.UnreachableError(str(error))
    return teacher.TransientError(f"a broken connection ({type(error).__name__})")


def _reply(body: dict[str, Any]) -> Reply:
    usage = body.get("usage") or {}
    tokens = int(usage.get("prompt_tokens") or 0), int(usage.get("completion_tokens") or 0)
    choice = body["choices"][0]
    if refusal := choice["message"].get("refusal"):
        return Reply(str(refusal), Finish.BLOCKED, *tokens)
    content = choice["message"].get("content") or ""
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part["type"] == "text")
    return Reply(str(content), _FINISHES.get(choice.get("finish_reason"), Finish.CUT_OFF), *tokens)
