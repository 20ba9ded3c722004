"""House rules in TOML."""

import gzip

import pytest

from fatfish_env import FatFishError, Licence, Rules
from fatfish_env.licences import BUILT_IN
from helpers import DATA

BODY = 'kind = "instant"\nmeasure = "count"\ncolour = "red"\nat_least = 2\npoints = 4\n'
REDS = Licence("rouge_\xe9", kind="instant", measure="count", colour="R", at_least=2, points=4)
DEFINITION = f'[licence."rouge_\xe9"]\n{BODY}'


def test_the_example_loads():
    assert Rules.load(DATA.parents[1] / "examples" / "house.toml") == Rules.load(DATA / "v1" / "rules.toml")


def test_files_as_people_save_them(save):
    path = save(f'players = 3\nlicences = ["modest", "rouge_\xe9"]\n{DEFINITION}')
    assert Rules.load(path) == Rules.load(str(path)) == Rules(3, licences=["modest", REDS])


@pytest.mark.parametrize(
    ("text", "rules"),
    [
        ("# nothing but the usual", Rules()),
        ("version = 1\nillegal = \u201craise\u201d\nplayers\xa0= 2", Rules(2, illegal="raise")),
        ('Licences = "Rainbow, modest"', Rules(licences=["rainbow", "modest"])),
        (f"licences = 2\n{DEFINITION}", Rules(licences=2, licence_pool=[*BUILT_IN, REDS])),
        (f'[[licence]]\nname = "rouge_\xe9"\n{BODY}', Rules(licence_pool=[*BUILT_IN, REDS])),
        (f'licence-pool = ["rouge_\xe9", "modest"]\n{DEFINITION}', Rules(licence_pool=[REDS, "modest"])),
        (f"players = 2 # it's {'[.' * 50}", Rules(2)),
    ],
)
def test_what_a_file_can_say(file_with, text, rules):
    assert Rules.load(file_with(text)) == rules


def test_a_definition_replaces_a_built_in_licence(file_with):
    rules = Rules.load(file_with(f'licences = ["rainbow"]\n[licence.Rainbow]\n{BODY}'))
    assert (len(rules.licence_pool), rules.licence_pool[2].points) == (12, 4)


BAD_FILES = [
    ("playrs = 3", "unknown key 'playrs': did you mean 'players'"),
    ("players = 9", "players must be"),
    ("players = 2\nPlayers = 3", "'players' is given twice"),
    ("licences = 1\nlicenses = 2", "'licences' is given twice"),
    ("players = 2\nillegal = raise\n", "line 2.*needs quotes"),
    ("players = 2\ncopies = [1,", "line 2"),
    ('licences = ["rainbw"]', "licences: unknown licence 'rainbw': did you mean 'rainbow'"),
    ('licences = ["rainbow"]\nlicence_pool = ["modest"]', "licences: unknown licence 'rainbow'"),
    ('licence = ["rainbow"]', "did you mean 'licences'"),
    (f"[licences.x]\n{BODY}", r"under \[licence.NAME\]"),
    (f"[licence.x]\n{BODY}at_mots = 3", "licence 'x': unknown key 'at_mots': did you mean 'at_most'"),
    (f"[licence.x]\n{BODY}[licence.X]\n{BODY}", "twice"),
    ('[licence.x]\nkind = "final"', "licence 'x': the key 'measure' is missing"),
    (f"[licence.x]\n{BODY.replace('4', '40000')}", "licence 'x': points must be"),
    ("".join(f"[licence.x{n}]\n{BODY}" for n in range(65)), "at most 64"),
    ("novelty = 1\nversion = 2", "version 2 is newer"),
    ("version = true", "version must be"),
    ("#\n" * 2**19 + "#", "limit is 1 MB"),
    (gzip.compress(b"#" * 2**22), "limit is 1 MB"),
    (gzip.compress(b"players = 2")[:-4], "cut off"),
    ("copies = " + "[" * 10**5, "recursion depth"),
    ("a." * 10**5 + "a = 1", "nested too deeply"),
    ('x = {y = """\n""", ' + "a." * 10**5 + "a = 1}", "nested too deeply"),
    ("players = " + "9" * 5000, "5000 digits"),
    (f"copies = [0x{'f' * 5000}]", "a huge number"),
    (bytes(range(256)), "not a text file"),
]


@pytest.mark.parametrize(("content", "message"), BAD_FILES, ids=[message[:20] for _, message in BAD_FILES])
def test_errors_name_the_file_and_the_cause(file_with, content, message):
    with pytest.raises(FatFishError, match=f"given: .*{message}"):
        Rules.load(file_with(content))


def test_what_is_no_file_is_refused(tmp_path):
    for path in (tmp_path / "missing.toml", tmp_path, "", "a\0b", None, 3):
        with pytest.raises(FatFishError):
            Rules.load(path)


@pytest.mark.parametrize("text", ["", " \r\n", "\ufeff"])
def test_a_blank_file_is_refused(file_with, text):
    with pytest.raises(FatFishError, match="given: the rules file is blank"):
        Rules.load(file_with(text.encode()))
    assert Rules.load(file_with("# the printed game")) == Rules()
