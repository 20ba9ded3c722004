"""Files of format version 1 must read, and be written, as they always were. Never change the fixtures."""

from fatfish_env import Game, Licence, Rules, read_records, write_records
from fatfish_env.licences import BUILT_IN
from helpers import DATA

V1 = DATA / "v1"
HOUSE = Rules(
    3,
    copies=(4, 4, 3, 3, 3, 3),
    licences=[
        "rainbow",
        Licence("red_herring", kind="instant", measure="count", colour="R", at_least=3, points=10),
        Licence("best_catch", kind="roaming", measure="worth", at_least=10, record="highest", points=5),
        Licence("big_spender", kind="final", measure="minus_points", goes_to="most", points=8),
    ],
)


def test_what_version_1_leaves_unsaid():
    assert (Rules().players, Rules().copies, Rules().illegal, Rules().licences) == (4, (3, 3, 4, 4, 3, 3), "fiasco", ())
    assert [f"{each.name}, {each.kind}, {each}, {each.points}" for each in BUILT_IN] == [
        "break_even, instant, worth 0, 10",
        "two_tone, instant, colours 2, 5",
        "rainbow, instant, colours 5, 5",
        "one_kind, instant, colours 1, 10",
        "heavy_net, roaming, total 21 or more, 10",
        "light_net, roaming, total 14 or less, 10",
        "long_cast, roaming, laid 4, 5",
        "two_sixes, roaming, count of 6s 2 or more, 5",
        "modest, final, fewest plus cards, 10",
        "bone_collector, final, most minus cards, 10",
        "busy_angler, final, most catches, 5",
        "clean_hands, final, fewest minus points, 5",
    ]


def test_rules_file():
    assert Rules.load(V1 / "rules.toml") == HOUSE


def test_position():
    text = (V1 / "position.txt").read_text("ascii")
    game = Game.from_text(text)
    assert (game.rules, game.current_player, game.scores, game.legal_actions()) == (HOUSE, 1, [24, 11, 0], [11, 12])
    assert (str(game.rows), str(game.slots(1))) == ("[[R6], [P1, B3, B5], [R4, G6, G3]]", "[R1, R3, None, G5]")
    assert (game.to_games().fiasco[0], game.to_games().licence_figures[0, 2]) == (0, 10)
    assert game.to_text() == text.strip()


def test_records(tmp_path):
    records = list(read_records(V1 / "records.jsonl"))
    assert [(each.rules, each.licences, each.agents, each.scores, len(each.actions)) for each in records] == [
        (Rules(2, licences=2), ("two_tone", "heavy_net"), ("random", "Zo\xeb"), (57, 0), 28),
        (HOUSE, HOUSE.licences, ("a", "b", "c"), (53, 27, 0), 46),
        (Rules(2), (), ("", ""), (9, 0), 9),
    ]
    write_records(tmp_path / "again", records)
    assert (tmp_path / "again").read_text("ascii") == (V1 / "records.jsonl").read_text("ascii")
