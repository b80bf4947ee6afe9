"""Benchmarks. Each `bench_*` module has a `run(folder, quick)` that holds one or more races."""
