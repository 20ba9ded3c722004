"""What all contests share: their settings, workers or Ray, a folder to resume from, records and a partial result."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, fields, replace
from enum import Enum
from functools import partial
from itertools import chain
from typing import Any, Self, TypeVar, cast

from fatfish_agents import migrations
from fatfish_agents.arena.contest import Block, Contest, PlayedBlock, Scoreboard
from fatfish_agents.arena.display import as_json
from fatfish_agents.arena.results import RESULT_FILE, Result, read_result
from fatfish_agents.arena.saving import ContestFolder, MatchRecorder
from fatfish_agents.runs.cluster import connected
from fatfish_agents.runs.folder import refuse_as_changed, warn_unchecked
from fatfish_agents.runs.progress import progress_bar
from fatfish_agents.runs.workers import run_tasks
from fatfish_env import AgentError, ArgumentError, FormatError, Rules
from fatfish_env.contracts import is_repeatable
from fatfish_env.errors import error_context, shown, unknown
from fatfish_env.formats.reading import FilePath, file_path
from fatfish_env.players.agent import AgentFailure
from fatfish_env.players.registry import runs_code
from fatfish_env.rules import LicenceNames, RulesLike, resolve_rules, rules_from_table
from fatfish_env.utils.checks import flag, real_number, whole_number

Summary = TypeVar("Summary", bound=Result)

_GAMES_TO_CHECK = 100
"""So many of an agent's games are played again under each of the rules, but at most half of its saved blocks."""
_NO_TIMEOUT = 1e9


@dataclass
class Host:
    """Runs a contest of one `kind`. The other arguments are the options that all kinds share, as `match` has them."""

    kind: str
    players: int | None = None
    licences: LicenceNames | int | None = None
    rules: RulesLike = None
    deals: int | None = None
    seed: int | None = None
    block_size: int | None = None
    workers: int = 1
    ray: str | None = None
    gpus: float | None = None
    move_timeout: float | None = None
    out: FilePath | None = None
    resume: bool = False
    trust: bool = False
    progress: bool = True

    @classmethod
    def from_options(cls, kind: str, options: dict[str, Any], own: Iterable[str]) -> Self:
        """Return the host for a function's ``**options``. A misspelt one may have meant one of its `own` keywords."""
        shared = [field.name for field in fields(cls) if field.name != "kind"]
        for name in options:
            if name not in shared:
                raise TypeError(unknown(f"{kind} keyword", name, [*own, *shared]))
        return cls(kind, **options)

    def __post_init__(self) -> None:
        self.resume = flag("resume", self.resume, False)
        self.trust = flag("trust", self.trust, False)
        if self.resume and self.out is None:
            raise ArgumentError(f"to resume, name the {self.kind}'s folder with --out")
        if self.gpus is not None:
            if self.ray is None:
                raise ArgumentError("gpus goes with a Ray address: local processes see all GPUs")
            self.gpus = real_number("gpus", self.gpus, 0, exclusive=True)
        if self.move_timeout is not None:
            self.move_timeout = real_number("move_timeout", self.move_timeout, 0, exclusive=True)
        self.folder = None if self.out is None else ContestFolder(file_path(self.out), self.kind, self.resume)

    @property
    def saved(self) -> dict[str, Any]:
        """The settings of the contest that is resumed; empty for a new one."""
        return self.folder.settings if self.folder else {}

    def number(self, name: str, default: int, low: int, high: int | None = None) -> int:
        """Return the option `deals`, `seed` or `block_size`: as given, else as saved, else its default."""
        choices = (getattr(self, name), self.saved.get(name), default)
        return whole_number(name, next(value for value in choices if value is not None), low, high)

    def resolved_rules(self) -> Rules:
        """Return the rules as given, else as saved."""
        rules = self.rules
        if rules is None and self.folder and self.saved:
            with error_context(self.folder.settings_file):
                if not isinstance(self.saved.get("rules"), dict):
                    raise FormatError("its rules are damaged")
                rules = rules_from_table(self.saved["rules"])
        return resolve_rules(rules, players=self.players, licences=self.licences)

    def saved_agent(self, place: int) -> tuple[str, str]:
        """Return the name and the source of an agent that was not given. One that would run code needs trust."""
        if not self.folder or not self.resume:
            raise ArgumentError(f"an agent is missing: name it, or give --resume and the --out folder of a {self.kind}")
        if place >= len(self.saved.get("agents", ())):
            raise ArgumentError(f"{self.folder.path} holds no {self.kind} to resume: name the agents to start one")
        agent = self.saved["agents"][place]
        with error_context(self.folder.settings_file):
            if agent["source"] is None:
                raise AgentError(f"agent {shown(agent['name'])} was an object: pass all the agents again")
            if runs_code(agent["source"]) and not self.trust:
                raise AgentError(f"it names the code {shown(agent['source'])}: to run it, pass --trust")
        return agent["name"], agent["source"]

    def play(
        self,
        contest: Contest,
        settings: dict[str, Any],
        summarise: Callable[[Scoreboard], Summary],
        recorder: MatchRecorder | None = None,
        pinned: Collection[int] = (),
    ) -> Summary:
        """Play what the folder lacks, and return the summary.

        Args:
            contest: What to play.
            settings: What a resume must agree with. Its ``agents`` are as `Entrant.listed` returns them.
            summarise: Makes the result, also of the deals that were finished before an agent failed.
            recorder: Gets the games.
            pinned: The entrants that are known to be unchanged. All others must play their saved games as they did.
        """
        folder = self.folder
        board = Scoreboard(contest)
        fresh = self._run(contest.play, board.missing())  # This only checks the settings: it plays as it is read.
        arriving: Iterator[PlayedBlock] = (played for _, played in fresh)
        with ExitStack() as stack:
            if self.ray is not None:
                stack.enter_context(connected(self.ray, with_gpus=self.gpus is not None))
            stack.enter_context(closing(fresh))
            saved = []
            if folder:
                stack.enter_context(folder.held(contest, settings))
            if folder and self.saved:
                with migrations.upgrading_contest(folder, settings["agents"], recorder) as goes_on:
                    if not goes_on:
                        return cast(Summary, read_result(folder.path))
                    self._check_agents(folder, set(range(len(contest.entrants))).difference(pinned))
                saved = sorted(folder.lines)
            if not saved and (trials := contest.trial_blocks()):
                list(self._run(contest.play, trials))
            if recorder:
                saved = stack.enter_context(recorder.opened(contest, saved, bool(self.saved)))
            if folder:
                if not self.saved:
                    folder.write_settings(settings)
                arriving = chain(map(folder.load, saved), map(folder.add, arriving))
            try:
                self._count(arriving, board, recorder.write if recorder else lambda played: None)
            except AgentFailure as failure:
                failure.partial = summarise(board) if any(board.deals) else None
                raise
            fresh.close()
            result = summarise(board)
            if folder:
                folder.write_outputs({RESULT_FILE: as_json(result.to_dict()), **result._files()})
        return result

    def _run(self, function: Callable[[Any], Any], tasks: Iterable[Any]) -> Generator[tuple[int, Any], None, None]:
        isolate = self.move_timeout is not None
        return run_tasks(function, tasks, workers=self.workers, ray=self.ray, gpus=self.gpus or 0, isolate=isolate)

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

    def _check_agents(self, folder: ContestFolder, suspects: set[int]) -> None:
        """Play some saved blocks again. Refuse an agent that has changed, and warn of one that cannot be checked."""
        contest = folder.contest
        blocks = _blocks_to_play_again(contest, folder.lines, suspects)
        found: dict[_Rerun, list[Block]] = defaultdict(list)
        if blocks:
            with progress_bar("Checking the agents on saved deals", self.progress) as show:
                reruns = self._run(partial(_play_again, contest), map(folder.load, blocks))
                for done, (index, rerun) in enumerate(reruns, 1):
                    found[rerun].append(blocks[index])
                    show(done / len(blocks), "")

        def names(blocks: Iterable[Block]) -> set[str]:
            """Return who may have made these blocks differ. The scripted agents never change."""
            agents = {agent for block in blocks for agent in contest.matchups[block.matchup].agents} & suspects
            return {contest.entrants[agent].name for agent in agents if not contest.entrants[agent].is_scripted}

        # An agent that seldom strays may repeat itself by chance, so one unrepeatable block excuses its others.
        unrepeatable = names(found[_Rerun.UNREPEATABLE])
        for block in found[_Rerun.CHANGED]:
            if not names([block]) & unrepeatable:
                with folder.resuming():
                    refuse_as_changed(sorted(names([block]) or (entrant.name for entrant in contest.entrants)))
        if unchecked := unrepeatable | (names(folder.lines) - names(blocks)):
            warn_unchecked(sorted(unchecked))


class _Rerun(Enum):
    """How a saved block came out when it was played again."""

    SAME = "as it was saved"
    CHANGED = "otherwise, and twice alike"
    UNREPEATABLE = "otherwise each time"


def _blocks_to_play_again(contest: Contest, saved: Iterable[Block], suspects: set[int]) -> list[Block]:
    """Choose saved blocks for each suspect. Those against scripted agents are quickest, and tell who has changed."""

    def slowness(block: Block) -> tuple[int, int, int]:
        agents = contest.matchups[block.matchup].agents
        return sum(not contest.entrants[agent].is_scripted for agent in agents), block.first, block.matchup

    candidates: dict[tuple[int, Rules], list[Block]] = defaultdict(list)
    for block in sorted(saved, key=slowness):
        matchup = contest.matchups[block.matchup]
        if all(is_repeatable(contest.entrants[agent].agent) for agent in matchup.agents):
            for agent in suspects.intersection(matchup.agents):
                candidates[agent, matchup.rules].append(block)
    chosen: set[Block] = set()
    for (_, rules), blocks in candidates.items():
        enough = math.ceil(_GAMES_TO_CHECK / (blocks[0].deals * rules.players))
        chosen.update(blocks[: max(1, min(enough, len(blocks) // 2))])
    return sorted(chosen)


def _play_again(contest: Contest, saved: PlayedBlock) -> _Rerun:
    """Play a saved block again: once if it comes out as it did, and otherwise until the reason is known."""
    again = contest.play(saved.block).tally
    if again.has_same_games(saved.tally):
        return _Rerun.SAME
    if not contest.play(saved.block).tally.has_same_games(again):
        return _Rerun.UNREPEATABLE
    # A timeout splits the batches, which may alter an agent's random draws. The first run may have differed in that.
    other_batches = replace(contest, move_timeout=_NO_TIMEOUT if contest.move_timeout is None else None)
    return _Rerun.SAME if other_batches.play(saved.block).tally.has_same_games(saved.tally) else _Rerun.CHANGED
