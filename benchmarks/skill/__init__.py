"""The skill of `auto` beside its peers. Run `python -m benchmarks.skill --help`."""
