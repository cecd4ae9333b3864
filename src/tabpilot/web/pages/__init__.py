"""The pages. They only show: every change goes through the API."""

from tabpilot.web.pages import assets, datasets, experiments, recipes

ROUTERS = (assets.router, datasets.router, experiments.router, recipes.router)
