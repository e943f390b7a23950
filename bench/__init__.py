"""Benchmarks beside their peers. Each suite_NAME.py has a `run(bench)`; `./dev bench` finds and runs them."""
