"""What a bootstrap publishes, who may change it, and pausing the root meanwhile."""
