"""How beatable an agent is: exactly in small games, which can also be solved, and as a lower bound in any game."""
