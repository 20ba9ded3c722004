"""Games for people to play and look through, in a terminal or a browser."""
