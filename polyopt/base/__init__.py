"""What every layer shares: errors, scalar types, operators, argument types and options."""
