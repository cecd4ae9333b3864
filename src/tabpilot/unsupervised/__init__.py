"""Learning without a target: clusters, and scores of how odd a row is."""
