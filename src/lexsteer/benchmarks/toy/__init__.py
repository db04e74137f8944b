"""The paper's three-level toy: wall > lawn > path length."""
