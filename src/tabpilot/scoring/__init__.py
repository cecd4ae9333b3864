"""Everything that scoring needs, and no training library."""
