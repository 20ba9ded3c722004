"""What all contests share: workers or Ray, a folder to resume from, records, a progress bar and a partial result."""

import math
import os
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain
from typing import Any, NoReturn, Protocol, TypeVar

from fatfish_agents.arena import resuming
from fatfish_agents.arena.blocks import Contest, PlayedBlock
from fatfish_agents.arena.recording import MatchRecorder
from fatfish_agents.arena.saving import Folder
from fatfish_agents.arena.scoreboard import Scoreboard
from fatfish_agents.runs.cluster import connected
from fatfish_agents.runs.progress import progress_bar
from fatfish_agents.runs.workers import run_tasks
from fatfish_env import AgentError, ArgumentError, FormatError, Rules
from fatfish_env.errors import error_context, shown
from fatfish_env.formats.reading import file_path
from fatfish_env.players.agent import AgentFailure
from fatfish_env.players.registry import runs_code
from fatfish_env.rules import LicenceNames, RulesLike, resolve_rules, rules_from_table


class _HasFiles(Protocol):
    def _files(self) -> dict[str, bytes]: ...


Result = TypeVar("Result", bound=_HasFiles)


class Host:
    """Where a contest of one `kind` is played and saved. The other arguments are those of `match`.

    `saved` has the settings of the contest that is resumed, and is empty for a new one.
    """

    def __init__(
        self,
        kind: str,
        *,
        workers: int,
        ray: str | None,
        gpus: float | None,
        move_timeout: float | None,
        out: str | os.PathLike[str] | None,
        resume: bool,
        trust: bool,
        progress: bool,
    ) -> None:
        if resume and out is None:
            raise ArgumentError(f"to resume, name the {kind}'s folder with --out")
        if gpus is not None and ray is None:
            raise ArgumentError("gpus goes with a Ray address: local processes see all GPUs")
        self.kind, self.workers, self.ray, self.trust, self.progress = kind, workers, ray, trust, progress
        self.gpus, self.move_timeout = positive_number("gpus", gpus) or 0, positive_number("move_timeout", move_timeout)
        self.folder = None if out is None else Folder(file_path(out), kind, resume)
        self.saved = {} if self.folder is None else self.folder.saved

    def setting(self, name: str, given: Any, default: Any = None) -> Any:
        """Return a setting: as given, else as saved, else its default."""
        return next((value for value in (given, self.saved.get(name)) if value is not None), default)

    def rules(self, rules: RulesLike, players: int | None, licences: LicenceNames | int | None) -> Rules:
        """Return the rules as given, else as saved."""
        if rules is None and self.folder is not None and self.saved:
            with error_context(self.folder.settings_file):
                if not isinstance(self.saved.get("rules"), dict):
                    raise FormatError("its rules are damaged")
                rules = rules_from_table(self.saved["rules"])
        return resolve_rules(rules, players=players, licences=licences)

    def refuse_missing_agent(self) -> NoReturn:
        """Raise the error that an agent was neither given nor saved."""
        if self.folder is not None and self.folder.resume:
            raise ArgumentError(f"{self.folder.path} holds no {self.kind} to resume: name the agents to start one")
        raise ArgumentError(f"an agent is missing: name it, or give --resume and the --out folder of a {self.kind}")

    def saved_source(self, place: int) -> str:
        """Return the text that names one of the saved agents. One that would run code needs trust."""
        assert self.folder is not None
        with error_context(self.folder.settings_file):
            if place >= len(self.saved["agents"]):
                raise FormatError("its list of agents is damaged")
            name, source = (self.saved["agents"][place][key] for key in ("name", "source"))
            if source is None:
                raise AgentError(f"agent {shown(name)} was an object: pass all the agents again")
            if runs_code(source) and not self.trust:
                raise AgentError(f"it names the code {shown(source)}: to run it, pass --trust")
        return str(source)

    def play(
        self,
        contest: Contest,
        settings: dict[str, Any],
        summarise: Callable[[Scoreboard], Result],
        *,
        recorder: MatchRecorder | None = None,
        pinned: Collection[int] = (),
    ) -> Result:
        """Play what the folder lacks, and return the summary.

        A resumed contest must have the same `settings`, and its entrants, apart from the `pinned` ones, must play as
        they did.
        """
        board, folder = Scoreboard(contest), self.folder
        fresh = self._run(contest.play, board.missing())  # This only checks the settings: it plays as it is read.
        with ExitStack() as stack:
            if self.ray is not None:
                stack.enter_context(connected(self.ray, with_gpus=self.gpus > 0))
            stack.enter_context(closing(fresh))
            saved = []
            if folder is not None:
                stack.enter_context(folder.held(contest, settings))
                self._check_agents(contest, folder, set(range(len(contest.entrants))).difference(pinned))
                saved = folder.blocks
            if not saved and (trials := contest.trial_blocks()):
                list(self._run(contest.play, trials))
            if recorder is not None:
                saved = stack.enter_context(recorder.opened(contest, saved, bool(self.saved)))
            arriving: Iterator[PlayedBlock] = (played for _, played in fresh)
            if folder is not None:
                folder.begin()
                arriving = chain(map(folder.load, saved), _saving(arriving, folder))
            try:
                self._count(arriving, board, recorder.write if recorder else lambda played: None)
            except AgentFailure as failure:
                failure.partial = summarise(board) if any(board.deals) else None
                raise
            fresh.close()
            result = summarise(board)
            if folder is not None:
                folder.write_results(result._files())
        return result

    def _run(self, function: Callable[[Any], Any], tasks: Iterable[Any]) -> Generator[tuple[int, Any], None, None]:
        isolate = self.move_timeout is not None
        return run_tasks(function, tasks, workers=self.workers, ray=self.ray, gpus=self.gpus, isolate=isolate)

    def _check_agents(self, contest: Contest, folder: Folder, suspects: set[int]) -> None:
        blocks, reruns = resuming.blocks_to_play_again(contest, folder.blocks, suspects), {}
        if blocks:
            with progress_bar("Checking the agents on saved deals", self.progress) as show:
                for index, rerun in self._run(partial(resuming.play_again, contest), map(folder.load, blocks)):
                    reruns[blocks[index]] = rerun
                    show(len(reruns) / len(blocks), "")
        with error_context(f"cannot resume {folder.path}"):
            resuming.refuse_changed_agents(contest, folder.blocks, suspects, reruns)

    def _count(self, arriving: Iterator[PlayedBlock], board: Scoreboard, record: Callable[[PlayedBlock], None]) -> None:
        with progress_bar(self.kind.capitalize(), self.progress) as show:
            while not board.is_precise:
                try:
                    played = next(arriving, None)
                except BaseException:
                    for counted in board.count_waiting():
                        record(counted)
                    raise
                if played is None:
                    return
                for counted in board.add(played):
                    record(counted)
                show(*board.progress())


def _saving(arriving: Iterator[PlayedBlock], folder: Folder) -> Iterator[PlayedBlock]:
    for played in arriving:
        folder.add(played)
        yield played


def positive_number(what: str, value: object, below: float = math.inf) -> float | None:
    """Return an optional setting, if it is None or a number above 0 and under `below`."""
    if value is None:
        return None
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 < value < below:
        return float(value)
    limit = f" and below {below:g}" if below < math.inf else ""
    raise ArgumentError(f"{what} must be a number above 0{limit}, not {shown(value)}")
