"""Agents that look ahead over sampled hidden cards."""
