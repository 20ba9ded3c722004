import pytest

from helpers import MANY_RULES, SMALL_RULES


@pytest.fixture(
    params=MANY_RULES + SMALL_RULES, ids=lambda rules: f"{rules.players}p{rules.cards_each}c{rules.licence_count}l"
)
def rules(request):
    """The engine's own tests take in smaller games too."""
    return request.param
