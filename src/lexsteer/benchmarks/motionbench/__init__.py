"""MotionBenchMaker's problems for the Panda (Chamzas et al., RA-L 2022)."""
