import re
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import ImageColor

from fatfish_env import Card, FatFishError, Game, Games, Licence, Rules
from fatfish_env.render.raster import draw_rgb
from fatfish_env.render.scene import BACK, CARD_HEIGHT, CARD_WIDTH, FIASCO, PAINTS, Label, Stamp, arrange, artwork
from fatfish_env.render.svg import draw_svg
from fatfish_env.render.text import draw_text
from fatfish_env.render.visible import VisibleTable
from helpers import advance, arranged, play_turn, some_actions

SVG = "{http://www.w3.org/2000/svg}"


def after_a_catch():
    game = arranged(
        "R1 Y4 B2", "G2 B6 P4 R3 Y2 Y3 G4", "G1 R6 Y5 P2 B4", reserve="G5", rules=Rules(2, licences="rainbow")
    )
    play_turn(game, "B6 G2 P4", 2)
    play_turn(game, "G1", 2)
    game.step(12)
    return game


def test_text_shows_the_whole_table():
    assert draw_text(after_a_catch(), 0, names=["Ann", "ppo"]).splitlines() == [
        "Seat 0 to play",
        "",
        "  row 0   R1 .. .. .. ..   worth 1",
        "  row 1   Y4 .. .. .. ..   worth 4",
        "  row 2   G5 .. .. .. ..   worth 5",
        "  reserve 2; last catch B2 B6 G2 P4 G1, worth 9, by seat 1",
        "",
        "  seat  hand         pile  catches  plus  minus  score",
        ">    0  R3 Y2 Y3 G4     5        0     0      0     -5  Ann [fiasco card -5]",
        "     1  ## ## ## ##     7        1    12      3      9  ppo",
        "",
        "  rainbow +5",
        "    Goes for good to the first player who makes a catch with exactly 5 colours.",
    ]


def test_colour_adds_only_escape_codes():
    game = after_a_catch()
    coloured = draw_text(game, colour=True)
    assert "\x1b[" in coloured
    assert re.sub(r"\x1b\[[\d;]*m", "", coloured) == str(game)


def test_svg_has_each_visible_card_and_its_artwork():
    root = ElementTree.fromstring(after_a_catch().to_svg(0))
    used = [use.get("href").removeprefix("#fatfish-") for use in root.iter(f"{SVG}use")]
    assert sorted(set(used) - {"back"}) == sorted(
        ["R1", "Y4", "G5", "B2", "B6", "G2", "P4", "G1", "R3", "Y2", "Y3", "G4", "fiasco"]
    )
    assert {group.get("id") for group in root.iter(f"{SVG}g")} == {f"fatfish-{face}" for face in used}


@pytest.mark.parametrize("draw", [draw_text, draw_svg, draw_rgb])
def test_a_seats_picture_does_not_depend_on_hidden_cards(draw, rng):
    games = advance(Games(Rules(3, licences=2), 5, seed=0), rng, 30, mistakes=0.1)
    others = games.view(1).sample(rng)
    for index in range(len(games)):
        game, other = Game.from_games(games, index), Game.from_games(others, index)
        assert np.array_equal(draw(game, 1), draw(other, 1))
        assert not np.array_equal(draw(game), draw(other))


def test_everything_stays_inside_a_frame_of_one_size(rules, rng):
    games, sizes = Games(rules, 1, seed=1), set()
    while not games.done[0]:
        games.step(some_actions(games, rng, mistakes=0.05))
        scene = arrange(VisibleTable(Game.from_games(games)))
        sizes.add((scene.height, scene.width, 3))
        for card in (shape for shape in scene.shapes if isinstance(shape, Stamp)):
            assert 0 < card.x < scene.width - CARD_WIDTH * card.scale
            assert 0 < card.y < scene.height - CARD_HEIGHT * card.scale
    frame = draw_rgb(Game.from_games(games))
    assert sizes == {frame.shape}
    assert frame.dtype == np.uint8
    assert frame.shape[0] % 16 == frame.shape[1] % 16 == 0
    assert draw_text(Game.from_games(games)).count("closed") == rules.rows


def test_every_card_can_be_told_without_colour():
    faces = [str(Card(code)) for code in range(30)]
    assert [next(each.text for each in artwork(face) if isinstance(each, Label)) for face in faces] == faces


def test_names_stay_text():
    licence = Licence("größter_fang", kind="roaming", measure="worth", record="highest", points=3)
    game, names = Game(Rules(2, licences=[licence]), seed=0), ["<b>&\x1b[2J", "Zoë\n"]
    picture, text = draw_svg(game, names=names), draw_text(game, names=names)
    labels = {label.text for label in ElementTree.fromstring(picture).iter(f"{SVG}text")}
    assert {r"<b>&\x1b[2J", r"Zoë\n", "größter_fang"} <= labels
    assert picture.isascii()
    assert text.isascii()
    assert "\x1b" not in text
    named, plain = draw_rgb(game, names=names), draw_rgb(game)
    lines = np.flatnonzero((named != plain).any((1, 2)))
    assert 8 <= len(lines) <= 20, "the names fill one line of small letters"
    assert np.array_equal(named, draw_rgb(game, names=[r"<b>&\x1b[2J", r"Zoë\n"]))


def test_pixels_show_each_card_in_its_colour_where_the_scene_has_it():
    game = after_a_catch()
    frame, stamps = draw_rgb(game), [each for each in arrange(VisibleTable(game)).shapes if isinstance(each, Stamp)]
    cards = [stamp for stamp in stamps if stamp.face not in (BACK, FIASCO)]
    assert len(cards) == 16
    for card in cards:
        on_the_fish = frame[card.y + round(53 * card.scale), card.x + round(23 * card.scale)]
        np.testing.assert_allclose(on_the_fish, ImageColor.getrgb(PAINTS[card.face[0]]), atol=12)


def test_a_smaller_game_shows_only_its_own_rows_and_places():
    game = Game(Rules.tiny(), deck="R1 Y1 G1 G2 R2 Y2")
    play_turn(game, "R1", 0)
    play_turn(game, "G2", 0)
    assert draw_text(game, 0).splitlines()[2:5] == [
        "  row 0   closed",
        "  row 1   Y2 .. ..   worth 2",
        "  reserve 0; last catch R2 R1 G2, worth 3, by seat 1",
    ]
    labels = {each.text: each for each in arrange(VisibleTable(game)).shapes if isinstance(each, Label)}
    printed = {each.text: each for each in arrange(VisibleTable(Game(seed=0))).shapes if isinstance(each, Label)}
    assert labels.keys() & {"Row 0", "Row 1", "Row 2"} == {"Row 0", "Row 1"}
    assert printed["catch"].x - labels["catch"].x > 2 * CARD_WIDTH
    assert draw_rgb(game).shape == draw_rgb(Game(Rules.tiny(), seed=0)).shape


@pytest.mark.parametrize("draw", [draw_text, draw_svg, draw_rgb])
def test_bad_arguments_are_named(draw):
    game = Game(Rules(2), seed=0)
    with pytest.raises(FatFishError, match="seat must be"):
        draw(game, 2)
    with pytest.raises(FatFishError, match="one name for each"):
        draw(game, names=["Ann"])
    with pytest.raises(FatFishError, match="only a Game"):
        draw(game.to_games())


def test_licences_show_the_figures_to_beat():
    best = Licence("best", kind="roaming", measure="worth", record="highest", points=5)
    game = arranged("R1 Y4 B2", "G2 B6 P4 R3", "G1 R6 Y5 P2", rules=Rules(2, licences=[best, "bone_collector"]))
    play_turn(game, "B6 G2 P4", 2)
    play_turn(game, "G1", 2)
    for picture in (draw_text(game, 0), draw_svg(game, 0)):
        assert "to beat: 9" in picture
        assert "by seat: 0, 2; seat 1 leads" in picture
