"""The one door to the engine for compiled agents. Importing it needs Numba.

A kernel works on the two arrays that `engine_arrays` hands out. ``game = states[index]`` and
``rules = packed_rules[0]`` have the fields of `STATE` and `PACKED_RULES` (in `state.py`) as attributes. Compile it with
a `Compiler` of all its sources, and call the engine's functions below in it. Nothing here checks its input, and the
arrays' layout may change between releases.
"""

# ruff: noqa: F401
from fatfish_env.engine.compiler import Compiler, Shortcut, int64, uint8
from fatfish_env.engine.numba_engine.bits import lowest
from fatfish_env.engine.numba_engine.catches import Catch, catch_of, figure_of, split, wins_licence, worth_change
from fatfish_env.engine.numba_engine.chance import choose, mix
from fatfish_env.engine.numba_engine.following import ends_with, following_slots, may_follow
from fatfish_env.engine.numba_engine.history import history_entry
from fatfish_env.engine.numba_engine.play import act, end_turn, lay, margin, win_share
from fatfish_env.engine.numba_engine.table import clear_row, count_unseen, extend_row, is_on_turn, seat_after
from fatfish_env.engine.numba_engine.vectors import add_weighted_rows, positive_bits
from fatfish_env.engine.numba_engine.whole_turns import highest_in, list_turns
from fatfish_env.engine.state import (
    COLOUR_COUNT,
    COUNT,
    FINAL,
    INSTANT,
    LAID,
    MAX_TURNS,
    POINTS_PER_REWARD,
    ROAMING,
    STATE,
    TOTAL,
    TURN,
    WORTH,
    Struct,
)
from fatfish_env.engine.threads import run_split
from fatfish_env.public import PublicState
from fatfish_env.utils.arrays import Array


def engine_arrays(batch: PublicState) -> tuple[Array, Array]:
    """Return the live states and the packed rules of a `Games` or a `View`. A view's states hold no hidden card."""
    return batch._states, batch._packed_rules
