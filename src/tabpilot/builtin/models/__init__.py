"""The models that tabpilot ships. Each imports its library only when it runs."""
