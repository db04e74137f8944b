"""The compiled path: the same engine, traced into one graph and built as C++."""
