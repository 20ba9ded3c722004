"""A record as one self-contained web page."""

import os
from dataclasses import dataclass, field
from html import escape
from pathlib import Path

from fatfish_agents.analysis.judge import PLAYOUTS, Verdict, judge_turns
from fatfish_agents.analysis.story import PlayedTurn, play_turns
from fatfish_agents.play.page_data import Timeline, review_data
from fatfish_agents.play.page_file import REPLAY_TITLE, page_html
from fatfish_agents.runs.progress import progress_bar
from fatfish_env import ArgumentError, Record, make_agent
from fatfish_env.errors import shown
from fatfish_env.players.agent import agent_name
from fatfish_env.players.registry import AgentLike
from fatfish_env.utils.checks import whole_number


@dataclass(frozen=True)
class Replay:
    """The page of one game. A notebook shows it.

    Attributes:
        html: The page, which needs no server and no other file.
        turns: The game's turns. ``turn.told()`` puts one into words.
        verdicts: The judge's verdict on each turn, or None where there is none.
    """

    html: str = field(repr=False)
    turns: tuple[PlayedTurn, ...] = field(repr=False)
    verdicts: tuple[Verdict | None, ...] = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to a file."""
        Path(path).expanduser().write_text(self.html, "ascii")

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and keys to itself.
        settings = f'title="{REPLAY_TITLE}" sandbox="allow-scripts" style="width:100%;height:720px;border:0"'
        return f'<iframe {settings} srcdoc="{escape(self.html)}"></iframe>'


def replay(
    record: Record,
    *,
    seat: int | None = None,
    judge: AgentLike | None = None,
    playouts: int = PLAYOUTS,
    seed: int = 0,
    progress: bool = False,
) -> Replay:
    """Return a page that goes through a recorded game turn by turn, with a review if there is a judge.

    Args:
        record: The game, such as ``game.record()``.
        seat: Put into the page only what this seat knew. By default every hand is open.
        judge: The agent that rates each turn, by playing the game out for all seats. Choose a quick one, like ``ppo``.
        playouts: How often the judge plays a turn out.
        seed: Fixes the judge's choices, and the hidden cards that it tries.
        progress: Whether to show a bar on standard error.
    """
    if not isinstance(record, Record):
        raise ArgumentError(f"only a Record can be replayed, such as game.record(), not {shown(record)}")
    playouts, seed, seats = whole_number("playouts", playouts, 2), whole_number("seed", seed, 0), record.rules.players
    seat = None if seat is None else whole_number("seat", seat, 0, seats - 1)
    game = record.replay(0)
    turns = tuple(play_turns(game, record.actions))
    verdicts: list[Verdict | None] = [None] * len(turns)
    if judge is not None:
        judged = judge_turns(turns, range(seats) if seat is None else [seat], make_agent(judge), playouts, seed)
        with progress_bar("judging", progress) as update:
            for number, verdict in enumerate(judged):
                verdicts[number] = verdict
                update((number + 1) / len(turns), "")
    review = None if judge is None else review_data(agent_name(judge), playouts)
    data = Timeline(seat).data(game, turns, verdicts, record.agents) | {"review": review}
    return Replay(page_html(data), turns, tuple(verdicts))
