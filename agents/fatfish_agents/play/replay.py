"""A record as one self-contained web page."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from fatfish_agents.analysis.judge import COSTLY_POINTS, Verdict, judge_turn
from fatfish_agents.analysis.story import PlayedTurn, play_turns
from fatfish_agents.progress import progress_bar
from fatfish_env import Game, Record, make_agent
from fatfish_env.errors import ArgumentError, shown
from fatfish_env.players.agent import agent_name
from fatfish_env.players.registry import AgentLike
from fatfish_env.render import svg
from fatfish_env.render.scene import arrange
from fatfish_env.render.sight import look, printable
from fatfish_env.utils.checks import whole_number


@dataclass(frozen=True)
class Replay:
    """The page's `html`, and the `turns` that it tells of with the judge's `verdicts`. A notebook shows the page."""

    html: str = field(repr=False)
    turns: tuple[PlayedTurn, ...] = field(repr=False)
    verdicts: tuple[Verdict | None, ...] = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to a file."""
        Path(path).expanduser().write_text(self.html, "ascii")

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and keys to itself.
        settings = 'title="Fat Fish replay" sandbox="allow-scripts" style="width:100%;height:860px;border:0"'
        return f'<iframe {settings} srcdoc="{escape(self.html)}"></iframe>'


def replay(
    record: Record,
    *,
    seat: int | None = None,
    judge: AgentLike | None = None,
    playouts: int = 200,
    seed: int = 0,
    progress: bool = False,
) -> Replay:
    """Return a page that steps through a record, as `seat` saw it or with every hand open.

    With a `judge`, each turn is rated by `playouts` games in which that agent plays on for all seats.
    """
    if not isinstance(record, Record):
        raise ArgumentError(f"only a Record can be replayed, such as game.record(), not {shown(record)}")
    playouts, rng = whole_number("playouts", playouts, 2), np.random.default_rng(whole_number("seed", seed, 0))
    names = [printable(name) for name in record.agents or [""] * record.rules.players]
    turns = tuple(play_turns(record.replay(0), record.actions))
    picture, frames = _frames(record.replay(0), turns, seat, names)
    verdicts: list[Verdict | None] = [None] * len(turns)
    if judge is not None:
        agent = make_agent(judge)
        with progress_bar("judging", progress) as update:
            for index, turn in enumerate(turns):
                if turn.is_whole and seat in (None, turn.seat):  # a verdict tells of the hand
                    verdicts[index] = judge_turn(turn, agent, playouts, rng)
                update((index + 1) / len(turns), "")

    note = (
        f"Judged by {printable(agent_name(judge))} from what each seat knew, with {playouts} playouts a turn and 95%"
        f" intervals. A costly turn gives up {COSTLY_POINTS:g} points or more, beyond chance."
    )
    data = {**frames, "names": names, "turns": _turn_list(turns, verdicts, seat), "note": note * (judge is not None)}
    parts = {kind: (files(__package__) / f"page/replay.{kind}").read_text("ascii") for kind in ("html", "css", "js")}
    # With every < escaped, no name can close the script element that holds it.
    text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    return Replay(Template(parts["html"]).substitute(parts, picture=picture, data=text), turns, tuple(verdicts))


def _frames(
    game: Game, turns: Sequence[PlayedTurn], seat: int | None, names: Sequence[str]
) -> tuple[str, dict[str, Any]]:
    """Return the empty picture, and for each step its scores and shapes. Each shape is listed only once."""
    scenes, scores = [arrange(look(game, seat, names))], [game.scores]
    for turn in turns:
        shown_steps = [*range(turn.steps_seen_by(seat) - 1), len(turn.actions) - 1]
        for step, action in enumerate(turn.actions):
            game.step(action)
            if step in shown_steps:
                scenes.append(arrange(look(game, seat, names)))
                scores.append(game.scores)
    places = {shape: n for n, shape in enumerate(dict.fromkeys(shape for scene in scenes for shape in scene.shapes))}
    return svg.document(scenes[0], "The table", svg.definitions(places) + '<g id="table"></g>'), {
        "shapes": [svg.elements([shape]) for shape in places],
        "frames": [[places[shape] for shape in scene.shapes] for scene in scenes],
        "scores": scores,
    }


def _turn_list(
    turns: Sequence[PlayedTurn], verdicts: Sequence[Verdict | None], seat: int | None
) -> list[dict[str, Any]]:
    ends = np.cumsum([turn.steps_seen_by(seat) for turn in turns]).tolist()
    return [
        {
            "seat": turn.seat,
            "start": end - turn.steps_seen_by(seat),
            "end": end,
            "told": turn.told(),
            "verdict": str(verdict or ""),
            "costly": bool(verdict and verdict.is_costly),
        }
        for turn, verdict, end in zip(turns, verdicts, ends, strict=True)
    ]
