"""Tune the trainer's settings with Optuna, which stops the runs that fall behind.

    pip install optuna
    python examples/optuna_search.py --trials 20 --steps 400000

Every trial has the same budget of steps, so the points of their learning curves can be compared.
"""

import argparse
import itertools
import tempfile

import optuna

from fatfish_agents import match, train

TUNING_SEED = 1  # Report the winner on other deals than those that chose it.


def objective(trial, steps, deals):
    points = itertools.count()

    def report(metrics, agent):
        trial.report(metrics["win_rate"], next(points))
        if trial.should_prune():
            raise optuna.TrialPruned

    with tempfile.TemporaryDirectory() as folder:
        run = train(
            players=4,
            steps=steps,
            learning_rate=(trial.suggest_float("learning_rate", 3e-4, 2e-2, log=True), 1e-4),
            entropy=(trial.suggest_float("entropy", 0.01, 0.3, log=True), 0.01),
            gae_lambda=trial.suggest_float("gae_lambda", 0.3, 1.0),
            curve_opponent="heuristic",
            callback=report,
            out=folder,
            deals=0,
            progress=False,
        )
        return match(run, "heuristic", players=4, deals=deals, seed=TUNING_SEED, progress=False).win_rate


def main(trials=20, steps=400_000, deals=1000, pruner=None):
    pruner = pruner or optuna.pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=5)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0), pruner=pruner)
    study.optimize(lambda trial: objective(trial, steps, deals), n_trials=trials)
    print(study.trials_dataframe(("params", "value", "state")).to_string())
    return study


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--steps", type=int, default=400_000, help="of each trial")
    main(**vars(parser.parse_args()))
