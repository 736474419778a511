"""The hardware section of a report: the candidate arrays, and drawings of the default one."""
