"""A transformer of two named columns. It learns nothing, so it needs no `fit`."""


class LoanToIncome:
    columns = ("amount", "income")

    def transform(self, table):
        return table["amount"] / table["income"]
