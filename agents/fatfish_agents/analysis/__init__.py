"""Studying play: tables from records, advice and replays."""
