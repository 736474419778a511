"""Watches a nest run, to tell why its loops are serial. No plan ever depends on what it sees."""
