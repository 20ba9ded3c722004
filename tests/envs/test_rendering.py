import gymnasium
import pytest
from pettingzoo.test import render_test

from env_helpers import episode
from fatfish_env import aec_env
from fatfish_env.envs.single import FatFishEnv
from fatfish_env.envs.vector import FatFishVectorEnv
from fatfish_env.render.text import draw_text


def test_pettingzoo_s_render_test_passes():
    render_test(lambda render_mode: aec_env(players=2, render_mode=render_mode))


def test_text_shows_what_the_learner_sees():
    env = FatFishEnv(render_mode="ansi")
    env.reset(seed=0)
    assert env.render() == draw_text(env.game, env.seat) != draw_text(env.game)


def test_human_mode_prints_each_step(capsys):
    env = FatFishEnv(render_mode="human")
    env.reset(seed=0)
    env.step(0)
    assert capsys.readouterr().out.strip().endswith(draw_text(env.game, env.seat).strip())
    assert env.render() is None


def test_batches_draw_every_table():
    single, vector = FatFishEnv(seat=0, render_mode="ansi"), FatFishVectorEnv(2, seat=0, render_mode="ansi")
    single.reset(seed=0)
    vector.reset(seed=0)
    first, second = vector.render()
    assert first == single.render() != second


def test_the_frames_of_an_episode_have_one_size():
    env = gymnasium.make("fatfish_env:FatFish-v0", players=2, licences=2, render_mode="rgb_array_list")
    steps = episode(env, 0)
    frames = env.render()
    assert len(frames) == len(steps)
    assert len({frame.shape for frame in frames}) == 1
    assert (frames[0] != frames[-1]).any()


def test_record_video_writes_a_film(tmp_path):
    pytest.importorskip("moviepy", reason="RecordVideo needs MoviePy; `make ecosystem` runs this test with it")
    env = gymnasium.make("fatfish_env:FatFish-v0", players=2, render_mode="rgb_array")
    env = gymnasium.wrappers.RecordVideo(env, str(tmp_path / "films"))
    episode(env, 0)
    env.close()
    (film,) = (tmp_path / "films").glob("*.mp4")
    assert film.stat().st_size > 1000
