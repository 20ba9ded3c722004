"""A user's own MaskablePPO model as an agent."""

import base64
import io
import json
import os
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO

from fatfish_agents import match
from fatfish_agents.arena.entrants import enter
from fatfish_agents.networks import sb3_models as outside
from fatfish_env import FatFishError, Games, Rules, make_agent, sb3_env
from helpers import advance


def model(licences=0, seed=0, **policy):
    env = sb3_env(2, players=2, licences=licences)
    return MaskablePPO("MlpPolicy", env, n_steps=4, batch_size=8, seed=seed, policy_kwargs=policy, device="cpu")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    model().save(path := tmp_path_factory.mktemp("model") / "model.zip")
    return path


def changed(saved, folder, name, change):
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(folder / "changed.zip", "w", zipfile.ZIP_DEFLATED) as new:
        for member in old.namelist():
            new.writestr(member, change(old.read(member)) if member == name else old.read(member))
    return folder / "changed.zip"


def with_tensors(**tensors):
    def change(content):
        new = {name.replace("__", "."): value for name, value in tensors.items()}
        torch.save(torch.load(io.BytesIO(content)) | new, file := io.BytesIO())
        return file.getvalue()

    return change


class Canary:
    """Unpickling this makes a folder."""

    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("activation", [None, *outside._ACTIVATIONS, "GELU"])
def test_a_model_and_its_zip_play_as_predict_does(tmp_path, rng, activation):
    licences = 3 * (activation == "ReLU")
    policy = (
        {"activation_fn": getattr(torch.nn, activation), "net_arch": {"pi": [16, 8], "vf": [4]}} if activation else {}
    )
    (own := model(licences, **policy)).save(path := tmp_path / "my model.zip")
    if activation == "GELU":
        with pytest.raises(FatFishError, match=r"is not one of Tanh.*--trust"):
            make_agent(path)
    agents = [make_agent(own), enter([path], trust=activation == "GELU")[0].agent]
    games = advance(Games(Rules(4, licences=3 - licences), 100, seed=0), rng, 40)
    observations = games.observe(licence_block=bool(licences))
    expected = own.predict(observations, action_masks=games.action_mask(), deterministic=True)[0]
    for agent in (*agents, pickle.loads(pickle.dumps(agents[1]))):
        assert agent.act(games.view(), rng).tolist() == expected.tolist()


def test_a_model_can_draw_its_actions_and_plays_in_a_match(saved, rng):
    view = Games(Rules(), deal_ids=[0] * 4000, seed=0).view()
    drawn = np.bincount(make_agent(saved, deterministic=False).act(view, rng), minlength=13) / 4000
    assert drawn == pytest.approx(view.action_mask()[0] / view.action_mask()[0].sum(), abs=0.03)
    assert match(saved, deals=1, progress=False).mistakes == 0


def test_loading_leaves_the_global_generators_alone(saved):
    np.random.seed(123)  # noqa: NPY002
    before = pickle.dumps(np.random.get_state())  # noqa: NPY002
    make_agent(saved), make_agent(saved, trust=True)
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002


def test_pickles_in_a_zip_run_only_with_trust(saved, tmp_path):
    canary = tmp_path / "ran"
    entry = {"extra": {":serialized:": base64.b64encode(pickle.dumps(Canary(canary))).decode()}}
    with pytest.raises(FatFishError, match="no tensor"):
        make_agent(changed(saved, tmp_path, "policy.pth", with_tensors(extra=Canary(canary))))
    with pytest.raises(FatFishError, match="archive format"):
        make_agent(changed(saved, tmp_path, "policy.pth", lambda _: pickle.dumps(Canary(canary))))
    path = changed(saved, tmp_path, "data", lambda text: json.dumps(json.loads(text) | entry))
    make_agent(path)
    assert not canary.exists()
    make_agent(f"{path}?trust=true")
    assert canary.exists()


@pytest.mark.parametrize(
    ("member", "change", "message"),
    [
        ("data", lambda text: text[:100], "damaged"),
        ("data", lambda text: text.replace(b"sb3_contrib.common.maskable.policies", b"mine"), "comes from 'mine'"),
        ("data", lambda text: json.dumps(json.loads(text) | {"policy_kwargs": {"odd": 1}}), "setting 'odd'"),
        ("policy.pth", lambda content: content[:-100], "damaged"),
        ("policy.pth", with_tensors(action_net__bias=torch.full((13,), torch.nan)), "not all finite"),
        ("policy.pth", with_tensors(action_net__bias=torch.zeros(12)), "do not fit"),
        (
            "policy.pth",
            with_tensors(action_net__bias=torch.zeros(2), action_net__weight=torch.zeros(2, 64)),
            "2 actions",
        ),
        ("policy.pth", with_tensors(mlp_extractor__policy_net__0__weight=torch.zeros(64, 4)), "reads 4 numbers"),
        ("policy.pth", with_tensors(action_net__weight=torch.zeros(1).expand(10**6, 10**6)), "larger than"),
        ("policy.pth", with_tensors(encoder__weight=torch.zeros(1)), "not those of MlpPolicy"),
    ],
)
def test_a_damaged_or_foreign_model_is_refused(saved, tmp_path, member, change, message):
    with pytest.raises(FatFishError, match=rf"changed\.zip.*{message}"):
        make_agent(changed(saved, tmp_path, member, change))


def test_oversized_weights_are_refused_before_they_are_unpacked(saved, monkeypatch):
    monkeypatch.setattr(outside, "MAX_WEIGHT_BYTES", 1000)
    monkeypatch.setattr(torch, "load", pytest.fail)
    with pytest.raises(FatFishError, match=r"policy\.pth.* bytes, and the limit"):
        make_agent(saved)


def test_other_things_are_passed_over_without_torch():
    code = (
        "import pathlib, sys; from fatfish_agents.networks.sb3_models import model_adapter, zip_loader; "
        "assert model_adapter(print) is zip_loader(pathlib.Path('.')) is None and 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
