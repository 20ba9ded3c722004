"""Something that threads change and a page follows. All slow work runs in threads, so that no request waits."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from typing import Any

from fatfish_agents.play.page import Data
from fatfish_env import FatFishError
from fatfish_env.errors import escaped
from fatfish_env.players.agent import AgentFailure

WAIT_SECONDS = 1.0
"""How long a request waits for a change."""

_log = logging.getLogger(__name__)


class Watched:
    """Each change gives it a new version, for which a request can wait."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._version = 0
        self._is_closed = False
        self._watched_at = time.monotonic()

    def close(self) -> None:
        """Give up the work in the background."""
        with self._changed:
            self._is_closed = True
            self._announce()

    def _announce(self) -> None:
        self._version += 1
        self._changed.notify_all()

    def _wait_for_news(self, version: int | None) -> None:
        self._watched_at = time.monotonic()
        self._changed.notify_all()
        self._changed.wait_for(lambda: self._version != version, WAIT_SECONDS)

    def _in_background(self, status: Data, work: Iterable[Any], take: Callable[[Any], None] = lambda _: None) -> None:
        """Pass each result of a generator to `take`, under the lock. `status` gets ``is_done`` and any ``failure``."""

        def run() -> None:
            failure = None
            try:
                for result in work:
                    with self._changed:
                        if self._is_closed:
                            break
                        take(result)
                        self._announce()
            except Exception as error:
                _log.error("%s", escaped(str(error)), exc_info=not isinstance(error, FatFishError))
                failure = escaped(error.cause if isinstance(error, AgentFailure) else str(error) or repr(error))
            with self._changed:
                status.update(is_done=True, failure=failure)
                self._announce()

        status.update(is_done=False, failure=None)
        threading.Thread(target=run, daemon=True).start()  # An agent that hangs must not keep the program alive.
