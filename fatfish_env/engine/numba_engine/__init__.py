"""The rules compiled, one game at a time. Each module has a twin in `numpy_engine`, which defines them.

Numba tests every signed index for counting from the end. The hottest ones are made unsigned, which spares the test.
"""

from fatfish_env.engine.numba_engine.dealing import shuffle, start
from fatfish_env.engine.numba_engine.following import action_mask
from fatfish_env.engine.numba_engine.history import history_tokens
from fatfish_env.engine.numba_engine.observation import observe
from fatfish_env.engine.numba_engine.play import play_out, step
from fatfish_env.engine.numba_engine.secrets import fill, hide
from fatfish_env.engine.numba_engine.selfplay import advance, observe_replay, random_actions
from fatfish_env.engine.numba_engine.whole_turns import turns

__all__ = [
    "action_mask",
    "advance",
    "fill",
    "hide",
    "history_tokens",
    "observe",
    "observe_replay",
    "play_out",
    "random_actions",
    "shuffle",
    "start",
    "step",
    "turns",
]
