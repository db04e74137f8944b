"""The loop and its kernels. The core knows nothing of robots, files, policies or benchmarks."""
