"""One folder that holds data sets, recipes, experiments and their evaluations, with a queue of runs."""
