"""What a user should know about a result."""

import logging

_LOG = logging.getLogger(__name__)


class Notes:
    """Logs each sentence once, and keeps it for the result and the report."""

    def __init__(self) -> None:
        self.sentences: tuple[str, ...] = ()

    def add(self, sentence: str, level: int = logging.INFO) -> None:
        if sentence not in self.sentences:
            self.sentences += (sentence,)
            _LOG.log(level, "%s", sentence)

    def warn(self, sentence: str) -> None:
        self.add(sentence, logging.WARNING)
