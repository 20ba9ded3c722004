"""All of the engine that compiled agents may use. Importing it needs Numba."""

from fatfish_env.engine.compiler import Compiler, Shortcut, int64, uint8
from fatfish_env.engine.numba_engine.catches import Catch, catch_of, figure_of, split, wins_licence, worth_change
from fatfish_env.engine.numba_engine.chance import choose, lowest
from fatfish_env.engine.numba_engine.dealing import start
from fatfish_env.engine.numba_engine.following import ends_with, following_slots, may_follow
from fatfish_env.engine.numba_engine.observation import seat_after
from fatfish_env.engine.numba_engine.play import act, win_share
from fatfish_env.engine.numba_engine.secrets import deal_unseen
from fatfish_env.engine.numba_engine.whole_turns import highest_in, list_turns
from fatfish_env.engine.state import (
    COLOUR_COUNT,
    FINAL,
    INSTANT,
    MAX_BOX,
    MAX_TURNS,
    POINTS_PER_REWARD,
    ROAMING,
    STATE,
    TOTAL,
    TURN,
    Struct,
    new_states,
    take,
)
from fatfish_env.engine.threads import run_split

__all__ = [
    "COLOUR_COUNT",
    "FINAL",
    "INSTANT",
    "MAX_BOX",
    "MAX_TURNS",
    "POINTS_PER_REWARD",
    "ROAMING",
    "STATE",
    "TOTAL",
    "TURN",
    "Catch",
    "Compiler",
    "Shortcut",
    "Struct",
    "act",
    "catch_of",
    "choose",
    "deal_unseen",
    "ends_with",
    "figure_of",
    "following_slots",
    "highest_in",
    "int64",
    "list_turns",
    "lowest",
    "may_follow",
    "new_states",
    "run_split",
    "seat_after",
    "split",
    "start",
    "take",
    "uint8",
    "win_share",
    "wins_licence",
    "worth_change",
]
