"""Running a job over many records: on threads or on a cluster, within the memory that there is."""
