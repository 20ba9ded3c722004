"""Language models as players: a view as a prompt, and an agent that asks for its turns in words."""
