"""Why a model predicts what it does. Everything here works by scoring rows, so it covers any model."""
