"""Finding features, models and a blend within a budget. Nothing here knows a recipe by name."""
