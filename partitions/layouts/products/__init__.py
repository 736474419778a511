"""The `blocked` layout: tiles of the written elements, with free updates held in registers."""
