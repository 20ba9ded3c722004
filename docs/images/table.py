"""Draw table.svg, the picture in the README: python docs/images/table.py"""

from pathlib import Path

import numpy as np

from fatfish_env import Game, Rules, make_agent

game = Game(Rules(players=3, licences=("rainbow", "heavy_net", "modest")), seed=26)
agent, rng = make_agent("greedy"), np.random.default_rng(0)
for _ in range(20):
    game.step(agent.act(game.view(), rng)[0])
Path(__file__).with_suffix(".svg").write_text(game.to_svg(game.current_player) + "\n", "ascii")
