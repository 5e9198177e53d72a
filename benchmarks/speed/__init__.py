"""Time and peak memory, with every command pinned to the same cores and a warm page cache."""
