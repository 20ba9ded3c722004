"""What all contests share: workers or Ray, a folder to resume from, records, a progress bar and a partial result."""

import os
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, NoReturn, TypeVar

from fatfish_agents.arena import saving
from fatfish_agents.arena.contest import Contest, PlayedBlock, Scoreboard
from fatfish_agents.arena.display import RESULT_FILE, as_json, plain
from fatfish_agents.arena.entrants import Entrant
from fatfish_agents.arena.results import Result
from fatfish_agents.runs.cluster import connected
from fatfish_agents.runs.folder import RunFolder, versions
from fatfish_agents.runs.progress import progress_bar
from fatfish_agents.runs.workers import run_tasks
from fatfish_env import AgentError, ArgumentError, FormatError, Rules
from fatfish_env.errors import error_context, escaped, shown
from fatfish_env.formats.reading import file_path
from fatfish_env.players.agent import AgentFailure
from fatfish_env.players.registry import runs_code, split_options
from fatfish_env.rules import LicenceNames, RulesLike, resolve_rules, rules_from_table
from fatfish_env.utils.checks import real_number
from fatfish_env.utils.files import write_atomically

Summary = TypeVar("Summary", bound=Result)

_KINDS = ("match", "comparison", "tournament")
_SETTINGS_VERSION = 1


@dataclass
class Host:
    """Where a contest of one `kind` is played and saved. The other arguments are those of `match`.

    Attributes:
        saved: The settings of the contest that is resumed, from ``KIND.json``; empty for a new one.
    """

    kind: str
    workers: int = 1
    ray: str | None = None
    gpus: float | None = None
    move_timeout: float | None = None
    out: str | os.PathLike[str] | None = None
    resume: bool = False
    trust: bool = False
    progress: bool = True

    def __post_init__(self) -> None:
        if self.resume and self.out is None:
            raise ArgumentError(f"to resume, name the {self.kind}'s folder with --out")
        if self.gpus is not None:
            if self.ray is None:
                raise ArgumentError("gpus goes with a Ray address: local processes see all GPUs")
            self.gpus = real_number("gpus", self.gpus, 0, exclusive=True)
        if self.move_timeout is not None:
            self.move_timeout = real_number("move_timeout", self.move_timeout, 0, exclusive=True)
        self.folder = None if self.out is None else RunFolder(file_path(self.out), self.kind)
        self._settings_name = f"{self.kind}.json"
        self._format = f"fatfish-{self.kind}-settings"
        self.saved = self._read_settings()

    def setting(self, name: str, given: Any, default: Any = None) -> Any:
        """Return a setting: as given, else as saved, else its default."""
        return next((value for value in (given, self.saved.get(name)) if value is not None), default)

    def rules(self, rules: RulesLike, players: int | None, licences: LicenceNames | int | None) -> Rules:
        """Return the rules as given, else as saved."""
        if rules is None and self.folder is not None and self.saved:
            with error_context(self.folder.path / self._settings_name):
                if not isinstance(self.saved.get("rules"), dict):
                    raise FormatError("its rules are damaged")
                rules = rules_from_table(self.saved["rules"])
        return resolve_rules(rules, players=players, licences=licences)

    def refuse_missing_agent(self) -> NoReturn:
        """Raise the error that an agent was neither given nor saved."""
        if self.folder is not None and self.resume:
            raise ArgumentError(f"{self.folder.path} holds no {self.kind} to resume: name the agents to start one")
        raise ArgumentError(f"an agent is missing: name it, or give --resume and the --out folder of a {self.kind}")

    def saved_source(self, place: int) -> str:
        """Return the text that names one of the saved agents. One that would run code needs trust."""
        assert self.folder is not None
        with error_context(self.folder.path / self._settings_name):
            if place >= len(self.saved["agents"]):
                raise FormatError("its list of agents is damaged")
            agent = self.saved["agents"][place]
            if agent["source"] is None:
                raise AgentError(f"agent {shown(agent['name'])} was an object: pass all the agents again")
            if runs_code(agent["source"]) and not self.trust:
                raise AgentError(f"it names the code {shown(agent['source'])}: to run it, pass --trust")
        return str(agent["source"])

    def recorder(self, record: str | os.PathLike[str] | None, overwrite: bool) -> saving.MatchRecorder | None:
        """Return what writes a match's games to the file `record`, if there is one."""
        if record is None:
            if self.saved.get("recorded"):
                raise ArgumentError(f"the match in {self.out} was recorded: name its file again with --record")
            return None
        path = file_path(record)
        is_in_folder = self.folder is not None and path.resolve().parent == self.folder.path.resolve()
        own_files = (self._settings_name, saving.BLOCKS_FILE, RESULT_FILE, "table.csv")
        if is_in_folder and path.resolve().name.lower() in own_files:
            raise ArgumentError(f"the match saves its own {path.name} in {self.out}: give the record another name")
        return saving.MatchRecorder(path, overwrite)

    def play(
        self,
        contest: Contest,
        settings: dict[str, Any],
        summarise: Callable[[Scoreboard], Summary],
        *,
        recorder: saving.MatchRecorder | None = None,
        pinned: Collection[int] = (),
        outdated: Collection[int] = (),
    ) -> Summary:
        """Play what the folder lacks, and return the summary.

        Args:
            contest: What to play.
            settings: What a resume must agree with. Its ``agents`` are as `listed` returns them.
            summarise: Makes the result, also of the deals that were finished before an agent failed.
            recorder: Gets the games.
            pinned: The entrants that are known to be unchanged. All others must play their saved games as they did.
            outdated: The matchups whose saved blocks are not to be used.
        """
        board = Scoreboard(contest)
        fresh = self._run(contest.play, board.missing())  # This only checks the settings: it plays as it is read.
        arriving: Iterator[PlayedBlock] = (played for _, played in fresh)
        with ExitStack() as stack:
            if self.ray is not None:
                stack.enter_context(connected(self.ray, with_gpus=self.gpus is not None))
            stack.enter_context(closing(fresh))
            saved = []
            if self.folder is not None:
                self._claim(self.folder, plain(settings), stack)
                file = saving.BlockFile(self.folder.path / saving.BLOCKS_FILE, contest)
                saved = file.saved = [block for block in file.saved if block.matchup not in outdated]
                self._check_agents(self.folder, file, set(range(len(contest.entrants))).difference(pinned))
            if not saved and (trials := contest.trial_blocks()):
                list(self._run(contest.play, trials))
            if recorder is not None:
                saved = stack.enter_context(recorder.opened(contest, saved, bool(self.saved)))
            if self.folder is not None:
                if not self.saved:
                    content = {"format": self._format, "version": _SETTINGS_VERSION, **settings, "versions": versions()}
                    write_atomically(self.folder.path / self._settings_name, as_json(plain(content)))
                arriving = chain(map(file.load, saved), map(file.add, arriving))
            try:
                self._count(arriving, board, recorder.write if recorder else lambda played: None)
            except AgentFailure as failure:
                failure.partial = summarise(board) if any(board.deals) else None
                raise
            fresh.close()
            result = summarise(board)
            if self.folder is not None:
                self.folder.write_outputs(result._files())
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

    def _read_settings(self) -> dict[str, Any]:
        if self.folder is None or not self.resume:
            return {}
        settings = self.folder.read_settings(self._settings_name, self._format, _SETTINGS_VERSION)
        agents = settings.get("agents")
        if settings and not (isinstance(agents, list) and all(map(_is_listed_agent, agents))):
            raise FormatError(f"{self.folder.path / self._settings_name}: its list of agents is damaged")
        return settings

    def _claim(self, folder: RunFolder, settings: dict[str, Any], stack: ExitStack) -> None:
        """Hold a folder that has no games yet, or that is resumed with the same settings."""
        self._refuse_used(folder)
        stack.enter_context(folder.claimed())
        self._refuse_used(folder)  # again, now that nobody else can begin
        self.saved = self._read_settings()
        if not self.saved:
            return
        before, after = ([agent["name"] for agent in each["agents"]] for each in (self.saved, settings))
        if before != after:
            with folder.resuming():
                raise ArgumentError(escaped(f"its agents were {', '.join(before)}, not {', '.join(after)}"))
        folder.refuse_changes(self.saved, {name: value for name, value in settings.items() if name != "agents"})
        for old, new in zip(self.saved["agents"], settings["agents"], strict=True):
            known = old.keys() & new.keys() - {"name", "source"}  # Earlier releases saved nothing else.
            old_facts, new_facts = ({key: each[key] for key in known} | _options(each) for each in (old, new))
            folder.refuse_changes({f"agent {old['name']}": old_facts}, {f"agent {old['name']}": new_facts})

    def _refuse_used(self, folder: RunFolder) -> None:
        with error_context(f"cannot use the folder {folder.path}"):
            names = folder.names
            if self._settings_name in names:
                if not self.resume and len(names) > 1:  # Settings alone are left by a failure in the first block.
                    raise ArgumentError(
                        f"it holds a {self.kind} already: continue that with --resume, or choose another folder"
                    )
            elif names:
                other = next((f"a {kind}" for kind in _KINDS if f"{kind}.json" in names), f"no {self.kind}")
                raise ArgumentError(f"it is not empty, and holds {other}: choose another folder")

    def _check_agents(self, folder: RunFolder, file: saving.BlockFile, suspects: set[int]) -> None:
        blocks = saving.blocks_to_play_again(file.contest, file.saved, suspects)
        reruns = {}
        if blocks:
            with progress_bar("Checking the agents on saved deals", self.progress) as show:
                for index, found in self._run(partial(saving.play_again, file.contest), map(file.load, blocks)):
                    reruns[blocks[index]] = found
                    show(len(reruns) / len(blocks), "")
        with folder.resuming():
            saving.refuse_changed_agents(file.contest, file.saved, suspects, reruns)


def listed(entrant: Entrant) -> dict[str, Any]:
    """Return what a contest's settings say of an agent. A resume compares all of it but the source's path."""
    facts: dict[str, Any] = {"name": entrant.name, "source": entrant.source, "weights": entrant.weights}
    if entrant.is_ours and isinstance(settings := getattr(entrant.agent, "settings", None), dict):
        facts["settings"] = settings
    return facts


def _is_listed_agent(agent: object) -> bool:
    if not isinstance(agent, dict):
        return False
    return isinstance(agent.get("name"), str) and isinstance(agent.get("source", 0), str | None)


def _options(agent: dict[str, Any]) -> dict[str, Any]:
    options = split_options(agent["source"] or "")[1]
    return {f"option {key}": value for key, value in options.items() if key != "trust"}
