"""The private part of gRPC: the class of its servers."""

import grpc._server


def listen_on_loopback_only() -> None:
    """Makes every server of this process that asks for all interfaces listen on 127.0.0.1."""
    listen = grpc._server._Server.add_insecure_port
    grpc._server._Server.add_insecure_port = lambda server, address: listen(
        server, address.replace("[::]", "127.0.0.1")
    )
