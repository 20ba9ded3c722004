"""Policy-space response oracles (Lanctot et al., 2017) on a small game, with exact best responses.

    python examples/psro.py

Each round adds the best response to the present mixture to a population, plays it against the other members, and mixes
them by an equilibrium of that table of results. The exploitability falls, though not in every round.
"""

import argparse

import numpy as np
from scipy.optimize import linprog

from fatfish_agents import Mixture, exploitability, match


def equilibrium(payoffs):
    """Return the shares that guarantee the most in a zero-sum game with these payoffs, by a linear program."""
    weights = linprog(np.ones(len(payoffs)), A_ub=-(payoffs.T + 1), b_ub=-np.ones(len(payoffs))).x.clip(0)
    return weights / weights.sum()


def psro(rules, rounds, deals):
    """Yield the mixture of each round, with its exploitability."""
    population = ["random"]
    payoffs = np.zeros((rounds + 1, rounds + 1))  # the win rate of one member against another, less one half
    for size in range(1, rounds + 1):
        mixture = Mixture(population, equilibrium(payoffs[:size, :size]), name=f"round {size}")
        result = exploitability(mixture, rules)
        yield mixture, result.exploitability
        for place, member in enumerate(population):
            played = match(result.response, member, rules=rules, deals=deals, block_size=deals, progress=False)
            payoffs[size, place] = played.win_rate - 0.5
            payoffs[place, size] = 0.5 - played.win_rate
        population.append(result.response)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rules", default="tiny", help="tiny, small or a rules file")
    parser.add_argument("--rounds", type=int, default=12)
    parser.add_argument("--deals", type=int, default=5000, help="for each pair of members")
    args = parser.parse_args()
    for mixture, value in psro(args.rules, args.rounds, args.deals):
        print(f"{mixture.name}: {len(mixture.members)} in the mixture, exploitability {value:.4f}", flush=True)


if __name__ == "__main__":
    main()
