import pytest
from browsing import PATIENCE, App, chromium
from playwright.sync_api import expect

expect.set_options(timeout=1000 * PATIENCE)


@pytest.fixture(scope="session")
def app(tmp_path_factory):
    """One app for all these tests, so each must leave alone what it did not make."""
    running = App(tmp_path_factory.mktemp("app") / "workspace", "--max-upload-mb", "1")
    yield running
    running.close()


@pytest.fixture(scope="session")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(app, browser):
    """Signed in by the link. A script's error, a blocked resource or a request to another address fails the test."""
    faults = []
    with browser.new_context(base_url=app.address, reduced_motion="reduce") as context:
        context.set_default_timeout(1000 * PATIENCE)
        context.on("weberror", lambda fault: faults.append(str(fault.error)))
        context.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        context.on("request", lambda request: request.url.startswith(app.address) or faults.append(request.url))
        opened = context.new_page()
        opened.goto(app.link)
        yield opened
    assert not faults


@pytest.fixture(scope="session")
def opened(app, loan_experiment):
    """The id of an experiment that was made from Python."""
    return app.call("POST", "/experiments/open", {"folder": str(loan_experiment.folder)})["id"]
