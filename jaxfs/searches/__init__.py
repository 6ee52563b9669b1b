"""The searches. Each proposes subsets and is told their losses, and none sees the data."""
