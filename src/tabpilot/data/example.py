"""Made-up tables, for the demo and for trying things out."""

from pathlib import Path

import numpy as np
import polars as pl


def loans(rows: int = 5000, seed: int = 0) -> pl.DataFrame:
    """Loans and whether they defaulted, which depends on a ratio, a category, an interaction and the season."""
    rng = np.random.default_rng(seed)
    income = np.round(rng.lognormal(10.7, 0.5, rows), -2)
    amount = np.round(rng.lognormal(9.2, 0.7, rows), -2)
    age, late = rng.integers(19, 75, rows), rng.poisson(0.5, rows)
    purposes = {"car": 0.0, "home": -0.6, "study": 0.2, "business": 0.8, "holiday": 0.4}
    purpose, branch = rng.integers(len(purposes), size=rows), rng.integers(60, size=rows)
    days = rng.integers(730, size=rows)
    risk = (
        1.3 * np.log(amount / income)
        + np.array([*purposes.values()])[purpose]
        + 0.7 * late * (age < 35)
        + 0.4 * late
        + 0.6 * np.sin(branch * 12.9)
        + 0.4 * np.cos(days / 365 * 2 * np.pi)
    )
    return pl.DataFrame(
        {
            "loan_id": np.arange(rows) + seed * 1_000_000,
            "applied": np.datetime64("2024-01-01") + days,
            "income": pl.Series(np.where(rng.random(rows) < 0.04, np.nan, income), nan_to_null=True),
            "amount": amount,
            "age": age,
            "late_payments": late,
            "purpose": np.array([*purposes])[purpose],
            "branch": [f"B{number:02}" for number in branch],
            "default": np.where(rng.logistic(size=rows) < risk - 0.5, "yes", "no"),
        }
    )


def save_loan_book(table: pl.DataFrame, path: str | Path) -> None:
    """Save `loans` as an analyst might: after a sheet of notes, under a title, with a total, in mixed spellings.

    Where the outcome is known, the book also has a recovery fee, which gives it away.
    """
    from xlsxwriter import Workbook

    rng = np.random.default_rng(0)
    spellings = {
        "loan_id": lambda number: f"L-{number:07}",
        "applied": lambda day: day.strftime(rng.choice(["%d/%m/%Y", "%d %b %Y", "%Y-%m-%d"])),
        "income": lambda dollars: "n/a" if dollars is None else f"${dollars:,.0f}",
        "default": lambda word: str(rng.choice([word, word.title(), word[0].upper()], p=[0.7, 0.2, 0.1])),
    }
    if "default" in table:
        table = table.with_columns(recovery_fee=(pl.col("default") == "yes") * pl.col("amount") / 50)
    with Workbook(path) as book:
        notes, sheet = book.add_worksheet("Notes"), book.add_worksheet("Loans")
        notes.write_column(0, 0, ["Column", "income", "default"])
        notes.write_column(0, 1, ["Meaning", "Yearly, before tax", "90 days past due"])
        sheet.write(0, 0, "Consumer loan book")
        for place, column in enumerate(table):
            spell = spellings.get(column.name, lambda value: value)
            sheet.write_column(2, place, [column.name, *map(spell, column)])
        sheet.write_column(len(table) + 3, 0, ["Total", None, "Prepared by the credit risk team"])
        sheet.write(len(table) + 3, table.columns.index("amount"), table["amount"].sum())


def tickets(rows: int = 2000, seed: int = 0) -> pl.DataFrame:
    """Support tickets with their tags in one column, as a helpdesk exports them.

    Most tags follow the words. An outage shows only in an error code's middle digits, which name a service.
    """
    rng = np.random.default_rng(seed)
    asks = {
        "billing": ["I was charged twice", "The invoice is wrong", "My card was declined", "Why did the price go up"],
        "delivery": ["My parcel has not come", "The tracking page is empty", "The box came damaged"],
        "login": ["I cannot sign in", "The reset link never comes", "My account is locked"],
        "refund": ["I want my money back", "Please cancel and refund it", "How do I send it back"],
    }

    def ticket(number: int) -> tuple[int, str, str, str, str | None]:
        tags = rng.choice([*asks], rng.choice(3, p=[0.1, 0.65, 0.25]), replace=False).tolist()
        said = [str(rng.choice(asks[tag])) for tag in tags] or ["When are you open"]
        order, service = rng.integers(100_000, 1_000_000), rng.integers(10, 22)
        if rng.random() < 0.5:
            said.append(f"The app shows error E{rng.integers(10, 100)}{service}{rng.integers(10, 100)}")
            tags += ["outage"] * int(service % 3 == 0)
        tags = [tag for tag in tags if rng.random() > 0.05]  # Now and then a tag is forgotten.
        subject = f"{rng.choice([said[0], 'Need help', 'A question'])} (order {order})"
        body = f"{rng.choice(['Hello', 'Hi there', 'Dear team'])},\n{'. '.join(said)}. My order is {order}.\nThanks"
        return number, subject, body, str(rng.choice(["email", "chat", "web"])), ", ".join(tags) or None

    made = [ticket(seed * 1_000_000 + number) for number in range(rows)]
    return pl.DataFrame(made, ["ticket_id", "subject", "body", "channel", "tags"], orient="row")


def demand(shops: int = 8, weeks: int = 130, seed: int = 0) -> pl.DataFrame:
    """Weekly units of five products, which follow the season, promotions and the price.

    The last shop opens late and the one before it closes. A few weeks are absent, and returns can make one negative.
    """
    rng = np.random.default_rng(seed)
    products = {"milk": (150, 1.1), "coffee": (60, 6.5), "tea": (25, 3.2), "soup": (12, 2.4), "kettle": (0.8, 29.0)}
    shop, product, week = np.indices((shops, len(products), weeks)).reshape(3, -1)
    usual, list_price = np.array([*products.values()])[product].T
    promotion = rng.random(len(week)) < 0.12
    discount = promotion * rng.choice([0.1, 0.2, 0.3], len(week))
    season = 1 + 0.3 * np.cos(2 * np.pi * week / 52 + product)
    rate = usual * rng.lognormal(0, 0.4, shops)[shop] * season * (1 + 0.3 * promotion) / (1 - discount) ** 2
    table = pl.DataFrame(
        {
            "shop": [f"S{number + 1:02}" for number in shop],
            "product": np.array([*products])[product],
            "week": np.datetime64("2024-01-01") + 7 * week,
            "promotion": np.where(promotion, "yes", "no"),
            "price": np.round(list_price * (1 - discount), 2),
            "units": rng.poisson(rate * rng.gamma(50, 1 / 50, len(week))) - rng.poisson(0.05, len(week)),
        }
    )
    shut = ((shop == shops - 1) & (week < 0.7 * weeks)) | ((shop == shops - 2) & (week > 0.6 * weeks))
    return table.filter(~shut & ((rng.random(len(week)) > 0.02) | (week > 0.85 * weeks)))
