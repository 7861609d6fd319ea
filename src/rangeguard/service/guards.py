"""Who may call the service, and how much they may send."""

import hmac
from collections.abc import AsyncIterator
from ipaddress import ip_address

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from rangeguard.core.errors import RangeguardError

TOKEN_VARIABLE = "RANGEGUARD_TOKEN"
LEAST_TOKEN_CHARACTERS = 16
# They hold no data, and the page must load before it can ask for the token.
OPEN_PATHS = ("/", "/healthz")
OPEN_FOLDER = "/page/"


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def require_safe(host: str, token: str | None) -> None:
    """Refuse to listen where others could call without a token, or guess it."""
    remedy = f"set {TOKEN_VARIABLE} to {LEAST_TOKEN_CHARACTERS} or more random letters and digits"
    if token is None and not is_loopback(host):
        raise RangeguardError(f"--host {host}: other machines could call it; {remedy}")
    if token is not None and (len(token) < LEAST_TOKEN_CHARACTERS or not _fits_a_header(token)):
        raise RangeguardError(f"the token is short, or has blanks or is not ASCII; {remedy}")


def _fits_a_header(token: str) -> bool:
    return all("!" <= character <= "~" for character in token)


class Guard:
    """Turns away other sites' pages, and callers without the token."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None if scope["type"] == "lifespan" else self._refusal(scope)
        if refusal is None:
            await self.app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await refusal(scope, receive, send)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        # Another site can point its own name at this machine, but cannot know the token.
        if self._token is None and not is_loopback(_without_port(host)):
            return _error(403, "the Host is not this machine; call it as localhost, or set a token")
        if scope["path"] in OPEN_PATHS or scope["path"].startswith(OPEN_FOLDER):
            return None
        is_own = headers.get("origin") in (None, f"http://{host}", f"https://{host}")
        # A browser sends no Origin when another site embeds an address.
        if not is_own or headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            return _error(403, "another site's page may not call this service; use its own page")
        if self._token is not None and not self._has_token(headers):
            message = "the token is missing or wrong; send the header Authorization: Bearer TOKEN"
            return _error(401, message, {"WWW-Authenticate": "Bearer"})
        return None

    def _has_token(self, headers: Headers) -> bool:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        is_right = hmac.compare_digest(given.strip().encode(), str(self._token).encode())
        return is_right and scheme.lower() == "bearer"


def _without_port(host: str) -> str:
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]


def _error(status: int, message: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"error": message}, status, headers)


async def chunks_within(request: Request, limit: int) -> AsyncIterator[bytes]:
    """The request's body, refused as soon as it is known to pass the limit in bytes."""
    too_large = HTTPException(413, f"the request is larger than {limit:,} bytes; send less at once")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    size = 0
    async for chunk in request.stream():
        if (size := size + len(chunk)) > limit:
            raise too_large
        yield chunk


async def body_within(request: Request, limit: int) -> bytes:
    return b"".join([chunk async for chunk in chunks_within(request, limit)])
