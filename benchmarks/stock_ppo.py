"""Does a stock MaskablePPO, with only a few settings changed, beat `greedy` at two players within two minutes?"""

import time

import click
from sb3_contrib import MaskablePPO

import fatfish_env
from fatfish_agents import match

SETTINGS = {"n_steps": 32, "batch_size": 1024, "n_epochs": 2, "learning_rate": 2e-3, "gae_lambda": 0.8}
SECONDS = 120


@click.command()
@click.option("--steps", default=1_000_000, help="Steps to train for.")
@click.option("--seed", default=0)
def main(steps: int, seed: int) -> None:
    """Train, then play deals that training never sees."""
    started, cpu_started = time.perf_counter(), time.process_time()
    env = fatfish_env.sb3_env(256, players=2, opponents="greedy")
    model = MaskablePPO("MlpPolicy", env, seed=seed, device="cpu", **SETTINGS).learn(steps)
    seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
    print(f"{model.num_timesteps:,} steps in {seconds:.0f} s ({cpu_seconds:.0f} s of CPU time)")

    result = match(model, "greedy", players=2, deals=2000, seed=seed, progress=False)
    low, high = result.win_rate_interval
    print(f"win rate against greedy: {result.win_rate:.1%} ({low:.1%} to {high:.1%}) in {result.games:,} games")
    print(f"beats greedy within {SECONDS} s: {'yes' if low > 0.5 and seconds <= SECONDS else 'NO'}")


if __name__ == "__main__":
    main()
