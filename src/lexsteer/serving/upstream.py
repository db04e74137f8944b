"""One client's own connection to the policy server."""

from collections.abc import Mapping
from contextlib import suppress
from socket import SHUT_RDWR
from typing import Any

from websockets.exceptions import ConnectionClosed, WebSocketException
from websockets.protocol import State
from websockets.sync.client import ClientConnection, connect

from lexsteer.core.errors import InputError, LexsteerError
from lexsteer.serving.messages import pack, unpack


class UpstreamError(LexsteerError, ConnectionError):
    """The policy server cannot be reached, or gave no usable answer."""


class Upstream:
    """Has openpi's `infer`. It connects when needed, so a restarted server is found again.

    Attributes:
        metadata: What the server said first, on the latest connection.
    """

    def __init__(self, url: str, authorization: str | None, timeout: float, max_bytes: int) -> None:
        self._url, self._timeout, self._max_bytes = url, timeout, max_bytes
        self._headers = {} if authorization is None else {"Authorization": authorization}
        self._connection: ClientConnection | None = None
        self._is_closed = False
        self.metadata: dict[str, Any] = {}

    def connect(self) -> ClientConnection:
        """The open connection."""
        if self._connection is not None and self._connection.state is State.OPEN:
            return self._connection
        if self._is_closed:
            raise UpstreamError("The request was given up.")
        try:
            opening = connect(
                self._url,
                additional_headers=self._headers,
                compression=None,
                max_size=self._max_bytes,
                open_timeout=self._timeout,
                ping_interval=None,  # openpi's server answers no ping while it computes.
                proxy=None,  # An HTTP proxy from the environment must not see the API key.
            )
            self._connection = opening.__enter__()  # It outlives any one block; see `_hang_up`.
        except (OSError, WebSocketException) as error:
            raise UpstreamError(
                f"Cannot reach the upstream policy server: {error}. Check that it runs, and the "
                "API key."
            ) from error
        self.metadata = self._exchange(self._connection, None)
        return self._connection

    def infer(self, observation: Mapping[str, Any]) -> dict[str, Any]:
        """The server's reply."""
        return self._exchange(self.connect(), pack(observation))

    def close(self) -> None:
        """Hang up for good, at once. It frees another thread that waits in `infer`."""
        self._is_closed = True
        self._hang_up()

    def _exchange(self, connection: ClientConnection, request: bytes | None) -> dict[str, Any]:
        try:
            if request is not None:
                connection.send(request)
            reply = connection.recv(self._timeout)
            if not isinstance(reply, str):
                return unpack(reply)
            fault = f"failed:\n{reply}"
        except TimeoutError:
            fault = f"gave no answer within the time limit of {self._timeout:g} s."
        except (ConnectionClosed, OSError) as error:
            fault = f"closed the connection ({error}). Ask again once it is back."
        except InputError as error:
            fault = f"gave an answer that cannot be read. {error}"
        self._hang_up()  # A late answer must not be taken for the next request's.
        raise UpstreamError(f"The upstream policy server {fault}")

    def _hang_up(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            with suppress(OSError):  # A polite close would wait for a server that hangs.
                connection.socket.shutdown(SHUT_RDWR)
            connection.close()
