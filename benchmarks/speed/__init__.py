"""Whole-process timings beside peers. See docs/performance.md."""
