"""From stream graphs to the low IR, and on to plans that the pipeline driver runs."""
