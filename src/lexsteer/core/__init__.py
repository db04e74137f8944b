"""Tensors in, tensors out. The engine knows nothing of robots, files, policies or benchmarks."""
