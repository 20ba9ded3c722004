"""Questions about play: advice, reviews of turns, and tables from records."""
