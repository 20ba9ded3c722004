"""What a release stores, gathered so that `tests/release` can hold every later version to it.

To pin a release, run this file with that release installed: ``python tests/release_fixtures.py tests/data/release-N``.
Never change a fixture once it is written.
"""

import gzip
import inspect
import json
import os
import pickle
import shutil
import sys
from pathlib import Path

import gymnasium
import numpy as np
from safetensors.numpy import load_file

import fatfish_agents
import fatfish_env
from fatfish_agents import compare, match, solve, tournament, train
from fatfish_env import Game, Games, Licence, Rules

OPPONENTS = {
    "random": "random",
    "greedy": "greedy",
    "heuristic": "heuristic?licences=false",
    "search": "search?playouts=20",
    "ppo": "ppo?temperature=1",
    "ppo-v2": "ppo-v2",
    "champion": "champion?playouts=20",
    "champion-on-ppo-v2": "champion?playouts=20&network=ppo-v2",
    "ismcts": "ismcts?simulations=2",
}
RUN_STEPS = 1200
SOLVED = Rules(2, colours=2, copies=(1, 1, 1, 0, 0, 0), cards_each=2, hand_size=2, rows=1, catch_size=3)
HOUSE = Rules(
    3, licences=["modest", Licence("reds", kind="roaming", measure="count", colour="R", at_least=2, points=8)]
)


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
    if isinstance(thing, fatfish_env.SelfPlayEnv):
        steps = (thing.step(thing.games.action_mask().argmax(1)) for _ in range(60))
        return [[float(step.observation.sum()), step.final_scores.tolist()] for step in steps]
    if hasattr(thing, "step"):
        return [step_env(thing) for _ in range(60)]
    return figures(thing)


def figures(result):
    table = getattr(result, "turns", None)
    table = result.table.drop(columns="seconds_per_move") if table is None else table
    return table.select_dtypes("number").astype(float).fillna(0).round(9).to_dict("list")


def step_env(env):
    """Take the first legal action in an environment of Gymnasium, PettingZoo or Stable-Baselines3."""
    if hasattr(env, "possible_agents") and not hasattr(env, "agent_selection"):
        observations, rewards, *_ = env.step(dict.fromkeys(env.agents, 0)) if env.agents else (env.reset()[0], {})
        return [float(sum(each.sum() for each in observations.values())), list(rewards.values())]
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


def started(env):
    """An environment a few steps into a seeded game."""
    env.reset() if hasattr(env, "env_method") else env.reset(seed=1)
    for _ in range(5):
        step_env(env)
    return env


def games_and_envs():
    game, games = Game(HOUSE, seed=3), Games(Rules(4, licences=3), 5, seed=4)
    for _ in range(9):
        game.step(game.legal_actions()[0])
        games.step(games.action_mask().argmax(1))
    selfplay = fatfish_env.SelfPlayEnv(2, players=2, seed=1)
    selfplay.reset()
    return {
        "rules": HOUSE,
        "small_rules": Rules.small(),
        "game": game,
        "games": games,
        "view": games.view(),
        "record": game.record(),
        "env": started(gymnasium.make("FatFish-v0", players=3, licences=2, opponents="ppo")),
        "vector_env": started(gymnasium.make_vec("FatFish-v0", 3, players=3, opponents=["heuristic", "random"])),
        "aec_env": started(fatfish_env.aec_env(players=2)),
        "parallel_env": started(fatfish_env.parallel_env(players=2)),
        "sb3_env": started(fatfish_env.sb3_env(3, players=2, seed=1)),
        "selfplay_env": selfplay,
    }


def shipped_tensors():
    """The bytes of the frozen networks' larger tensors, as they are and transposed, by a mark that stands for them."""
    found = {}
    for name in ("ppo-v1", "ppo-v2"):
        file = Path(fatfish_agents.__file__).parent / "models" / name / "model.safetensors"
        for key, tensor in sorted(load_file(file).items()):
            if tensor.nbytes > 1024:
                found[f"<{name} {key}>".encode()] = tensor.tobytes()
                found[f"<{name} {key} transposed>".encode()] = tensor.T.tobytes()
    return found


def save_pickle(thing, path):
    """Store a pickle with marks in place of the shipped weights, which would make it hundreds of times larger."""
    stored = whole = pickle.dumps(thing)
    for mark, data in shipped_tensors().items():
        stored = stored.replace(data, mark)
    path.write_bytes(gzip.compress(stored, mtime=0))
    assert pickle_bytes(path) == whole


def pickle_bytes(path):
    """A stored pickle, byte for byte as its release made it."""
    stored = gzip.decompress(path.read_bytes())
    for mark, data in shipped_tensors().items():
        stored = stored.replace(mark, data)
    return stored


def write_pickles(folder):
    things = games_and_envs()
    for name, opponent in OPPONENTS.items():
        things[f"against_{name}"] = started(gymnasium.make("FatFish-v0", players=2, opponents=opponent))
    things["match"] = match("heuristic", "greedy", deals=20, progress=False)
    things["comparison"] = compare("heuristic", "greedy", deals=20, progress=False)
    things["tournament"] = tournament("random", "heuristic", players=2, deals=20, progress=False)
    folder.mkdir()
    for name, thing in things.items():
        save_pickle(thing, folder / f"{name}.pickle.gz")
    return {name: play_on(thing) for name, thing in things.items()}


def write_runs(folder):
    """Write a finished and an unfinished run of each kind of policy, and return a game of each one's agent."""
    from release_network import Net

    notebook = {"__name__": "__main__"}
    exec(compile(Path(inspect.getfile(Net)).read_text("ascii"), "<cell>", "exec"), notebook)
    policies = {
        "scorer": {"width": 1, "opponents": "self=0.6,past=0.2,heuristic=0.2"},
        "named": {"policy": "release_network:Net?width=3", "optimiser": "adamw?weight_decay=0.1"},
        "pickled": {"policy": notebook["Net"]},
    }
    shared = {"players": 2, "steps": RUN_STEPS, "rollout": 300, "progress": False}
    games = {}
    for name, settings in policies.items():
        finished = train(**settings | shared, deals=4, out=folder / name)
        games[name] = seeded_actions(finished.agent)
        stopped = train(**settings | shared, deals=0, out=folder / f"{name}-unfinished", callback=is_first_half)
        games[f"{name}-unfinished"] = seeded_actions(stopped.agent)
    train(**policies["named"] | shared, deals=0, seeds=[0, 1], out=folder / "seeds-unfinished", callback=is_first_half)
    for board in folder.glob("**/tensorboard"):
        shutil.rmtree(board)
    for file in [*folder.glob("**/curve.png"), *folder.glob("**/.lock")]:
        file.unlink()
    return games


def is_first_half(metrics, agent):
    return metrics["steps"] < RUN_STEPS / 2


def write_contests(folder):
    """Write a match and a comparison, each finished and with only every second block, and return their figures."""
    shared = {"players": 2, "deals": 8, "block_size": 2, "progress": False}
    results = {
        "match": match("ppo", "search?playouts=20", out=folder / "match", **shared),
        "comparison": compare("ppo?temperature=1", "heuristic", "random", out=folder / "comparison", **shared),
    }
    for name in results:
        half = folder / f"{name}-unfinished"
        half.mkdir()
        shutil.copy(folder / name / f"{name}.json", half)
        blocks = (folder / name / "blocks.jsonl").read_bytes().splitlines(keepends=True)
        (half / "blocks.jsonl").write_bytes(b"".join(blocks[::2]))
    for lock in folder.glob("*/.lock"):
        lock.unlink()
    return {name: figures(result) for name, result in results.items()}


def write_equilibrium(path):
    solution = solve(SOLVED, iterations=5)
    solution.agent.save(path)
    return {"exploitability": solution.exploitability}


def write(folder):
    folder.mkdir()
    pinned = {
        "pickles": write_pickles(folder / "pickles"),
        "runs": write_runs(folder / "runs"),
        "contests": write_contests(folder / "contests"),
        "equilibrium": write_equilibrium(folder / "solved.equilibrium"),
    }
    for part, content in pinned.items():
        lines = ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in content.items())
        (folder / f"{part}.json").write_text(f"{{\n{lines}\n}}\n", "ascii")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
