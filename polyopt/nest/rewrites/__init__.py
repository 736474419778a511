"""From a nest to one that gives the same results, and is easier to plan."""
