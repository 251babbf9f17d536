"""Scores and daily statistics."""
