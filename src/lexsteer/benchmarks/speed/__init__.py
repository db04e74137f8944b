"""Times the engine beside a textbook loop, in one run."""
