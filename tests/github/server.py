"""A local HTTP server that answers as the parts of GitHub that lowercheck uses."""

import io
import itertools
import json
import re
import threading
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

BOT = "github-actions[bot]"
REPOSITORY = "team/models"
TOKEN = "token-for-the-local-server"
PULL = 7
THREAD = f"/repos/{REPOSITORY}/issues/{PULL}/comments"
NOT_ACCESSIBLE = {"message": "Resource not accessible by integration"}


@dataclass
class Request:
    method: str
    path: str
    query: dict[str, str]
    headers: Message
    body: bytes


@dataclass
class Answer:
    status: int
    content: object = b""  # bytes, or something to send as JSON
    headers: dict[str, str] = field(default_factory=dict)


HANG_UP = Answer(0)


class Server:
    """Records each request, and answers with `respond`."""

    def __init__(self, respond: Callable[[Request], Answer]):
        self.requests: list[Request] = []
        requests = self.requests

        class Handler(BaseHTTPRequestHandler):
            def serve(self):
                url = urlsplit(self.path)
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                request = Request(self.command, url.path, dict(parse_qsl(url.query)), self.headers, body)
                requests.append(request)
                answer = respond(request)
                if answer is HANG_UP:
                    return
                content = answer.content
                content = content if isinstance(content, bytes) else json.dumps(content).encode()
                self.send_response(answer.status)
                for name, value in (answer.headers | {"Content-Length": len(content)}).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)

            do_GET = do_POST = do_PATCH = do_DELETE = serve

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()


class GitHub(Server):
    """One repository on an Enterprise server, whose API has a path of its own."""

    def __init__(self):
        super().__init__(self._respond)
        self.api_url = f"{self.origin}/api/v3"
        self.storage = Server(lambda request: Answer(200, self.artifacts[int(request.path[1:]) - 1]["zip"]))
        self.login = BOT  # whose token it is
        self.read_only = False
        self.locked = False
        self.comments: list[dict] = []
        self.pulls: list[dict] = []
        self.artifacts: list[dict] = []
        self._faults: list[tuple[str, Answer, bool]] = []
        self._ids = itertools.count(1)

    def __exit__(self, *error):
        self.storage.__exit__()
        super().__exit__()

    @property
    def bodies(self):
        return [comment["body"] for comment in self.comments]

    @property
    def writes(self):
        return [request.method for request in self.requests if request.method != "GET"]

    def fail(self, method, answer, *, times=1, after_the_work=False):
        """Give `answer` to the next requests with that method."""
        self._faults += [(method, answer, after_the_work)] * times

    def add_comment(self, body, login=BOT):
        number = next(self._ids)
        url = f"{self.origin}/{REPOSITORY}/pull/{PULL}#issuecomment-{number}"
        self.comments.append(
            {"id": number, "body": body, "html_url": url, "user": login and {"login": login}}
        )
        return self.comments[-1]

    def add_artifact(self, run, name, archive, expired=False, created_at="2026-01-01T00:00:00Z"):
        number = len(self.artifacts) + 1
        self.artifacts.append({"id": number, "run": run, "name": name, "zip": archive, "expired": expired})
        self.artifacts[-1]["created_at"] = created_at

    def _respond(self, request):
        fault = next((fault for fault in self._faults if fault[0] == request.method), None)
        if fault is None:
            return self._route(request)
        self._faults.remove(fault)
        if fault[2]:
            self._route(request)
        return fault[1]

    def _route(self, request):
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return Answer(401, {"message": "Bad credentials"})
        if request.method != "GET" and self.read_only:
            return Answer(403, NOT_ACCESSIBLE)
        if request.path == "/api/v3/user":
            is_app = self.login.endswith("[bot]")
            return Answer(403, NOT_ACCESSIBLE) if is_app else Answer(200, {"login": self.login})
        path = re.sub(f"^/api/v3/(repos/{REPOSITORY}|repositories/1)/", "", request.path)
        match request.method, path.split("/"):
            case "GET", ["issues", number, "comments"] if int(number) == PULL:
                return self._page(request, path, self.comments)
            case "POST", ["issues", number, "comments"] if int(number) == PULL:
                if self.locked:
                    return Answer(403, {"message": "Unable to create comment because issue is locked."})
                return _too_long(request) or Answer(201, self.add_comment(_body(request), self.login))
            case "PATCH", ["issues", "comments", number] if comment := self._comment(number):
                if refusal := _too_long(request):
                    return refusal
                comment["body"] = _body(request)
                return Answer(200, comment)
            case "DELETE", ["issues", "comments", number] if comment := self._comment(number):
                self.comments.remove(comment)
                return Answer(204)
            case "GET", ["pulls"]:
                found = [pull for pull in self.pulls if pull["head"]["label"] == request.query["head"]]
                return self._page(request, path, found)
            case "GET", ["actions", "runs", run, "artifacts"]:
                found = [one | {"zip": None} for one in self.artifacts if one["run"] == int(run)]
                return Answer(200, {"artifacts": found})
            case "GET", ["actions", "artifacts", number, "zip"]:
                return Answer(302, headers={"Location": f"{self.storage.origin}/{number}?sig=secret"})
        return Answer(404, {"message": "Not Found"})

    def _comment(self, number):
        return next((comment for comment in self.comments if comment["id"] == int(number)), None)

    def _page(self, request, path, items):
        size, page = int(request.query.get("per_page", 30)), int(request.query.get("page", 1))
        following = f"{self.api_url}/repositories/1/{path}?{urlencode(request.query | {'page': page + 1})}"
        headers = {"Link": f'<{following}>; rel="next"'} if len(items) > page * size else {}
        return Answer(200, items[(page - 1) * size : page * size], headers)


def _body(request):
    return json.loads(request.body)["body"]


def _too_long(request):
    return len(_body(request)) > 65_536 and Answer(422, {"message": "Validation Failed"})


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", compression) as file:
        for name, content in files.items():
            file.writestr(name, content)
    return archive.getvalue()
