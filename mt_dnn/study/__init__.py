"""Studies of many runs: sweeps, statistics, reports and robustness. See `docs/experiments.md`."""
