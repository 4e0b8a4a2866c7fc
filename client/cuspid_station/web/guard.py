"""Who may ask, and what a browser may do with the answer."""

from __future__ import annotations

import re
import secrets
from dataclasses import dataclass

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src 'self' blob:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_LOOPBACK = re.compile(r"(localhost|127(\.\d+){3})(:\d+)?")


def refusal(status: int, code: str, message: str) -> JSONResponse:
    return JSONResponse({"error": {"code": code, "message": message}}, status)


@dataclass(frozen=True)
class Guard:
    """The token is never a cookie, which a browser would also give to other ports of this host."""

    app: ASGIApp
    token: str
    only_loopback: bool

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self._objection(Request(scope)) or self.app)(scope, receive, send_guarded)

    def _objection(self, request: Request) -> JSONResponse | None:
        host = request.headers.get("host", "")
        own = f"{request.scope['scheme']}://{host}"
        rebound = self.only_loopback and not _LOOPBACK.fullmatch(host)
        if rebound or request.headers.get("origin", own) != own:
            return refusal(403, "other_site", "Only the station's own page may ask this.")
        if request.scope["path"].startswith("/static/"):  # Scripts and styles, with no data.
            return None
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        given = request.query_params.get("token", bearer)
        if not secrets.compare_digest(given.encode(), self.token.encode()):
            return refusal(401, "token_needed", "Use the link that the station printed at start.")
        return None
