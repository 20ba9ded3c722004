"""Puts the files under ``page/`` together as one document, which loads nothing else."""

import base64
import hashlib
import json
from importlib.resources import files
from string import Template

from fatfish_agents.play.page_data import Data
from fatfish_env.cards import NO_CARD, cards_of
from fatfish_env.render import svg
from fatfish_env.render.scene import BACK, FIASCO, PAINTS, Stamp

REPLAY_TITLE = "Fat Fish replay"

_STYLES = ("base", "table", "panels", "start")
_SCRIPTS = (
    *("dom", "pieces", "state", "server", "draft"),
    *("table", "dock", "turns", "review", "hint", "unseen", "rules", "start"),
    "app",
)
"""They share one scope. The first define what all use, and the last starts the page."""


def page_html(game: Data | None = None) -> str:
    """Return the page as ASCII: a replay of `game`, or without one the page that talks to a server."""
    scripts = '"use strict";\n' + "\n".join(_read(f"scripts/{name}.js") for name in _SCRIPTS)
    paints = " ".join(f"--{colour}: {paint};" for colour, paint in PAINTS.items())
    digest = base64.b64encode(hashlib.sha256(scripts.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    faces = [*map(str, cards_of(range(NO_CARD))), BACK, FIASCO]
    return Template(_read("page.html")).substitute(
        title="Fat Fish" if game is None else REPLAY_TITLE,
        policy=policy + "; connect-src 'self'" * (game is None),
        styles=f":root {{ {paints} }}\n" + "\n".join(_read(f"styles/{name}.css") for name in _STYLES),
        artwork=svg.definitions(Stamp(0, 0, face) for face in faces),
        # With every < escaped, no name can close the script element that holds it.
        data=json.dumps(game, separators=(",", ":")).replace("<", "\\u003c"),
        scripts=scripts,
    )


def _read(name: str) -> str:
    return (files(__package__) / "page" / name).read_text("ascii")
