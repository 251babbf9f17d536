"""Bringing a task's warnings and expected failures back from another process."""

import logging
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from typing import Any, NamedTuple

from downscale.errors import DownscaleError

_records: ContextVar[list[logging.LogRecord]] = ContextVar("records")


class Reply(NamedTuple):
    records: list[logging.LogRecord]
    result: Any
    error: DownscaleError | None

    def unpack(self) -> Any:
        """In the command's process: log what the task logged, then return its result or raise its error."""
        for record in self.records:
            logger = logging.getLogger(record.name)
            if logger.isEnabledFor(record.levelno):
                logger.handle(record)
        if self.error:
            raise self.error
        return self.result


class _Keeper(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        record.msg, record.args, record.exc_info = record.getMessage(), None, None
        _records.get([]).append(record)


def keep_logs() -> None:
    """In a worker, once: send this package's log to the replies."""
    logger = logging.getLogger("downscale")
    logger.handlers, logger.propagate = [_Keeper()], False
    logger.setLevel(logging.DEBUG)


def answer(function: Callable[[Any], Any], item: Any) -> Reply:
    """In a worker: run one task."""
    records: list[logging.LogRecord] = []
    context = copy_context()
    context.run(_records.set, records)
    try:
        return Reply(records, context.run(function, item), None)
    except DownscaleError as error:
        return Reply(records, None, error)
