"""The web app: a JSON API over a workspace, and the pages that use it."""
