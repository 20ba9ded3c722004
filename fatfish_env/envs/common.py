"""What all the environments share: their spaces, their infos and their drawing."""

from typing import Any

import numpy as np
from gymnasium import spaces

from fatfish_env.game import Game
from fatfish_env.layout import HIGH, LOW, observation_size
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import one_of

RENDER_MODES = ("ansi", "rgb_array", "human")
NOT_RESET = "the environment has no game under way: call reset() first"


def render_metadata() -> dict[str, Any]:
    """Return the entries of ``metadata`` that describe drawing."""
    return {"render_modes": list(RENDER_MODES), "render_fps": 2}


def observation_box(licence_block: bool) -> spaces.Box:
    """Return the space of one seat's observation."""
    size = observation_size(licence_block)
    return spaces.Box(LOW[:size], HIGH[:size], dtype=np.float32)


def checked_render_mode(render_mode: str | None) -> str | None:
    """Return the argument ``render_mode=``, if it is None or a mode that we have."""
    return None if render_mode is None else one_of("render_mode", render_mode, RENDER_MODES)


def draw(game: Game, seat: int | None, render_mode: str | None) -> Any:
    """Return the table as text (``ansi``) or as a picture (``rgb_array``), or print it (``human``)."""
    if render_mode is None:
        return None
    if render_mode == "rgb_array":
        from fatfish_env.render.raster import draw_rgb

        return draw_rgb(game, seat)
    from fatfish_env.render.text import draw_text

    text = draw_text(game, seat)
    if render_mode == "ansi":
        return text
    print(text, end="\n\n", flush=True)
    return None


def result_info(scores: Array, win_share: Any) -> dict[str, Any]:
    """Return the entries that an info gains at the end of a game."""
    return {"scores": scores, "win_share": win_share}
