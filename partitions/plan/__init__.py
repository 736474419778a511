"""Plans and their cells, and the checker that holds a plan to the dependences."""
