"""The polyopt compiler."""
