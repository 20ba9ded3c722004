"""Training by self-play. Read `config` for the settings, `loop` for what a run does, and `ppo` for a learner."""
