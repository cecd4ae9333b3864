"""The JSON API. Whatever a page can do, it does through this."""

from tabpilot.web.api import datasets, experiments, models, recipes

ROUTERS = (datasets.router, experiments.router, models.router, recipes.router)
