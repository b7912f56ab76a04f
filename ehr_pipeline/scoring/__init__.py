"""Scoring a stored reply: finding its answer, comparing that with the gold, and asking a model to judge it."""
