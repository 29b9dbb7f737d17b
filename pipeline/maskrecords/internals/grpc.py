"""The private part of gRPC: the class of its servers."""

import contextlib
from collections.abc import Iterator

import grpc._server


@contextlib.contextmanager
def listening_on_loopback_only() -> Iterator[None]:
    """Makes every server that asks for all interfaces within the block listen on 127.0.0.1."""
    listen = grpc._server._Server.add_insecure_port
    grpc._server._Server.add_insecure_port = lambda server, address: listen(
        server, address.replace("[::]", "127.0.0.1")
    )
    try:
        yield
    finally:
        grpc._server._Server.add_insecure_port = listen
