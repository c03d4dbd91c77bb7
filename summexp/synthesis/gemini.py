"""Gemini, through google-genai."""

import json
from typing import Any
from urllib.request import getproxies, proxy_bypass

import aiohttp
from google import genai
from google.genai import errors, types

from summexp.errors import UserError
from summexp.synthesis import teacher
from summexp.synthesis.settings import TeacherSettings
from summexp.synthesis.teacher import Finish, Reply, Request

_FINISHES = {"STOP": Finish.WHOLE} | dict.fromkeys(("MAX_TOKENS", "CONTINUATION", None), Finish.CUT_OFF)


class GeminiTeacher:
    def __init__(self, settings: TeacherSettings) -> None:
        self._key_variable, self.key = teacher.read_key("GOOGLE_API_KEY", "GEMINI_API_KEY")  # the SDK's own order
        if not self.key:
            raise UserError(
                "Gemini needs a key. Put one in GEMINI_API_KEY, or use a local model with teacher=openai_compatible."
            )
        self._settings = settings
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
        self._client = genai.Client(vertexai=False, api_key=self.key, http_options=options)
        model = settings.model if "/" in settings.model else f"models/{settings.model}"
        self._path = f"{model}:generateContent"

    async def send(self, request: Request) -> Reply:
        try:
            # `generate_content` spends three quarters of its time converting types on the way to this call.
            # A test holds the request equal to the one that it sends.
            response = await self._client._api_client.async_request("post", self._path, self._body(request))
            return _reply(json.loads(response.body or ""))
        except errors.APIError as error:
            raise self._explain(error) from None
        except aiohttp.ClientConnectorError as error:
            raise teacher.UnreachableError(str(error)) from None
        except (aiohttp.ClientError, *teacher.MALFORMED) as error:
            raise teacher.TransientError(f"a broken reply ({type(error).__name__})") from None

    async def close(self) -> None:
        await self._client.aio.aclose()
        await self._session.close()

    def _body(self, request: Request) -> dict[str, Any]:
        config: dict[str, Any] = {"maxOutputTokens": self._settings.max_output_tokens, "seed": request.seed}
        if self._settings.use_temperature:
            config["temperature"] = request.temperature
        if self._settings.thinking:
            config["thinkingConfig"] = {"thinking_level": self._settings.thinking.upper()}
        if request.wants_terms:
            config |= {"responseMimeType": "application/json", "responseJsonSchema": teacher.TERMS_SCHEMA}
        return {
            "contents": [{"role": "user", "parts": [{"text": request.prompt}]}],
            "systemInstruction": {"role": "user", "parts": [{"text": request.instruction}]},
            "generationConfig": config,
        }

    def _explain(self, error: errors.APIError) -> teacher.TeacherError:
        message = str(error.message or error.status)
        body = error.details.get("error") if isinstance(error.details, dict) else None
        details = body.get("details", []) if isinstance(body, dict) else []
        delay = teacher.retry_after_header(getattr(error.response, "headers", {}))
        for detail in details:
            # A daily quota also carries a short delay, so it has to win.
            if any("PerDay" in violation.get("quotaId", "") for violation in detail.get("violations", [])):
                return teacher.quota_error(message)
            if "retryDelay" in detail:
                delay = teacher.retry_after_header({"retry-after": str(detail["retryDelay"]).removesuffix("s")})
        is_wrong_key = error.code == 400 and "API key" in message  # Gemini answers 400, not 401
        return teacher.error_for(401 if is_wrong_key else error.code, message, delay, self._key_variable)


def _reply(body: dict[str, Any]) -> Reply:
    usage = body.get("usageMetadata", {})
    tokens = (
        int(usage.get("promptTokenCount", 0)),
        int(usage.get("candidatesTokenCount", 0) + usage.get("thoughtsTokenCount", 0)),
    )
    if body.get("promptFeedback", {}).get("blockReason"):
        return Reply("", Finish.BLOCKED, *tokens)
    candidate = body["candidates"][0]
    parts = candidate.get("content", {}).get("parts", [])
    text = "".join(part.get("text", "") for part in parts if not part.get("thought"))
    return Reply(text, _FINISHES.get(candidate.get("finishReason"), Finish.BLOCKED), *tokens)
