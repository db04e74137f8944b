"""`lexsteer serve`."""

import logging
import signal
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Annotated

import typer

from lexsteer.cli.observers import RecordOption, RerunOption, open_observers


def serve(
    config: Annotated[
        Path, typer.Argument(help="A YAML file of objectives, with a serve section.")
    ],
    upstream: Annotated[
        str, typer.Option(metavar="URL", help="The policy server: ws://host:port.")
    ],
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8001,
    host: Annotated[str, typer.Option(help="Any but loopback needs an API key.")] = "127.0.0.1",
    api_key: Annotated[
        str | None, typer.Option(envvar="LEXSTEER_API_KEY", help="What clients must send.")
    ] = None,
    upstream_api_key: Annotated[
        str | None,
        typer.Option(envvar="LEXSTEER_UPSTREAM_API_KEY", help="Sent upstream, not the client's."),
    ] = None,
    timeout: Annotated[float, typer.Option(help="Seconds until a request gets an error.")] = 10.0,
    max_message_mb: Annotated[float, typer.Option(help="The largest message.")] = 64.0,
    action_horizon: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Answer one row at a time, N from each chunk."),
    ] = None,
    warmup: Annotated[
        Path | None,
        typer.Option(metavar="CHUNKS.npz", help="Warm up on a file as for lexsteer steer."),
    ] = None,
    record: RecordOption = None,
    rerun: RerunOption = None,
) -> None:
    """Steer a remote policy, between an unmodified openpi client and server."""
    from lexsteer.serving import Proxy  # First, so that a missing extra is reported at once.

    # isort: split
    import torch

    from lexsteer.array_files import read_arrays
    from lexsteer.config import load_service

    logging.basicConfig(format="%(asctime)s %(message)s")
    torch.set_num_threads(1)  # The tensors are small, and clients already have a thread each.
    steerer, options = load_service(config)
    if warmup is not None:
        chunks, context = read_arrays(warmup, "candidates")
        first = steerer.warmup(chunks, context={"previous_path": None, **context})
        steerer.warmup(chunks, context={"previous_path": first.paths[0], **context})
    with ExitStack() as stack:
        proxy = Proxy(
            steerer,
            upstream,
            options | {"action_horizon": action_horizon},
            host=host,
            port=port,
            api_key=api_key,
            upstream_api_key=upstream_api_key,
            timeout=timeout,
            max_message_mb=max_message_mb,
        )
        steerer.observers += open_observers(stack, record, rerun)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        typer.echo(f"Listening on ws://{host}:{proxy.port}")
        with closing(proxy), suppress(KeyboardInterrupt):
            proxy.serve_forever()
