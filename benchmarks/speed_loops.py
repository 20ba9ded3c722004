"""The loops that `speed.py` times. Each function sets one up; calling the loop plays on and returns its steps.

Every loop plays uniformly among the legal actions, makes the observation and the mask, and deals finished games anew.
"""

import os
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium
import numpy as np

import fatfish_env
from fatfish_env import Games, Rules, make_agent
from fatfish_env.engine.threads import THREADS_VARIABLE

Loop = Callable[[], int]
RULES = Rules(players=4)


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep the engine to the calling thread."""
    usual, os.environ[THREADS_VARIABLE] = os.environ.get(THREADS_VARIABLE, ""), "1"
    try:
        yield
    finally:
        os.environ[THREADS_VARIABLE] = usual


def on_one_thread(loop: Loop) -> Loop:
    return one_thread()(loop)


def games_under_way(count: int, engine: str, rules: Rules = RULES) -> Games:
    """Return games at all stages, as in a long run. In a fresh batch all would catch and end at about the same time."""
    rng, agent = np.random.default_rng(0), make_agent("random")
    games = Games(rules, min(count, 4096), seed=0, engine=engine)
    starts = rng.integers(70, size=len(games))
    for step in range(70):
        games.step(agent.act(games.view(), rng), where=step >= starts)
        games.reset(games.done)
    return games[np.arange(count) % len(games)]


def batch(count: int, engine: str, rules: Rules = RULES) -> Loop:
    games, agent, rng = games_under_way(count, engine, rules), make_agent("random"), np.random.default_rng(1)

    def loop() -> int:
        games.observe()
        games.action_mask()
        games.step(agent.act(games.view(), rng))
        games.reset(games.done)
        return count

    return loop


def self_play(count: int, engine: str = "numba", rules: Rules = RULES, copy: bool = False) -> Loop:
    env, rng = fatfish_env.SelfPlayEnv(count, rules, seed=0, engine=engine, copy=copy), np.random.default_rng(1)
    env.games = games_under_way(count, engine, rules)
    env.reset()

    def loop() -> int:
        env.step(env.random_actions(rng))
        return count

    return loop


def scripted(name: str, count: int = 1024) -> Loop:
    """A scripted agent plays every seat, with no observations."""
    games, agent, rng = games_under_way(count, "numba"), make_agent(name), np.random.default_rng(1)

    def loop() -> int:
        games.step(agent.act(games.view(), rng))
        games.reset(games.done)
        return count

    return loop


def playouts(count: int = 4096) -> Loop:
    games, rng = Games(RULES, count, seed=0, engine="numba"), np.random.default_rng(0)

    def loop() -> int:
        games.reset()
        games.play_out(rng)
        return int(games.steps.sum())

    return loop


def _any_legal(mask: Any) -> Any:
    legal = mask.nonzero()[0]
    return legal[int(random.random() * len(legal))]


def aec() -> Loop:
    env = fatfish_env.aec_env(RULES)
    env.reset(seed=0)

    def loop() -> int:
        env.reset()
        for _ in env.agent_iter():
            observation, _, terminated, _, _ = env.last()
            env.step(None if terminated else _any_legal(observation["action_mask"]))
        return int(env.game.to_games().steps[0])

    return loop


def single() -> Loop:
    """Count every seat's steps."""
    env: Any = gymnasium.make("FatFish-v0", rules=RULES, opponents="greedy")
    env.reset(seed=0)

    def loop() -> int:
        (_, info), terminated = env.reset(), False
        while not terminated:
            _, _, terminated, _, info = env.step(_any_legal(info["action_mask"]))
        return int(env.unwrapped.game.to_games().steps[0])

    return loop


def vector(count: int, mode: str) -> Loop:
    """Count the learner's steps."""
    envs = gymnasium.make_vec("FatFish-v0", count, vectorization_mode=mode, rules=RULES, opponents="greedy")
    rng, info = np.random.default_rng(0), envs.reset(seed=0)[1]

    def loop() -> int:
        nonlocal info
        info = envs.step((rng.random((count, 13), np.float32) + info["action_mask"]).argmax(1))[-1]
        return count

    for _ in range(20):
        loop()
    return loop


def pgx_batch(name: str, count: int) -> Loop:
    import pgx

    return jax_batch(pgx.make(name), count, calls=8 if name == "leduc_holdem" and count <= 4096 else 1)


def jax_batch(env: Any, count: int, calls: int = 1) -> Loop:
    """Choosing, stepping and redealing are one jitted, vmapped call. The state holds the observation and the mask."""
    import jax
    from pgx.experimental import act_randomly, auto_reset

    step_all = jax.vmap(auto_reset(env.step, env.init))

    @jax.jit
    def step(state: Any, key: Any) -> tuple[Any, Any]:
        key, choosing, stepping = jax.random.split(key, 3)
        return step_all(state, act_randomly(choosing, state.legal_action_mask), jax.random.split(stepping, count)), key

    key = jax.random.PRNGKey(0)
    state = jax.jit(jax.vmap(env.init))(jax.random.split(key, count))

    def loop() -> int:
        nonlocal state, key
        for _ in range(calls):  # queued together, so that JAX can run ahead
            state, key = step(state, key)
        jax.block_until_ready(state)
        return calls * count

    return loop


def rlcard_single(name: str) -> Loop:
    import rlcard

    env = rlcard.make(name, config={"seed": 0})

    def loop() -> int:
        (state, _), steps = env.reset(), 0
        while not env.is_over():
            state, _ = env.step(random.choice(list(state["legal_actions"])))
            steps += 1
        return steps

    return loop


def openspiel_single(name: str) -> Loop:
    """Chance moves are OpenSpiel's way of dealing, so they do not count as steps."""
    import pyspiel

    game = pyspiel.load_game(name)

    def loop() -> int:
        state, steps = game.new_initial_state(), 0
        while not state.is_terminal():
            if state.is_chance_node():
                state.apply_action(pyspiel.sample_action(state.chance_outcomes(), random.random())[0])
            else:
                state.observation_tensor()
                state.legal_actions_mask()
                state.apply_action(random.choice(state.legal_actions()))
                steps += 1
        return steps

    return loop
