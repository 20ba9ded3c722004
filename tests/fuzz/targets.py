"""One target for each parser. A target makes an input and reads it, in the current folder, which must be a spare one.

Reading may succeed or raise FatFishError. What is accepted must survive being written and read again.
"""

import json
import re
import warnings
from pathlib import Path
from urllib.parse import unquote_plus

import numpy as np

from fatfish_agents import compare, match, read_result
from fatfish_agents.arena.results import SuiteResult, SuiteRow
from fatfish_agents.networks.checkpoint import DESCRIPTION, WEIGHTS, save_network
from fatfish_agents.networks.player import Network, NetworkAgent
from fatfish_env import FatFishError, Game, Games, Rules, make_agent, read_records, write_records
from fatfish_env.cards import parse_cards
from fatfish_env.formats.turns import legal_turns, parse_turn
from fatfish_env.players.registry import registered
from fuzz.mutations import mangled_bytes, mangled_file, mangled_text
from helpers import DATA, MANY_RULES, advance

LONGEST_MESSAGE = 4000


def _some_games():
    rng = np.random.default_rng(0)
    batches = [Games(rules, 4, seed=0) for rules in (*MANY_RULES[:3], Rules.tiny(), Rules.small())]
    return [game for games in batches for game in advance(games, rng, 4 * games.rules.cards_each, mistakes=0.1)]


def _plays_to_the_end(rules):
    games = Games(rules, 2, seed=0)
    games.play_out(np.random.default_rng(0))
    return games.done.all() and (games.history.card >= 0).sum() == 2 * rules.players * rules.cards_each


def _save_checkpoint(folder):
    network = Network("mlp", 2, False, {})
    shapes = NetworkAgent.weight_shapes(network)
    network.weights.update({name: np.zeros(shape, np.float32) for name, shape in shapes.items()})
    folder.mkdir(exist_ok=True)
    save_network(network, folder)


class Cards:
    def __init__(self):
        self.samples = ["R3", "r3, B6  g2", " ".join(map(str, Game(Rules(2), seed=0).deck))]

    def make(self, rng):
        return mangled_text(rng.choice(self.samples), rng)

    def read(self, text):
        cards = parse_cards(text)
        assert parse_cards(" ".join(map(str, cards))) == cards
        if len(cards) > 3:
            assert Game(Rules(2), deck=text).deck == cards


class Positions(Cards):
    def __init__(self):
        self.samples = [Game.from_games(game).to_text() for game in _some_games()]

    def read(self, text):
        game = Game.from_text(text)
        _must_work(lambda: Game.from_text(game.to_text()).observe().tolist() == game.observe().tolist())


class Turns:
    def __init__(self):
        self.games = [Game.from_games(game) for game in _some_games() if not game.done[0]]
        self.turns = [list(legal_turns(game.view())) for game in self.games]

    def make(self, rng):
        index = rng.randrange(len(self.games))
        form = rng.choice(("{}", "I lay {}.", "Answer: **{}**"))
        return index, mangled_text(form.format(rng.choice(self.turns[index])), rng)

    def read(self, given):
        game = self.games[given[0]].copy()
        for action in parse_turn(game.view(), given[1]):
            assert action in game.legal_actions()
            game.step(action)
        assert not game.view(0).laid[0], "the turn must be over"


class RulesFiles:
    def __init__(self):
        pool = 'licences = 2\nlicence_pool = ["x", "modest"]\n[[licence]]\nname = "x"\nkind = "instant"\n'
        self.samples = [
            (DATA / "v1" / "rules.toml").read_text("utf-8"),
            pool + 'measure = "laid"\nat_most = 1\npoints = 1',
            "players = 3\ncolours = 2\ncards_each = 4\nhand_size = 2\nrows = 1\ncatch_size = 4\n",
            "players = 2\ncopies = [1, 1, 1, 0, 0, 0]\ncolours = 3\ncards_each = 2\nhand_size = 2\nrows = 2\n"
            "catch_size = 3\nlicences = 1\n",
        ]

    def make(self, rng):
        return mangled_file(rng.choice(self.samples), rng)

    def read(self, data):
        Path("rules.toml").write_bytes(data)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* is empty")
            rules = Rules.load("rules.toml")
        _must_work(lambda: Game.from_text(Game(rules, seed=0).to_text()).rules == rules)
        _must_work(lambda: _plays_to_the_end(rules))


class Records(RulesFiles):
    def __init__(self):
        write_records("good.jsonl", [game.records()[0] for game in _some_games()], overwrite=True)
        lines = Path("good.jsonl").read_text("ascii").splitlines(keepends=True)
        self.samples = [*lines, lines[0] + lines[5]]

    def read(self, data):
        Path("games.jsonl").write_bytes(data)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* is cut off")
            records = list(read_records("games.jsonl"))
        _must_work(lambda: write_records("again", records, overwrite=True) == len(records))
        _must_work(lambda: list(read_records("again")) == records)


class Results(RulesFiles):
    def __init__(self):
        options = {"deals": 2, "progress": False}
        results = [match("greedy", rules="tiny", **options), compare("greedy", "random", licences=1, **options)]
        row = SuiteRow(2, 0, 1, results[1].first)
        results.append(SuiteResult("standard-v1", "greedy", 0.5, (0.25, 0.75), (row,), False, (), 0, {}))
        self.samples = [json.dumps(each.to_dict()) for each in (*results, read_result(DATA / "v1" / "tournament"))]

    def read(self, data):
        Path("result.json").write_bytes(data)
        result = read_result("result.json")
        _must_work(lambda: str(result) and len(result.table) and result.to_dict())


class Checkpoints:
    def __init__(self):
        _save_checkpoint(Path("run"))
        self.description = json.dumps(json.loads(Path("run", DESCRIPTION).read_bytes()))
        self.weights = Path("run", WEIGHTS).read_bytes()

    def make(self, rng):
        if rng.random() < 0.6:
            return mangled_file(self.description, rng), self.weights
        end = 8 + int.from_bytes(self.weights[:8], "little")
        if rng.random() < 0.3:
            return self.description.encode(), mangled_bytes(self.weights, rng, rng.choice((8, end, None)))
        header = mangled_text(self.weights[8:end].decode(), rng).encode("utf-8", "replace")
        return self.description.encode(), len(header).to_bytes(8, "little") + header + self.weights[end:]

    def read(self, files):
        for name, data in zip((DESCRIPTION, WEIGHTS), files, strict=True):
            Path("run", name).write_bytes(data)
        agent, game = make_agent(Path("run")), Game(seed=0)
        _must_work(lambda: agent.act(game.view(), np.random.default_rng(0))[0] in game.legal_actions())


class AgentNames:
    OWN_CODE = re.compile(r"own\.py:(play|make|missing)(?=\?|\Z)")
    REACHES_OUT = re.compile(r"[:~\\]|\.\.|(?<![A-Za-z0-9])/")

    def __init__(self):
        _save_checkpoint(Path("run"))
        Path("own.py").write_text("play = lambda observation, mask: 12\nmake = lambda level=1: play\n", "ascii")
        options = ["search?playouts=20", "heuristic?licences=false", "run?temperature=0.5", "own.py:make?level=2&x=y"]
        self.samples = [*registered(), *options, "run/model.json", "own.py:play"]

    def make(self, rng):
        """A name that can import no code but the target's own, and name no path outside the current folder."""
        while True:
            name = mangled_text(rng.choice(self.samples), rng)
            own = self.OWN_CODE.match(name)
            rest = name[own.end() :] if own else name
            if not self.REACHES_OUT.search(rest) and not self.REACHES_OUT.search(unquote_plus(rest)):
                return name

    def read(self, name):
        assert callable(make_agent(name).act)


TARGETS = {
    "cards": Cards,
    "positions": Positions,
    "turns": Turns,
    "rules": RulesFiles,
    "records": Records,
    "results": Results,
    "checkpoints": Checkpoints,
    "agents": AgentNames,
}


def _must_work(check):
    try:
        assert check()
    except FatFishError as error:
        raise AssertionError("an input was accepted, and what it gave does not work") from error


def is_accepted(target, given):
    """Read one input. Any exception from here is a finding."""
    try:
        target.read(given)
    except FatFishError as error:
        quoted = len(repr(given)) if isinstance(target, AgentNames) else 0  # A path is worth showing in full.
        assert "\n" not in str(error), "a message must be one line"
        assert len(str(error)) <= LONGEST_MESSAGE + quoted, "a message must be short"
        return False
    return True
