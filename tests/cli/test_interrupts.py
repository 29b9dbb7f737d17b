import contextlib
import signal

import click
import pytest

from maskrecords import DataError


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("afterwards", [None, DataError("A damaged model."), ValueError()])
def test_a_command_ends_as_aborted_although_a_library_caught_the_interrupt(cli, sent, afterwards):
    @click.command()
    def careless():
        with contextlib.suppress(KeyboardInterrupt):
            signal.raise_signal(sent)
        if afterwards:
            raise afterwards

    outcome = cli(command=careless)
    assert (outcome.status, outcome.err) == (1, "Aborted!\n")
