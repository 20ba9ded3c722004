"""What a release offers and stores, gathered so that `tests/release` can hold every later version to it.

To pin a release, run this file with that release installed: ``python tests/release_fixtures.py tests/data/release-N``.
It uses only names that the first release had. Never change a fixture once it is written.
"""

import gzip
import inspect
import json
import os
import pickle
import signal
import sys
import threading
import time
from contextlib import suppress
from importlib.metadata import entry_points
from pathlib import Path

import gymnasium
import numpy as np

import fatfish_env
from fatfish_agents import advise, match, tournament, train
from fatfish_agents.cli import COMMANDS, fatfish
from fatfish_env import Game, Games, Licence, Rules, make_agent

SEEDED_AGENTS = (
    "random",
    "greedy",
    "heuristic",
    "ppo",
    "ppo?temperature=1",
    "search?playouts=40",
    "champion?playouts=70",
)
HOUSE = Rules(
    3, licences=["modest", Licence("reds", kind="roaming", measure="count", colour="R", at_least=2, points=8)]
)


def flags():
    """Each command's flags, with whether they take a value."""
    commands = {name: fatfish.get_command(None, name) for name in COMMANDS}
    return {
        name: {
            flag: not each.is_flag
            for each in command.params
            if each.param_type_name == "option"
            for flag in each.opts + each.secondary_opts
        }
        for name, command in commands.items()
    }


def agent_options():
    return {
        entry.name: list(inspect.signature(entry.load()).parameters) for entry in entry_points(group="fatfish.agents")
    }


def play_on(thing):
    """Go on with a stored object, and return what happens as plain data."""
    if isinstance(thing, Rules):
        return [repr(thing), play_on(Game(thing, seed=1))]
    if isinstance(thing, Game):
        while not thing.done:
            thing.step(thing.legal_actions()[-1])
        return [thing.scores, list(thing.record().actions), thing.to_text()]
    if isinstance(thing, Games):
        thing.play_out(np.random.default_rng(0))
        scores = thing.scores.tolist()
        thing.reset()
        return [scores, thing.decks.tolist()]
    if isinstance(thing, fatfish_env.View):
        return [float(thing.observe().sum()), play_on(thing.sample(np.random.default_rng(0)))]
    if isinstance(thing, fatfish_env.Record):
        return play_on(thing.replay())
    if isinstance(thing, os.PathLike):  # a training run
        return [Path(thing).as_posix(), thing.metrics.to_dict("list")]
    if isinstance(thing, Exception):
        return [thing.agent, thing.partial, play_on(Game.from_text(thing.position))]
    if hasattr(thing, "gain"):
        return [thing.agent, thing.folder.as_posix(), round(thing.gain, 9), figures(thing.match)]
    if hasattr(thing, "verdicts"):
        pairs = zip(thing.turns, thing.verdicts, strict=True)
        return [[turn.told(), verdict.rival, round(verdict.cost, 9), verdict.is_costly] for turn, verdict in pairs]
    if hasattr(thing, "act"):
        return seeded_actions(thing)
    if hasattr(thing, "step"):
        return [step_env(thing) for _ in range(60)]
    return figures(thing)


def figures(result):
    table = getattr(result, "turns", None)
    table = result.table.drop(columns="seconds_per_move") if table is None else table
    return table.select_dtypes("number").astype(float).fillna(0).round(9).to_dict("list")


def step_env(env):
    """Take the first legal action in any of the four kinds of environment."""
    if hasattr(env, "agent_selection"):
        observation, reward, ended, *_ = env.last()
        env.reset() if ended else env.step(int(observation["action_mask"].argmax()))
        return [float(observation["observation"].sum()), float(reward)]
    masks = env.env_method("action_masks") if hasattr(env, "env_method") else env.unwrapped.action_masks()
    observation, reward, ended, *_ = env.step(np.argmax(masks, axis=-1))
    if ended is True:
        env.reset()
    return [float(observation.sum()), float(np.sum(reward))]


def seeded_actions(agent):
    """The actions of a whole game in which an agent plays every seat."""
    game, rng = Game(Rules(2, licences=2), seed=5), np.random.default_rng(5)
    while not game.done:
        game.step(agent.act(game.view(), rng)[0])
    return list(game.record().actions)


def stored_objects():
    game, games = Game(HOUSE, seed=3), Games(Rules(4, licences=3), 5, seed=4)
    for _ in range(9):
        game.step(game.legal_actions()[0])
        games.step(games.action_mask().argmax(1))
    envs = {
        "env": gymnasium.make("FatFish-v0", players=3, licences=2, opponents="ppo"),
        "vector_env": gymnasium.make_vec("FatFish-v0", 3, players=3, opponents=["heuristic", "random"]),
        "aec_env": fatfish_env.aec_env(players=2),
        "sb3_env": fatfish_env.sb3_env(3, players=2, seed=1),
    }
    for name, env in envs.items():
        env.reset() if name == "sb3_env" else env.reset(seed=1)
        for _ in range(5):
            step_env(env)
    return envs | {
        "rules": HOUSE,
        "game": game,
        "games": games,
        "view": games.view(),
        "record": game.record(),
        "heuristic": make_agent("heuristic"),
        "search": make_agent("search?playouts=20"),
        "champion": make_agent("champion?playouts=20"),
        "match": match("heuristic", "greedy", deals=20, progress=False),
        "tournament": tournament("random", "heuristic", players=2, deals=20, progress=False),
        "advice": advise(game, agent="greedy", playouts=8),
    }


def stored_results():
    """What further calls return. The two results of training are built by hand, so that no training is needed."""
    from fatfish_agents.ppo.exploiting import Exploitation
    from fatfish_agents.ppo.runs import Run
    from sb3_contrib import MaskablePPO

    from fatfish_agents import replay
    from fatfish_agents.arena.referee import AgentFailure

    games, result = Games(Rules(2), 1, seed=4), match("heuristic", "greedy", deals=20, progress=False)
    games.play_out(np.random.default_rng(0))
    try:
        match(lambda observation, mask: 13, progress=False)
    except AgentFailure as error:
        failure = error
    model = MaskablePPO("MlpPolicy", fatfish_env.sb3_env(1), n_steps=64, seed=0, policy_kwargs={"net_arch": [2]})
    early = {"hand": "R3 B6 G2 G5", "rows": "R1 Y4 / B2 / G6 G1 P3", "left": 9}
    late = {"hand": "R3 B6", "rows": "R1 Y4 / - / G6 G1 P3", "licences": ["modest"], "seen": "R6 Y1"}
    return {
        "failure": failure,
        "replay": replay(games.records()[0], judge="greedy", playouts=2),
        "early_advice": advise(**early, agent="greedy", playouts=8),
        "late_advice": advise(players=3, **late, agent="greedy", playouts=8),
        "run": Run(Path("runs/first"), result.table[["win_rate"]], result.table.iloc[:0]),
        "exploit": Exploitation("greedy", Path("runs/response"), result),
        "model": make_agent(model),
    }


def write_unfinished_run(folder):
    def interrupt():
        while not (folder / "metrics.csv").exists() or len((folder / "metrics.csv").read_bytes().splitlines()) < 17:
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with suppress(KeyboardInterrupt):
        opponents = "self=0.6,past=0.2,ppo=0.2"
        train(players=2, steps=12_000, rollout=512, width=2, opponents=opponents, out=folder, progress=False)
    for file in [*folder.glob("tensorboard/*"), *folder.glob(".lock")]:
        file.unlink()


def write_half_played_tournament(folder):
    result = tournament("ppo", "search?playouts=20", players=2, deals=8, block_size=2, out=folder, progress=False)
    blocks = (folder / "blocks.jsonl").read_bytes().splitlines(keepends=True)
    (folder / "blocks.jsonl").write_bytes(b"".join(blocks[::2]))
    for file in folder.iterdir():
        if file.name not in ("blocks.jsonl", "tournament.json"):
            file.unlink()
    return figures(result)


def write(folder):
    (folder / "pickles").mkdir(parents=True)
    pinned = {"flags": flags(), "agents": agent_options(), "pickles": {}}
    for name, thing in (stored_objects() | stored_results()).items():
        stored = pickle.dumps(thing)
        (folder / "pickles" / f"{name}.pickle.gz").write_bytes(gzip.compress(stored, mtime=0))
        pinned["pickles"][name] = play_on(pickle.loads(stored))
    pinned["seeded"] = {name: seeded_actions(make_agent(name)) for name in SEEDED_AGENTS}
    pinned["tournament"] = write_half_played_tournament(folder / "tournament")
    write_unfinished_run(folder / "run")
    for part, content in pinned.items():
        lines = ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in content.items())
        (folder / f"{part}.json").write_text(f"{{\n{lines}\n}}\n", "ascii")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
