"""One client of the proxy: its state, and an answer or an error frame for each of its requests."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from lexsteer.adapters.openpi import SteeredClient
from lexsteer.core.errors import InputError, LexsteerError
from lexsteer.serving.messages import pack, unpack
from lexsteer.serving.upstream import Upstream, UpstreamError

_log = logging.getLogger("lexsteer.serving")


class Session:
    """Does a client's work in a thread of its own, so that work which hangs can be given up.

    Args:
        make_client: Makes a steered client round a new `Upstream`.
    """

    def __init__(
        self, make_client: Callable[[], SteeredClient], timeout: float, max_bytes: int
    ) -> None:
        self._make_client, self._timeout, self._max_bytes = make_client, timeout, max_bytes
        self._client, self._worker = make_client(), ThreadPoolExecutor(1)

    def greeting(self) -> bytes | str:
        """The server's metadata, the text of an error, or nothing if it does not listen yet."""

        def greet(upstream: Upstream) -> bytes:
            try:
                upstream.connect()
            except UpstreamError as error:
                if isinstance(error.__cause__, ConnectionRefusedError):
                    return b""
                raise
            return pack(upstream.metadata)

        return self._frame(greet, self._client.client)

    def answer(self, request: bytes | str) -> bytes | str:
        """The steered reply, or the text of an error. Nothing unsteered ever leaves here."""

        def steer(client: SteeredClient) -> bytes:
            if len(request) > self._max_bytes:
                raise InputError(
                    f"The message has {len(request):,} bytes, over the limit of "
                    f"{self._max_bytes:,}. Send smaller pictures, or raise --max-message-mb."
                )
            return pack(client.infer(unpack(request)))

        return self._frame(steer, self._client)

    def close(self) -> None:
        """Hang up on the server, and leave whatever still runs to end by itself."""
        self._client.client.close()
        self._worker.shutdown(wait=False, cancel_futures=True)

    def _frame(self, work: Callable[[Any], bytes], subject: object) -> bytes | str:
        future = self._worker.submit(work, subject)
        if wait([future], self._timeout).done:
            error = future.exception()
        else:
            # The late work keeps the old client, so that it cannot touch the next request's state.
            self._client.client.close()
            self._client = self._make_client()
            error = LexsteerError(
                f"No answer within the time limit of {self._timeout:g} s: the upstream policy "
                "server or a cost is too slow. Draw fewer candidates, or raise --timeout."
            )
            future.cancel()
        if error is None:
            return future.result()
        is_expected = isinstance(error, LexsteerError)
        _log.warning("A request failed: %r", str(error), exc_info=None if is_expected else error)
        return f"lexsteer: {type(error).__name__}: {error}"
