"""Which observations lie on one molecule, and how far each kind of join can be trusted."""
