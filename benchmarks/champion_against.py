"""The `champion` of another installed version against a table of this one's, with the CPU time that each takes.

python benchmarks/champion_against.py OTHER/bin/python PLAYERS DEALS [SEED] [champion?OPTIONS]
"""

import os
import pickle
import subprocess
import sys
import time

os.environ.update(dict.fromkeys(("FATFISH_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"))

import numpy as np

from fatfish_env import Game, Games, Rules, make_agent

DEALS_AT_ONCE = 25


class Timed:
    """This version's champion, with the CPU time of its choices."""

    def __init__(self, name="champion"):
        self.agent = make_agent(name)
        games = Games(Rules(2), 4, seed=0)
        while not games.done.all():  # This loads the compiled code.
            games.step(self.agent.act(games.view(), np.random.default_rng(0)))
        self.seconds = 0.0

    def act(self, view, rng):
        began = time.process_time()
        actions = self.agent.act(view, rng)
        self.seconds += time.process_time() - began
        return actions


class Remote:
    """The other version's champion, in a process of its own. It is sent a sample of each view, as text."""

    def __init__(self, python):
        self.process = subprocess.Popen([python, "-I", __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.seconds = 0.0

    def act(self, view, rng):
        samples = view.sample(rng)
        texts = [Game.from_games(samples, index).to_text() for index in range(len(view))]
        pickle.dump((texts, int(rng.integers(2**63))), self.process.stdin)
        self.process.stdin.flush()
        actions, self.seconds = pickle.load(self.process.stdout)
        return np.array(actions)


def serve():
    champion = Timed()
    while sys.stdin.buffer.peek(1):
        texts, seed = pickle.load(sys.stdin.buffer)
        rng = np.random.default_rng(seed)
        actions = [int(champion.act(Game.from_text(text).view(), rng)[0]) for text in texts]
        pickle.dump((actions, champion.seconds), sys.stdout.buffer)
        sys.stdout.flush()


def main(python, players, deals, seed=2027, name="champion"):
    from fatfish_agents import match

    own, other = Timed(name), Remote(python)
    result = match(other, own, players=int(players), deals=int(deals), seed=int(seed), block_size=DEALS_AT_ONCE)
    print(result)
    own_seconds = own.seconds / (int(players) - 1) / result.games
    print(
        f"CPU seconds for a seat's game: this version {own_seconds:.3f}, the other {other.seconds / result.games:.3f}"
    )


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else serve()
