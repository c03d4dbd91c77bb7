"""The stand-in's batch endpoints: Gemini's with inline requests, and OpenAI's with files."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from aiohttp import web

_GRPC_CODES = {400: 3, 403: 7, 404: 5, 422: 3, 429: 8, 503: 14}
_GEMINI_STATES = {"in_progress": "RUNNING", "completed": "SUCCEEDED"}


@dataclass
class Job:
    id: str
    label: str
    status: str
    results: dict  # the status and the body for each request's name
    ready: float


@dataclass
class Batches:
    seconds: float = 0.0  # that a batch takes
    queue_limit: int = 10**9  # of requests in unfinished batches
    # For the nth submission: "lost_reply", "lost_request", or the status in which it ends.
    fault: Callable[[int], str | None] = lambda number: None
    held: bool = False  # no batch ends meanwhile
    jobs: dict[str, Job] = field(default_factory=dict)
    submissions: int = 0
    polls: int = 0
    files: dict[str, bytes] = field(default_factory=dict)

    def add_routes(self, router, answer):
        self._answer = answer
        router.add_post("/v1/models/{model}:batchGenerateContent", self._create)
        router.add_post("/v1/batches", self._create)
        router.add_get("/v1/batches", self._list)
        router.add_get("/v1/batches/{id}", self._get)
        router.add_post("/v1/files", self._upload)
        router.add_get("/v1/files/{id}/content", self._download)

    async def _upload(self, request):
        form = await request.post()
        assert form["purpose"] == "batch"
        name = f"file-{len(self.files)}"
        with form["file"].file as file:
            self.files[name] = file.read()
        return web.json_response({"id": name, "object": "file"})

    async def _download(self, request):
        return web.Response(body=self.files[request.match_info["id"]])

    async def _create(self, request):
        body, is_gemini = await request.json(), "model" in request.match_info
        if is_gemini:
            label, items = body["batch"]["displayName"], body["batch"]["inputConfig"]["requests"]["requests"]
            bodies = {item["metadata"]["key"]: item["request"] for item in items}
        else:
            label, lines = body["metadata"]["label"], self.files[body["input_file_id"]].splitlines()
            bodies = {line["custom_id"]: line["body"] for line in map(json.loads, lines)}
        fault = self.fault(self.submissions)
        self.submissions += 1
        queued = sum(len(job.results) for job in self.jobs.values() if self._status(job) == "in_progress")
        if queued + len(bodies) > self.queue_limit:
            if is_gemini:
                return web.json_response({"error": {"code": 429, "message": "Quota exceeded"}}, status=429)
            fault = "full"
        if fault == "lost_request":
            return web.Response(status=502)
        # OpenAI gives the replies that an expired batch came to, and Gemini gives none.
        reached = {"expired": 0 if is_gemini else len(bodies) // 2, "full": 0, "failed": 0, "cancelled": 0}
        names = list(bodies)[: reached.get(fault)]
        results = {name: self._answer(bodies[name], request.headers) for name in reversed(names)}
        status = fault if fault in reached else "completed"
        job = Job(f"b{self.submissions}", label, status, results, time.monotonic() + self.seconds)
        self.jobs[job.id] = job
        return web.Response(status=502) if fault == "lost_reply" else web.json_response(self._view(job, request))

    async def _list(self, request):
        views = [self._view(job, request) for job in reversed(self.jobs.values())]
        return web.json_response({"operations": views} if _is_gemini(request) else {"data": views, "has_more": False})

    async def _get(self, request):
        self.polls += 1
        if job := self.jobs.get(request.match_info["id"]):
            return web.json_response(self._view(job, request))
        return web.json_response({"error": {"code": 404, "message": "No such batch"}}, status=404)

    def _status(self, job):
        return "in_progress" if self.held or time.monotonic() < job.ready else job.status

    def _view(self, job, request):
        return (_gemini_view if _is_gemini(request) else self._openai_view)(job, self._status(job))

    def _openai_view(self, job, status):
        view = {"id": job.id, "object": "batch", "status": status, "metadata": {"label": job.label}}
        if status == "full":
            error = {"code": "token_limit_exceeded", "message": "Enqueued token limit reached"}
            return view | {"status": "failed", "errors": {"data": [error]}}
        for kind in ("output", "error") if status != "in_progress" else ():
            lines = [
                json.dumps({"custom_id": name, "response": {"status_code": code, "body": body}, "error": None}) + "\n"
                for name, (code, body) in job.results.items()
                if (code == 200) == (kind == "output")
            ]
            if lines:
                view[f"{kind}_file_id"] = name = f"file-{job.id}-{kind}"
                self.files[name] = "".join(lines).encode()
        return view


def _is_gemini(request):
    return "x-goog-api-key" in request.headers


def _gemini_view(job, status):
    metadata = {"displayName": job.label, "state": f"BATCH_STATE_{_GEMINI_STATES.get(status, status.upper())}"}
    if status == "completed":
        responses = [
            {"metadata": {"key": name}, "response": body}
            if code == 200
            else {"metadata": {"key": name}, "error": {"code": _GRPC_CODES.get(code, 13), "message": str(body)}}
            for name, (code, body) in job.results.items()
        ]
        metadata["output"] = {"inlinedResponses": {"inlinedResponses": responses}}
    return {"name": f"batches/{job.id}", "metadata": metadata}
