"""Finding many words at once, with an Aho-Corasick automaton."""
