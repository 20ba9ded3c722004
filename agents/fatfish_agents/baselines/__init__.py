"""Agents that learn nothing: those with fixed rules, and language models."""
