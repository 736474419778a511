"""Programs over unbounded bit streams, after the language Pablo."""
