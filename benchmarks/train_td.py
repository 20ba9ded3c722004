"""Trains the network of the agent `td`. Run it again to continue after an interruption.

    python benchmarks/train_td.py runs/td

To ship the result, copy model.json and model.safetensors to agents/fatfish_agents/models/td-v1.
"""

import argparse
from pathlib import Path

from fatfish_agents import train
from fatfish_env import Licence, Rules

HOUSE_LICENCES = (
    Licence("best_catch", kind="roaming", measure="worth", record="highest", points=8),
    Licence("smallest", kind="roaming", measure="total", record="lowest", points=6),
    Licence("reds", kind="instant", measure="count", colour="red", at_least=3, points=6),
    Licence("rich", kind="final", measure="plus_points", goes_to="most", points=5),
    Licence("lazy", kind="final", measure="catches", goes_to="fewest", points=5),
)
"""Kinds of licence that the standard set lacks."""

GAMES = {
    Rules(2): 14,
    Rules(2, licences=3): 3,
    Rules(2, licences=6): 1,
    Rules(3): 2,
    Rules(3, licences=HOUSE_LICENCES): 1,
    Rules(4): 4,
    Rules(4, licences=3): 2,
    Rules(5, licences=2): 1,
    Rules(6): 1,
}
"""Each table's share of the games."""

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    out = parser.parse_args().out
    result = train(
        algorithm="td",
        rules=[rules for rules, share in GAMES.items() for _ in range(share)],
        steps=250_000_000,
        rollout=7500,
        learning_rate=(3e-3, 0),
        curve_opponent="ppo",
        out=out,
        resume=(out / "run.json").exists(),
    )
    print(result)
