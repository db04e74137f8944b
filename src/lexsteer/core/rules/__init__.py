"""Rules decide how the gradients of the levels combine into a step, and which steps are kept."""
