"""Agents as the game sees them: what one is, how a name becomes one, and how they take their seats."""
