"""What a KL penalty towards the learner's past weights does to its exact exploitability on the game `small`.

    python benchmarks/magnet.py [--steps N] [--seeds N...] [--temperature 1] [NAME...]

By default it measures the checkpoint, which takes its likeliest action. With --temperature 1 it measures the policy as
a distribution, which takes several times as long.
"""

import argparse
import tempfile
from statistics import fmean

from fatfish_agents import exploitability, train
from fatfish_env import make_agent

VARIANTS = {
    "the defaults": {},
    "kl=0.05": {"kl": 0.05, "magnet": "past"},
    "kl=0.5": {"kl": 0.5, "magnet": "past"},
    "algorithm=td": {"algorithm": "td"},
}


def trial(temperature, **settings):
    with tempfile.TemporaryDirectory() as folder:
        run = train(rules="small", points=1, out=folder, deals=0, progress=False, **settings)
        return exploitability(make_agent(run, temperature=temperature), "small").exploitability


def main(names, steps, seeds, temperature):
    print("| Settings | Exploitability | By seed |\n|---|--:|--:|")
    for name in names:
        found = [trial(temperature, steps=steps, seed=seed, **VARIANTS[name]) for seed in seeds]
        print(f"| {name} | {fmean(found):.4f} | {', '.join(f'{each:.4f}' for each in found)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=VARIANTS)
    parser.add_argument("--steps", type=int, default=600_000)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--temperature", type=float, default=0)
    main(**vars(parser.parse_args()))
