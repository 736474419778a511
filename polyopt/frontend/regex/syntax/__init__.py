"""From the text of regular expressions to trees."""
