"""Stream graphs, bit-stream programs and the regex compiler."""
