"""A user's own MaskablePPO model as an agent."""

import base64
import io
import json
import os
import pickle
import subprocess
import sys
import zipfile

import gymnasium
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize

from fatfish_agents import match
from fatfish_agents.arena.entrants import enter
from fatfish_agents.networks import sb3
from fatfish_agents.runs.folder import weights_hash
from fatfish_agents.runs.processes import pack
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


@pytest.mark.parametrize("activation", [None, "ReLU", "GELU", "PReLU", "own"])
def test_a_model_and_its_zip_play_as_predict_does(tmp_path, rng, activation):
    licences = 3 * (activation == "ReLU")
    function = type("Own", (torch.nn.Softsign,), {}) if activation == "own" else getattr(torch.nn, activation or "Tanh")
    policy = {"activation_fn": function, "net_arch": {"pi": [np.int64(16), 8], "vf": []}} if activation else {}
    (own := model(licences, **policy)).save(path := tmp_path / "my model.zip")
    if activation == "own":
        with pytest.raises(FatFishError, match=r"is not one of torch.*--trust"):
            make_agent(path)
    agents = [make_agent(own), enter([path], trust=activation == "own")[0].agent]
    games = advance(Games(Rules(4, licences=3 - licences), 100, seed=0), rng, 40)
    observations = games.observe(licence_block=bool(licences))
    expected = own.predict(observations, action_masks=games.action_mask(), deterministic=True)[0]
    for agent in (*agents, pickle.loads(pack(agents[1]))):
        assert agent.act(games.view(), rng).tolist() == expected.tolist()
    inputs = torch.as_tensor(observations)
    with torch.no_grad():
        policy = own.policy.get_distribution(inputs, games.action_mask()).distribution.probs
        values = own.policy.predict_values(inputs)[:, 0]
    live = ~games.done
    for agent in agents:
        assert agent.evaluate(games.view())[0] == pytest.approx(policy.numpy(), abs=1e-5)
        assert agent.evaluate(games.view())[1][live] == pytest.approx(values.numpy()[live], abs=1e-5)
        assert agent.probabilities(games.view()).tolist() == np.eye(13)[expected].tolist()


def test_a_model_can_draw_its_actions_from_its_policy(saved, tmp_path, rng):
    bias = torch.linspace(-2, 2, 13)
    path = changed(
        saved, tmp_path, "policy.pth", with_tensors(action_net__bias=bias, action_net__weight=torch.zeros(13, 64))
    )
    view, agent = Games(Rules(), deal_ids=[0] * 4000, seed=0).view(), make_agent(path, deterministic=False)
    weights = bias.exp().numpy() * view.action_mask()[0]
    assert np.bincount(agent.act(view, rng), minlength=13) / 4000 == pytest.approx(weights / weights.sum(), abs=0.025)
    assert agent.probabilities(view)[0] == pytest.approx(weights / weights.sum(), abs=1e-6)


@pytest.mark.parametrize("name", ["ppo_lr0.002", "plain"])
def test_a_model_is_found_under_the_name_that_it_was_saved_with(tmp_path, name):
    model().save(path := str(tmp_path / name))
    assert (
        match(path, deals=1, progress=False).mistakes == match(path, deals=1, trust=True, progress=False).mistakes == 0
    )


def trained(env, policy="MlpPolicy"):
    return MaskablePPO(policy, env, n_steps=32, batch_size=64, n_epochs=1, seed=0, device="cpu").learn(64)


def test_the_statistics_of_vec_normalize_are_applied(tmp_path, rng):
    own = trained(env := VecNormalize(sb3_env(2, players=2), clip_obs=3))
    own.save(path := tmp_path / "model.zip"), env.save(stats := tmp_path / "stats.pkl")
    (tmp_path / "newer.pkl").write_bytes(pickle.dumps(env, protocol=5))
    games = advance(Games(Rules(2), 200, seed=0), rng, 10)
    expected, unnormalised = (
        own.predict(observations, action_masks=games.action_mask(), deterministic=True)[0].tolist()
        for observations in (env.normalize_obs(games.observe()), games.observe())
    )
    agents = [
        *(make_agent(own), make_agent(own.policy, vec_normalize=env), make_agent(f"{path}?vec_normalize={stats}")),
        make_agent(path, vec_normalize=tmp_path / "newer.pkl", trust=True),
    ]
    own.learn(64)  # which changes no agent that was made before
    for agent in (*agents, pickle.loads(pack(agents[2]))):
        assert agent.act(games.view(), rng).tolist() == expected != unnormalised
    loaded = [MaskablePPO.load(path, each) for each in (None, sb3_env(2), VecNormalize(sb3_env(2)))]
    for without_statistics in (path, f"{path}?trust=true", f"{path}?vec_normalize=false", *loaded):
        with pytest.raises(FatFishError, match=r"trained under VecNormalize.*vec_normalize=stats\.pkl"):
            make_agent(without_statistics)
    with pytest.raises(FatFishError, match=r"bare policy.*vec_normalize=False"):
        make_agent(own.policy)
    assert weights_hash(agents[0]) == weights_hash(agents[2]) != weights_hash(make_agent(own))


class Attentive(MaskableActorCriticPolicy):
    """Keeps a tensor of its last call, and prefers the later actions."""

    def _get_action_dist_from_latent(self, latent):
        self.last = self.action_net(latent)
        return self.action_dist.proba_distribution(self.last + torch.arange(13) / 100)


def test_an_own_policy_is_copied_too(rng):
    own, view = trained(sb3_env(2, players=2), Attentive), Games(Rules(2), 50, seed=0).view()
    agents = [make_agent(own), make_agent(own.policy, vec_normalize=False)]
    expected = own.predict(view.observe(), action_masks=view.action_mask(), deterministic=True)[0]
    own.policy.action_net.bias.data[0] = 100
    for agent in agents:
        assert agent.act(view, rng).tolist() == expected.tolist()


def test_a_compiled_model_plays_as_it_does_uncompiled(tmp_path):
    own, view = model(), Games(Rules(2), 5, seed=0).view()
    expected = make_agent(own).logits(view)
    own.policy.action_net = torch.compile(own.policy.action_net, backend="eager")
    own.policy = torch.compile(own.policy, backend="eager")
    own.save(path := tmp_path / "model.zip")
    agents = (
        make_agent(own),
        make_agent(own.policy, vec_normalize=False),
        make_agent(path),
        make_agent(path, trust=True),
    )
    for agent in agents:
        np.testing.assert_array_equal(agent.logits(view), expected)
    assert len({weights_hash(agent) for agent in agents}) == 1


def test_normalised_rewards_need_no_statistics_and_wrong_statistics_are_refused(tmp_path):
    own = trained(VecNormalize(sb3_env(2, players=2), norm_obs=False))
    own.save(path := tmp_path / "model.zip")
    assert make_agent(own).normaliser is make_agent(path).normaliser is None
    canary, stats = tmp_path / "ran", tmp_path / "stats.pkl"
    (of_dicts := VecNormalize(sb3_env(2))).obs_rms = {"hand": None}
    for content, message in [
        (pickle.dumps(of_dicts), "observations are dicts"),
        (pickle.dumps(VecNormalize(sb3_env(2))), "were not normalised"),
        (pickle.dumps(VecNormalize(sb3_env(2, licences=1))), "reads 228 numbers, and the statistics"),
        (pickle.dumps(Canary(canary)), "holds a 'mkdir'"),
        (pickle.dumps(VecNormalize(sb3_env(2)))[:-9], r"stats\.pkl: it is damaged"),
    ]:
        stats.write_bytes(content)
        with pytest.raises(FatFishError, match=message):
            make_agent(path, vec_normalize=stats)
    assert not canary.exists()


def single(wrapper):
    return DummyVecEnv([lambda: wrapper(gymnasium.make("FatFish-v0", players=2))] * 2)


def halved(env):
    return gymnasium.wrappers.TransformObservation(env, lambda observation: observation / 2, None)


@pytest.mark.parametrize(
    ("make_env", "message"),
    [
        (lambda: VecFrameStack(sb3_env(2, players=2), 3), r"\(684,\).*frame stacking"),
        (lambda: single(lambda env: gymnasium.wrappers.FrameStackObservation(env, 2)), "frame stacking"),
        (lambda: single(gymnasium.wrappers.NormalizeObservation), "under (a|the) wrapper"),
        (lambda: single(halved), "under (a|the) wrapper"),
        (lambda: VecNormalize(single(halved)), "under (a|the) wrapper"),
    ],
)
def test_a_model_that_was_trained_under_another_wrapper_is_refused(tmp_path, make_env, message):
    (own := trained(make_env())).save(tmp_path / "model.zip")
    for source in (own, tmp_path / "model.zip"):
        with pytest.raises(FatFishError, match=message):
            make_agent(source)


def test_loading_leaves_the_global_generators_alone(saved):
    np.random.seed(123)  # noqa: NPY002
    before = pickle.dumps(np.random.get_state()), torch.get_rng_state().tolist()  # noqa: NPY002
    make_agent(saved), make_agent(saved, trust=True)
    assert (pickle.dumps(np.random.get_state()), torch.get_rng_state().tolist()) == before  # noqa: NPY002


def test_pickles_in_a_zip_run_only_with_trust(saved, tmp_path):
    canary = tmp_path / "ran"
    entry = {"extra": {":serialized:": base64.b64encode(pickle.dumps(Canary(canary))).decode()}}
    with pytest.raises(FatFishError, match="no tensor"):
        make_agent(changed(saved, tmp_path, "policy.pth", with_tensors(extra=Canary(canary))))
    with pytest.raises(FatFishError, match="no tensor"):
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
            r"Discrete\(2\)",
        ),
        ("policy.pth", with_tensors(mlp_extractor__policy_net__0__weight=torch.zeros(64, 4)), r"shape \(4,\)"),
        (
            "policy.pth",
            with_tensors(mlp_extractor__value_net__0__weight=torch.zeros(1, 1).expand(10**7, 228)),
            "larger than",
        ),
        ("policy.pth", with_tensors(encoder__weight=torch.zeros(1)), "Unexpected key.*encoder"),
    ],
)
def test_a_damaged_or_foreign_model_is_refused(saved, tmp_path, member, change, message):
    with pytest.raises(FatFishError, match=rf"changed\.zip.*{message}"):
        make_agent(changed(saved, tmp_path, member, change))


def test_oversized_weights_are_refused_before_they_are_unpacked(saved, monkeypatch):
    monkeypatch.setattr(sb3, "MAX_BYTES", 1000)
    monkeypatch.setattr(torch, "load", pytest.fail)
    with pytest.raises(FatFishError, match="unpacks to more than"):
        make_agent(saved)


def test_other_things_are_passed_over_without_torch():
    code = (
        "import pathlib, sys; from fatfish_agents.networks.sb3 import model_adapter, zip_loader; "
        "assert model_adapter(print) is zip_loader(pathlib.Path('.')) is None and 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
