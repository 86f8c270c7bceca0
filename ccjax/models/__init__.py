"""Models: the parts of the loop that turn features and answers into clusters."""
