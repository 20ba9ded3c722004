import pytest
from matplotlib.figure import Figure

from fatfish_agents.training import curves


@pytest.fixture
def real_picture():
    """Lets the runs of a test draw their curves."""


@pytest.fixture(autouse=True)
def blank_picture(request, monkeypatch):
    """Drawing the curve would take a third of a tiny run's time."""
    if "real_picture" not in request.fixturenames:
        monkeypatch.setattr(curves, "plot_curves", lambda table: Figure((0.1, 0.1)))
