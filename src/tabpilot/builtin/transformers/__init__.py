"""The transformers that tabpilot ships."""
