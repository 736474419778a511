"""The commands: what each computes, apart from its command line."""
