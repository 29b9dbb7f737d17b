"""What a data loader's worker process does."""


def serve(samples, connection):
    while (index := connection.recv()) is not None:
        connection.send(samples[index])
