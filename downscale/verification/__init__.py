"""Scores and daily statistics."""

from downscale.verification.scores import Scores, ranking, score_replay

__all__ = ["Scores", "ranking", "score_replay"]
