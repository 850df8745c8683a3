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
    """A request failed. `status` is None when there was no answer to go by."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class UncertainError(GitHubError):
    """The server failed or fell silent, and may have carried the request out all the same."""


class Client:
    """Paths start with a slash and follow the API's URL, which on Enterprise has a path of its own."""

    def __init__(self, api_url: str, token: str, sleep: Callable[[float], None] = time.sleep) -> None:
        self._api_url = api_url.rstrip("/")
        self._token = token.strip()
        if not re.fullmatch(
            "[!-~]+", self._token
        ):  # http.client would refuse it with an error that quotes it
            raise GitHubError(
                "the token is not valid" if self._token else "there is no token in GITHUB_TOKEN"
            )
        self._sleep = sleep
        self._waited = 0.0

    def get(self, path: str, shape: type[T]) -> T:
        return _decode(self._request("GET", self._api_url + path), shape)

    def pages(self, path: str, shape: type[T], **query: str) -> Iterator[T]:
        url: str | None = f"{self._api_url}{path}?{urlencode({**query, 'per_page': 100})}"
        while url:
            response = self._request("GET", url)
            yield _decode(response, shape)
            url = response.links.get("next", {}).get("url")

    def post(self, path: str, payload: Mapping[str, str], shape: type[T]) -> T:
        """Not repeated after an `UncertainError`: only the caller can look for what it created."""
        return _decode(self._request("POST", self._api_url + path, payload), shape)

    def patch(self, path: str, payload: Mapping[str, str], shape: type[T]) -> T:
        return _decode(self._request("PATCH", self._api_url + path, payload), shape)

    def delete(self, path: str) -> None:
        self._request("DELETE", self._api_url + path)

    def download(self, path: str, limit: int) -> bytes:
        """A file that the API hands over to another host, which does not get the token."""
        content = bytearray()
        with self._request("GET", self._api_url + path, download=True) as response:
            try:
                for chunk in response.iter_content(1 << 16):
                    content += chunk
                    if len(content) > limit:
                        raise GitHubError(f"the download is larger than {limit:,} bytes")
            except requests.RequestException as error:
                raise GitHubError(f"the download broke off ({type(error).__name__})") from error
        return bytes(content)

    def wait(self, seconds: float) -> None:
        self._waited += seconds
        self._sleep(seconds)

    def _request(
        self, method: str, url: str, payload: Mapping[str, str] | None = None, *, download: bool = False
    ) -> requests.Response:
        attempt = 0
        while True:
            attempt += 1
            try:
                response = self._follow(method, url, payload, download)
                if response.ok:
                    return response
                delay = _rate_limit_delay(response, attempt)
                if delay is None:
                    kind = UncertainError if response.status_code >= 500 else GitHubError
                    raise kind(_complaint(response), response.status_code)
                if attempt == ATTEMPTS or self._waited + delay > MAX_WAIT_SECONDS:
                    raise GitHubError(f"GitHub's rate limit lasts another {delay:.0f} s")
            except UncertainError:
                if method == "POST" or attempt == ATTEMPTS:
                    raise
                delay = 2.0 ** (attempt - 1)
            self.wait(delay)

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
                raise UncertainError(f"no answer from {host} ({type(error).__name__})") from error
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


def _complaint(response: requests.Response) -> str:
    try:
        message = _decode(response, _Refusal).message
    except GitHubError:  # a proxy's page
        message = response.reason
    return f"GitHub answered {response.status_code}: {message}"


def _rate_limit_delay(response: requests.Response, attempt: int) -> float | None:
    """Seconds to wait, or None when the refusal is not a rate limit."""
    if response.status_code not in (403, 429):
        return None
    retry_after = response.headers.get("retry-after", "")
    reset = response.headers.get("x-ratelimit-reset", "")
    if retry_after.isdecimal():
        return float(retry_after)
    if response.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(int(reset) - time.time(), 0.0) + 1.0
    if response.status_code == 429 or "rate limit" in response.text.lower():
        return 60.0 * attempt
    return None
