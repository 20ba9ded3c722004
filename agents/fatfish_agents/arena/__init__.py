"""Matches and tournaments, with intervals."""
