"""The page: a game as the plain data that it draws, the one document that holds it, and `replay`."""

import base64
import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from fatfish_agents.analysis import story
from fatfish_agents.analysis.story import PlayedTurn, Verdict
from fatfish_agents.runs.progress import progress_bar
from fatfish_env import ArgumentError, Card, Game, Licence, Record, Rules, View, make_agent
from fatfish_env.cards import COLOURS, NO_CARD, cards_of
from fatfish_env.errors import escaped, shown
from fatfish_env.formats.reading import file_path
from fatfish_env.formats.turns import legal_turns
from fatfish_env.licences import TALLIES
from fatfish_env.players.agent import agent_name
from fatfish_env.players.registry import AgentLike
from fatfish_env.public import is_plus
from fatfish_env.render import svg
from fatfish_env.render.scene import BACK, FIASCO, PAINTS, Stamp
from fatfish_env.render.visible import VisibleTable
from fatfish_env.rules import FIASCO_POINTS, NOBODY
from fatfish_env.turns import Turn
from fatfish_env.utils.checks import whole_number
from fatfish_env.utils.files import write_atomically

Data = dict[str, Any]

REPLAY_TITLE = "Fat Fish replay"

_STYLES = "base table panels start"
_SCRIPTS = "dom pieces state server draft table dock turns review hint unseen rules start file app"
"""The scripts share one scope. The first define what all use, and the last starts the page."""
_CACHED_TURNS = 1024
"""The page asks for a whole game after each change. The games that are passed here never change, so they are keys."""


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
        write_atomically(file_path(path), self.html.encode("ascii"))

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and keys to itself.
        settings = f'title="{REPLAY_TITLE}" sandbox="allow-scripts" style="width:100%;height:720px;border:0"'
        return f'<iframe {settings} srcdoc="{escape(self.html)}"></iframe>'


def replay(
    record: Record,
    *,
    seat: int | None = None,
    judge: AgentLike | None = None,
    playouts: int = story.PLAYOUTS,
    seed: int = 0,
    progress: bool = False,
) -> Replay:
    """Return a page that goes through a recorded game turn by turn, with a review if there is a judge.

    Args:
        record: The game, such as ``game.record()``.
        seat: Put into the page only what this seat knew. By default every hand is open.
        judge: The agent that rates each turn, as in `review`. Choose a quick one, like ``td``.
        playouts: How many playouts stand behind each figure. With 0 the judge gives its own opinion.
        seed: Fixes the judge's choices, and the hidden cards that it tries.
        progress: Whether to show a bar on standard error.
    """
    if not isinstance(record, Record):
        raise ArgumentError(f"only a Record can be replayed, such as game.record(), not {shown(record)}")
    seat = None if seat is None else whole_number("seat", seat, 0, record.rules.players - 1)
    game = record.replay(0)
    turns = tuple(story.play_turns(game, record.actions))
    verdicts = {}
    review = None
    if judge is not None:
        with progress_bar("judging", progress) as update:
            for number, verdict in story.judge_turns(record, seat, make_agent(judge), playouts, seed):
                verdicts[number] = verdict
                update((number + 1) / len(turns), "")
        review = review_data(agent_name(judge), int(playouts))
    data = game_data(game, turns, verdicts, record.agents, seat) | {"review": review}
    return Replay(page_html(data), turns, tuple(map(verdicts.get, range(len(turns)))))


def page_html(game: Data | None = None) -> str:
    """Return the page as ASCII: a replay of `game`, or without one the page that talks to a server."""
    scripts = '"use strict";\n' + "\n".join(_read(f"scripts/{name}.js") for name in _SCRIPTS.split())
    paints = " ".join(f"--{colour}: {paint};" for colour, paint in PAINTS.items())
    digest = base64.b64encode(hashlib.sha256(scripts.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    faces = [*map(str, cards_of(range(NO_CARD))), BACK, FIASCO]
    return Template(_read("page.html")).substitute(
        title=REPLAY_TITLE if game else "Fat Fish",
        policy=policy if game else f"{policy}; connect-src 'self'",
        styles=f":root {{ {paints} }}\n" + "\n".join(_read(f"styles/{name}.css") for name in _STYLES.split()),
        artwork=svg.definitions(Stamp(0, 0, face) for face in faces),
        # With every < escaped, no name can close the script element that holds it.
        data=json.dumps(game, separators=(",", ":")).replace("<", "\\u003c"),
        scripts=scripts,
    )


def _read(name: str) -> str:
    return (files(__package__) / "static" / name).read_text("ascii")


def game_data(
    game: Game, turns: Sequence[PlayedTurn], verdicts: Mapping[int, Verdict], names: Sequence[str], viewer: int | None
) -> Data:
    """Return a game as the page draws it, with the hand of the `viewer`: None opens every hand, and NOBODY none.

    The `verdicts`, by the turn's number, must be ones that the viewer may read.
    """
    positions = [*(turn.before for turn in turns), game]
    frames = [_frame(position, viewer) for position in positions]
    told = []
    step = 0
    # Steps count from the deal, and their count tells who ended a turn by choice.
    shows_steps = viewer is None and not positions[0].record().actions
    for number, turn in enumerate(turns):
        place = {"step": step if shows_steps else None, "after": frames[number + 1]["standings"]}
        told.append(_played(turn, verdicts.get(number)) | place)
        step += len(turn.actions)
    return {
        "rules": rule_sizes(game.rules),
        "names": [escaped(name) for name in names],
        "viewer": viewer,
        "licences": [licence_data(licence) for licence in game.licences],
        "frames": frames,
        "turns": told,
        "margin_note": story.MARGIN_NOTE,
    }


def rule_sizes(rules: Rules) -> Data:
    """Return the sizes that the page needs to draw the table and to explain the rules."""
    sizes = {name: getattr(rules, name) for name in ("copies", "cards_each", "hand_size", "rows", "catch_size")}
    return {**sizes, "colours": COLOURS[: rules.colours], "fiasco_points": FIASCO_POINTS}


def licence_data(licence: Licence) -> Data:
    """Return what is printed on a licence."""
    return {"name": licence.name, "kind": licence.kind, "points": licence.points, "sentence": licence.sentence}


def review_data(judge: str, playouts: int) -> Data:
    """Return what a review rests on."""
    return {"judge": escaped(judge), "playouts": playouts, "costly_points": story.COSTLY_POINTS, "is_done": True}


def legal_choices(view: View) -> dict[Turn, Data]:
    """Return each legal turn of the view's seat with what it would do to its row, the shortest first."""
    legal = view.turns()
    choices = {}
    for index in range(len(legal)):
        turn = Turn.from_turns(legal, index)
        choices[turn] = {
            "cards": [str(card) for card in turn.cards],
            "row": turn.row,
            "worth": int(legal.worth[index]),
            "catches": bool(legal.catches[index]),
            "plus": is_plus(legal.cards[index]).tolist() if legal.catches[index] else None,
            "licence_gain": int(legal.licence_gain[index]),
        }
    return choices


def tried(game: Game, turn: Turn) -> Data:
    """Return a turn that was not played, with the standings after it. They depend on no hidden card."""
    after = game.copy()
    for action in legal_turns(game.view())[turn]:
        after.step(action)
    return legal_choices(game.view())[turn] | {"after": _standings(after)}


@lru_cache(_CACHED_TURNS)
def _played(turn: PlayedTurn, verdict: Verdict | None) -> Data:
    data: Data = legal_choices(turn.before.view())[turn.turn] if turn.cards else {"cards": [], "catches": False}
    if verdict:
        better = verdict.better and tried(turn.before, verdict.better)
        derived = {"comparison": verdict.comparison(), "is_costly": verdict.is_costly, "better": better}
        data["verdict"] = vars(verdict) | derived
    return data | {"seat": turn.seat, "told": turn.told()}


@lru_cache(_CACHED_TURNS)
def _frame(game: Game, viewer: int | None) -> Data:
    table = VisibleTable(game)
    seats = [
        {
            "hand": [str(card) if viewer in (None, seat) else None for card in player.hand],
            "pile": player.pile,
            "plus": player.plus,
            "minus": -player.minus,
            "licences": sum(each.licence.points for each in table.licences if seat in each.holders),
            "fiasco": -FIASCO_POINTS if seat == table.fiasco else 0,
            "wins": player.wins,
        }
        for seat, player in enumerate(table.seats)
    ]
    unseen = [] if viewer == NOBODY else game.view(viewer).unseen[0].tolist()
    return {
        "on_turn": None if game.done else game.current_player,
        "seats": seats,
        "rows": [{"cards": [str(card) for card in row.cards], "worth": row.worth} for row in table.rows],
        "reserve": table.reserve,
        "standings": _standings(game),
        "unseen": {str(Card(code)): copies for code, copies in enumerate(unseen)},
    }


def _standings(game: Game) -> Data:
    """Return the scores, who holds each licence, who would get a final one now, and with what figure."""
    view = game.view()
    licences = []
    for place, licence in enumerate(game.licences):
        holders = np.flatnonzero(view.licence_holders[0, place]).tolist()
        leaders = licence.leaders(view.tallies[0]) if licence.kind == "final" else []
        figure = None
        if leaders:
            figure = int(view.tallies[0, leaders[0], TALLIES.index(licence.measure)])
        elif licence.record and holders:
            figure = int(view.licence_figures[0, place])
        licences.append({"holders": holders, "leaders": leaders, "figure": figure})
    return {"scores": game.scores, "licences": licences}
