"""The pictures of a report, as inline SVG drawn from the plan at a small size."""
