"""The rules in vectorised NumPy. This is their definition; `numba_engine` must give the same bits."""

from fatfish_env.engine.numpy_engine.dealing import shuffle, start
from fatfish_env.engine.numpy_engine.following import action_mask
from fatfish_env.engine.numpy_engine.history import history_tokens
from fatfish_env.engine.numpy_engine.observation import observe
from fatfish_env.engine.numpy_engine.play import play_out, step
from fatfish_env.engine.numpy_engine.secrets import fill, hide
from fatfish_env.engine.numpy_engine.selfplay import advance, observe_replay, random_actions
from fatfish_env.engine.numpy_engine.whole_turns import turns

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
