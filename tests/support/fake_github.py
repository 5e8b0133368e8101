"""A stateful fake of GitHub's REST API on loopback, held to GitHub's OpenAPI description.

Routes are plugged in by their operation's id:

    with FakeGitHub() as github:
        github.route("actions/get-workflow", lambda request: {...})

A handler gives the reply's JSON or a `Reply`, or raises `Refusal`. A request or a reply that the
description does not allow fails the test as the block ends. Mark the test with `needs(SPEC)`.
"""

import json
import re
import threading
import traceback
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from support import fake_github_spec as spec
from support.fake_github_spec import SPEC

__all__ = ["ACTIONS", "SPEC", "TOKEN", "FakeGitHub", "Refusal", "Reply", "Request"]

TOKEN = "ghs_dummy0token0of0the0fake"
ACTIONS = "github-actions[bot]"


@dataclass
class Reply:
    body: object = None
    """JSON, or bytes to send as they are."""
    status: int = 200
    headers: dict = field(default_factory=dict)


class Refusal(Exception):
    def __init__(self, status, message, headers=None):
        self.reply = Reply({"message": message}, status, headers or {})


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: object
    content: bytes
    operation: str = ""
    params: dict = field(default_factory=dict)
    login: str | None = None

    @property
    def body(self):
        return json.loads(self.content or "null")

    @property
    def repository(self):
        return f"{self.params['owner']}/{self.params['repo']}"


@dataclass
class _Fault:
    operation: str
    outcome: object
    after: bool
    skip: int
    times: int


class FakeGitHub:
    def __init__(self, repository="acme/widget", port=0):
        self.repository = repository
        self.repositories = {}
        """By name: the fields that differ from GitHub's example."""
        self.tokens = {TOKEN: ACTIONS}
        self.read_only = False
        self.calls = []
        self.violations = []
        self.now = datetime.now(UTC)
        self._handlers, self._others, self._faults = {}, [], []
        self._lock = threading.RLock()
        self._closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", port), _Handler)
        self._server.github = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.add_repository(repository)
        self.route("repos/get", self._get_repository)
        self.route("users/get-authenticated", self._get_user)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()
        assert not self.violations, "\n".join(self.violations)

    @property
    def env(self):
        return {
            "GITHUB_API_URL": self.url,
            "GITHUB_SERVER_URL": self.url,
            "GITHUB_REPOSITORY": self.repository,
            "GITHUB_TOKEN": TOKEN,
        }

    @property
    def writes(self):
        return [call.operation for call in self.calls if call.method != "GET"]

    @property
    def timestamp(self):
        return self.now.strftime("%Y-%m-%dT%H:%M:%SZ")

    def add_repository(self, name, **fields):
        self.repositories[name] = {
            "id": len(self.repositories) + 1,
            "name": name.partition("/")[2],
            "full_name": name,
            "url": f"{self.url}/repos/{name}",
            "html_url": f"{self.url}/{name}",
            "default_branch": "main",
            "private": False,
            **fields,
        }

    def route(self, operation, handler):
        assert operation in spec.operations(), f"add {operation} to ci/openapi.py"
        self._handlers[operation] = handler

    def route_other(self, pattern, handler):
        """For what is not the API, such as a download: not counted, checked or authenticated."""
        self._others.append((re.compile(pattern), handler))

    def serve_connection(self, connection, address):
        """Answer a connection that was accepted elsewhere, such as in a network namespace."""
        self._server.process_request(connection, address)

    def fail(self, operation, outcome, *, after=False, skip=0, times=1):
        """Spoil the next calls of an operation, or of any if it is `*`.

        `outcome` is a `Refusal`, `drop` (the connection), `stall`, or a function to call first.
        With `after`, the call takes effect all the same. The result's `times` counts down.
        """
        self._faults.append(_Fault(operation, outcome, after, skip, times))
        return self._faults[-1]

    def mend(self):
        self._faults.clear()

    def example(self, name):
        """A copy of one of the description's examples, with the fake's address in its links."""
        text = json.dumps(spec.description()["components"]["examples"][name]["value"])
        return json.loads(re.sub(r"https://(api\.)?github\.com", self.url, text))

    def user(self, login):
        kind = "Bot" if login.endswith("[bot]") else "User"
        return self.example("issue")["user"] | {"login": login, "type": kind}

    def page(self, request, items):
        """The items of the requested page, and the headers that lead to the next."""
        size = min(100, int(request.query.get("per_page", 30)))
        number = int(request.query.get("page", 1))
        following = f"{self.url}{request.path}?{urlencode(request.query | {'page': number + 1})}"
        headers = {"Link": f'<{following}>; rel="next"'} if number * size < len(items) else {}
        return items[(number - 1) * size : number * size], headers

    def _get_repository(self, request):
        example = self.example("full-repository-default-response")
        for key in ("parent", "source", "template_repository", "license"):
            example.pop(key, None)
        example |= {"license": None, "language": None}
        return example | self.repositories[request.repository]

    def _get_user(self, request):
        if request.login.endswith("[bot]"):
            raise Refusal(403, "Resource not accessible by integration")
        example = self.example("private-user-response-with-public-and-private-profile-information")
        return example | {"login": request.login, "user_view_type": "private"}

    def answer(self, request):
        """None closes the connection."""
        for pattern, handler in self._others:
            if found := pattern.fullmatch(request.path):
                request.params = found.groupdict()
                return _call(handler, request)
        with self._lock:
            request.operation, request.params = spec.match(request.method, unquote(request.path))
            self.calls.append(request)
            fault = self._take_fault(request.operation)
            if fault is None or fault.after:
                reply = _call(self._operate, request)
        if fault is None:
            return reply
        if callable(fault.outcome):
            fault.outcome()
        elif fault.outcome == "stall":
            self._closing.wait(60)
        return fault.outcome.reply if isinstance(fault.outcome, Refusal) else None

    def _take_fault(self, operation):
        for fault in self._faults:
            if fault.times and fault.operation in (operation, "*"):
                fault.skip -= 1
                if fault.skip < 0:
                    fault.times -= 1
                    return fault
        return None

    def _operate(self, request):
        if request.operation not in self._handlers:
            self.violations.append(f"no route for {request.method} {request.path}")
            raise Refusal(404, "Not Found")
        self.violations += spec.request_problems(request)
        request.login = self.tokens.get(request.headers.get("Authorization", "").split(" ")[-1])
        if request.login is None and ("Authorization" in request.headers or not request.params):
            raise Refusal(401, "Bad credentials")
        if request.params and request.repository not in self.repositories:
            raise Refusal(404, "Not Found")
        if request.method != "GET" and (self.read_only or request.login is None):
            raise Refusal(403, "Resource not accessible by integration")
        reply = _call(self._handlers[request.operation], request)
        if reply.status < 400:
            self.violations += spec.reply_problems(request.operation, reply.status, reply.body)
        return reply


def _call(handler, request):
    try:
        reply = handler(request)
    except Refusal as refusal:
        return refusal.reply
    return reply if isinstance(reply, Reply) else Reply(reply)


class _Handler(BaseHTTPRequestHandler):
    def handle(self):
        with suppress(ConnectionError):  # The client was killed.
            super().handle()

    def _serve(self):
        address, github = urlsplit(self.path), self.server.github
        content = self.rfile.read(length := int(self.headers.get("Content-Length", 0)))
        if len(content) < length:
            return
        query = dict(parse_qsl(address.query))
        try:
            reply = github.answer(Request(self.command, address.path, query, self.headers, content))
        except Exception:
            github.violations.append(traceback.format_exc())
            return
        if reply is None:
            return
        content = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        headers = {"Content-Type": "application/json", "Content-Length": len(content)}
        for name, value in (headers | reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = do_DELETE = _serve

    def log_message(self, *_):
        pass
