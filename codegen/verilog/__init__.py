"""A design as Verilog-2001: a module for each kind of element, the array, and a test bench."""
