"""The proxy's front: who may connect, and one session for each client."""

import hmac
import ipaddress
import logging
import socket
import threading
from collections.abc import Mapping
from contextlib import closing, suppress
from http import HTTPStatus
from typing import Any

import numpy as np
from typing_extensions import Self
from websockets.exceptions import ConnectionClosed, InvalidURI
from websockets.frames import CloseCode
from websockets.http11 import Request, Response
from websockets.sync.server import ServerConnection, serve
from websockets.uri import parse_uri

from lexsteer.adapters.openpi import SteeredClient
from lexsteer.core import checks
from lexsteer.core.errors import InputError
from lexsteer.core.objective import Objective
from lexsteer.costs import Clearance, Smoothness
from lexsteer.decoders import Deltas
from lexsteer.serving.messages import pack
from lexsteer.serving.session import Session
from lexsteer.serving.upstream import Upstream
from lexsteer.steerer import Steerer

MAX_CLIENTS = 256
# A message up to this many times the limit is read and answered; a larger one ends the connection.
_READ_BEYOND_LIMIT = 4
_RETRY_SECONDS = 0.5

_log = logging.getLogger("lexsteer.serving")


class Proxy:
    """Listens from the moment it is made. Call `serve_forever`, or use `with` for a thread.

    Args:
        upstream: The policy server's URL, like `ws://gpu-box:8000`.
        options: For `ls.adapters.openpi.steer_policy`.
        host: The address to listen on. Any but loopback needs `api_key`.
        port: 0 picks a free one.
        api_key: What clients must send. Whichever key a client sends is passed on.
        upstream_api_key: Is sent upstream instead of the client's.
        timeout: Each request gets an answer or an error within this many seconds.
        max_message_mb: The largest request or reply.

    Attributes:
        port: The port that it listens on.
    """

    def __init__(
        self,
        steerer: Steerer,
        upstream: str,
        options: Mapping[str, Any] | None = None,
        *,
        host: str = "127.0.0.1",
        port: int = 0,
        api_key: str | None = None,
        upstream_api_key: str | None = None,
        timeout: float = 10.0,
        max_message_mb: float = 64.0,
    ) -> None:
        try:
            parse_uri(upstream)
        except (InvalidURI, ValueError) as error:
            raise InputError(f"The upstream must be a URL like ws://host:8000: {error}.") from error
        self._steerer, self._upstream, self._options = steerer, upstream, dict(options or {})
        self._timeout = checks.positive(timeout, "timeout")
        self._max_bytes = int(1e6 * checks.positive(max_message_mb, "max_message_mb"))
        self._authorization, self._upstream_authorization = map(
            _header, (api_key, upstream_api_key)
        )
        self._client_for(None)  # Refuses bad options now, not at the first connection.
        if steerer.on_violation == "best" and any(level.hard for level in steerer.objectives):
            raise InputError(
                "on_violation: best would send a robot an action that misses a hard objective. "
                "Use raise or hold, or make the objective soft."
            )
        self._connections: set[ServerConnection] = set()
        _load_kernels()
        self._server = serve(
            self._serve_client,
            sock=_listen(host, port, has_key=self._authorization is not None),
            process_request=self._screen,
            compression=None,
            max_size=_READ_BEYOND_LIMIT * self._max_bytes,
            max_queue=1,
            server_header=None,
        )
        self.port: int = self._server.socket.getsockname()[1]

    def serve_forever(self) -> None:
        """Answer clients until `close`."""
        self._server.serve_forever()

    def close(self) -> None:
        """Stop listening, and disconnect every client."""
        for connection in list(self._connections):
            with suppress(OSError):
                connection.socket.shutdown(socket.SHUT_RDWR)
        self._server.shutdown()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _screen(self, connection: ServerConnection, request: Request) -> Response | None:
        if request.path == "/healthz":
            return connection.respond(HTTPStatus.OK, "OK\n")
        if "Origin" in request.headers:  # Any web page could otherwise reach a loopback port.
            return connection.respond(HTTPStatus.FORBIDDEN, "Browsers may not connect.\n")
        given = ",".join(request.headers.get_all("Authorization")).encode(errors="replace")
        if self._authorization and not hmac.compare_digest(given, self._authorization.encode()):
            return connection.respond(HTTPStatus.UNAUTHORIZED, "Send the proxy's API key.\n")
        if len(self._connections) >= MAX_CLIENTS:
            return connection.respond(HTTPStatus.SERVICE_UNAVAILABLE, "Too many clients.\n")
        return None

    def _serve_client(self, connection: ServerConnection) -> None:
        assert connection.request is not None
        key = next(iter(connection.request.headers.get_all("Authorization")), None)
        session = Session(lambda: self._client_for(key), self._timeout, self._max_bytes)
        self._connections.add(connection)
        try:
            with closing(session), suppress(ConnectionClosed):
                greeting = _greeting(session, connection)
                if isinstance(greeting, str):
                    _turn_away(connection, greeting, self._timeout)
                    return
                connection.send(greeting)
                for request in connection:
                    connection.send(session.answer(request))
        finally:
            self._connections.discard(connection)

    def _client_for(self, authorization: str | None) -> SteeredClient:
        sent = self._upstream_authorization or authorization
        upstream = Upstream(self._upstream, sent, self._timeout, self._max_bytes)
        return SteeredClient(upstream, self._steerer, **self._options)


def _load_kernels() -> None:
    """Compiling them in the first request would outlast its time limit. Its context is unknown."""
    clear = Objective("clear", Clearance(spheres=[[2.0, 0.1, 0.5]]))
    steerer = Steerer([clear, Objective("smooth", Smoothness())], decoder=Deltas(), max_step=0.1)
    steerer.warmup(np.tile([0.5, 0.0], (2, 8, 1)), context={"origin": [0.0, 0.0]})


def _greeting(session: Session, connection: ServerConnection) -> bytes | str:
    """Wait for a server that is still loading, as openpi's client does when it connects to one."""
    if not (greeting := session.greeting()):
        _log.warning("A client waits for the upstream policy server, which does not listen yet.")
    while not greeting:
        try:
            connection.recv(_RETRY_SECONDS)  # It raises once the client has given up.
        except TimeoutError:
            greeting = session.greeting()
        else:
            greeting = "lexsteer: The upstream policy server does not listen yet. Connect again."
    return greeting


def _turn_away(connection: ServerConnection, error: str, patience: float) -> None:
    """openpi's client cannot show an error in place of the metadata, only after its request."""
    connection.send(pack({"steering_error": error}))
    connection.send(error)
    with suppress(TimeoutError):
        connection.recv(patience)
    connection.close(CloseCode.INTERNAL_ERROR, "The upstream policy server cannot be reached.")


def _header(api_key: str | None) -> str | None:
    if api_key is not None and not (
        api_key.isascii() and api_key.isprintable() and api_key.strip()
    ):
        raise InputError("An API key must be printable ASCII, and not empty. Check how it was set.")
    return None if api_key is None else f"Api-Key {api_key.strip()}"


def _listen(host: str, port: int, *, has_key: bool) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host or None, port, type=socket.SOCK_STREAM)[0]
        if not (has_key or (host and ipaddress.ip_address(address[0]).is_loopback)):
            raise InputError(
                f"Other machines can reach {host!r}, so it needs an API key. Set LEXSTEER_API_KEY, "
                "or listen on 127.0.0.1."
            )
        return socket.create_server((str(address[0]), port), family=family)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}:{port}: {error}. Choose another.") from error
