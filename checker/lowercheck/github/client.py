"""GitHub's REST API: one token, one origin, and patience with rate limits and server errors."""

import re
import time
from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar
from urllib.parse import urlencode, urljoin, urlsplit

import msgspec
import requests

from lowercheck.errors import LowercheckError
from lowercheck.version import VERSION

T = TypeVar("T")

ATTEMPTS = 4
MAX_REDIRECTS = 5
MAX_WAIT_SECONDS = 300.0  # over the client's life: a comment is not worth an hour of a runner
TIMEOUT_SECONDS = 30.0


class GitHubError(LowercheckError):
    """A request failed. `status` is set when GitHub refused it for good."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class LockedError(GitHubError):
    """The pull request takes no comments, whatever the token may do."""


class TransientError(GitHubError):
    """A rate limit, or a server that failed or fell silent and may have done the work all the same."""

    def __init__(self, message: str, delay: float = 1.0, *, doubles: bool = True) -> None:
        super().__init__(message)
        self._delay = delay
        self._doubles = doubles

    def delay(self, failures: int) -> float:
        return self._delay * 2.0 ** (failures - 1) if self._doubles else self._delay


class Client:
    """Paths start with a slash and follow the API's URL, which on Enterprise has a path of its own.

    Reads are repeated after a `TransientError`. Writes are not: the caller must first look again.
    """

    def __init__(self, api_url: str, token: str, sleep: Callable[[float], None] = time.sleep) -> None:
        self._api_url = api_url.rstrip("/")
        self._token = token.strip()
        if not self._token:
            raise GitHubError("there is no token in GITHUB_TOKEN")
        if not re.fullmatch("[!-~]+", self._token):  # http.client's own error would quote it
            raise GitHubError("the token is not valid")
        self._sleep = sleep
        self._waited = 0.0

    def get(self, path: str, shape: type[T]) -> T:
        return _decode(self._read(self._api_url + path), shape)

    def pages(self, path: str, shape: type[T], **query: str) -> Iterator[T]:
        url: str | None = f"{self._api_url}{path}?{urlencode({**query, 'per_page': 100})}"
        while url:
            response = self._read(url)
            yield _decode(response, shape)
            url = response.links.get("next", {}).get("url")

    def post(self, path: str, payload: Mapping[str, str], shape: type[T]) -> T:
        return _decode(self._request("POST", self._api_url + path, payload), shape)

    def patch(self, path: str, payload: Mapping[str, str], shape: type[T]) -> T:
        return _decode(self._request("PATCH", self._api_url + path, payload), shape)

    def delete(self, path: str) -> None:
        self._request("DELETE", self._api_url + path)

    def download(self, path: str, limit: int) -> bytes:
        """A file that the API hands over to another host, which does not get the token."""
        content = bytearray()
        with self._read(self._api_url + path, download=True) as response:
            try:
                for chunk in response.iter_content(1 << 16):
                    content += chunk
                    if len(content) > limit:
                        raise GitHubError(f"the download is larger than {limit:,} bytes")
            except requests.RequestException as error:
                raise GitHubError(f"the download broke off ({type(error).__name__})") from error
        return bytes(content)

    def retrying(self, action: Callable[[], T]) -> T:
        failures = 0
        while True:
            try:
                return action()
            except TransientError as error:
                failures += 1
                delay = error.delay(failures)
                if failures == ATTEMPTS or self._waited + delay > MAX_WAIT_SECONDS:
                    raise GitHubError(str(error)) from error
                self.wait(delay)

    def wait(self, seconds: float) -> None:
        self._waited += seconds
        self._sleep(seconds)

    def _read(self, url: str, *, download: bool = False) -> requests.Response:
        return self.retrying(lambda: self._request("GET", url, download=download))

    def _request(
        self, method: str, url: str, payload: Mapping[str, str] | None = None, *, download: bool = False
    ) -> requests.Response:
        response = self._follow(method, url, payload, download)
        if not response.ok:
            raise _failure(response)
        return response

    def _follow(
        self, method: str, url: str, payload: Mapping[str, str] | None, download: bool
    ) -> requests.Response:
        # requests would turn a redirected POST or PATCH into a GET, which succeeds and writes nothing.
        for _ in range(MAX_REDIRECTS):
            if not (download or self._is_home(url)):
                raise GitHubError(f"GitHub pointed to another host, {urlsplit(url).netloc}")
            try:
                response = requests.request(
                    method,
                    url,
                    json=payload,
                    auth=self._authorize,  # as a plain header, ~/.netrc would replace it
                    headers={
                        "Accept": "application/vnd.github+json",
                        "User-Agent": f"lowercheck/{VERSION}",
                        "X-GitHub-Api-Version": "2022-11-28",
                    },
                    allow_redirects=False,
                    stream=download,
                    timeout=TIMEOUT_SECONDS,
                )
            except requests.RequestException as error:
                # Not the error's own text, which can quote a signed URL.
                host = urlsplit(url).netloc or url
                raise TransientError(f"no answer from {host} ({type(error).__name__})") from error
            if not response.is_redirect:
                return response
            url = urljoin(url, response.headers["Location"])
        raise GitHubError("GitHub redirected the request too many times")

    def _is_home(self, url: str) -> bool:
        return urlsplit(url.lower())[:2] == urlsplit(self._api_url.lower())[:2]

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self._is_home(request.url or ""):
            request.headers["Authorization"] = f"Bearer {self._token}"
        return request


class _Refusal(msgspec.Struct):
    message: str = ""


def _decode(response: requests.Response, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(response.content, type=shape)
    except msgspec.DecodeError as error:
        raise GitHubError(f"GitHub's answer is not what its API describes: {error}") from error


def _failure(response: requests.Response) -> GitHubError:
    try:
        said = _decode(response, _Refusal).message
    except GitHubError:  # a proxy's page
        said = response.reason or ""
    status = response.status_code
    complaint = f"GitHub answered {status}: {said}"
    if status >= 500:
        return TransientError(complaint)
    if status in (403, 429):
        retry_after = response.headers.get("retry-after", "")
        reset = response.headers.get("x-ratelimit-reset", "")
        if retry_after.isdecimal():
            return TransientError(complaint, float(retry_after), doubles=False)
        if response.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
            return TransientError(complaint, max(int(reset) - time.time(), 0.0) + 1.0, doubles=False)
        # GitHub tells these two from a lack of permission only in words.
        if status == 429 or "rate limit" in said.lower():
            return TransientError(complaint, 60.0)
        if "locked" in said:
            return LockedError(complaint, status)
    return GitHubError(complaint, status)
