"""What tournaments and the standard suite share: playing many tables with a folder, a progress bar and a result."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from fatfish_agents.arena.blocks import Contest, Played
from fatfish_agents.arena.results import SuiteResult, TournamentResult
from fatfish_agents.arena.running import Run
from fatfish_agents.arena.saving import opened
from fatfish_agents.progress import progress_bar
from fatfish_env.formats.storage import write_atomically
from fatfish_env.players.agent import AgentFailure

Result = TypeVar("Result", TournamentResult, SuiteResult)


@dataclass(frozen=True)
class Host:
    """Where and how a contest is played. None of this changes its result."""

    workers: int
    ray: str | None
    move_timeout: float | None
    out: Path | None
    resume: bool
    progress: bool

    def play(self, contest: Contest, settings: dict[str, Any], summarise: Callable[[Run], Result]) -> Result:
        """Play what the folder lacks, and return the summary. A resumed contest must have the same `settings`."""
        run = Run(contest)
        results = run.start(self.workers, self.ray)
        with nullcontext() if self.out is None else opened(self.out, contest, settings, self.resume) as folder:
            if folder is not None:
                run.restore(folder.saved_blocks(contest))
            with progress_bar("Tournament", self.progress) as show:

                def arrived(played: Played) -> None:
                    if folder is not None:
                        folder.add(played)

                def counted(played: Played) -> bool:
                    show(run.share_done, f"{sum(run.deals):,} deals")
                    return False

                try:
                    run.collect(results, arrived, counted)
                except AgentFailure as failure:
                    failure.partial = summarise(run) if any(run.deals) else None
                    raise
            result = summarise(run)
            if folder is not None:
                for name, content in result._files().items():
                    write_atomically(folder.path / name, content)
        return result
