"""Chart parsing with context-free grammars, from the grammar's text to trees and totals."""
