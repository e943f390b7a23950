"""What the page's tables show, and what they save."""

import csv
import io


def rows(page, title):
    """The cells of a table, once it answers the question that the address asks."""
    table = page.locator(f'table[aria-label="{title}"]:not([aria-busy="true"] *)')
    table.waitFor()
    lines = table.locator("tbody tr").allInnerTexts()
    return [[" ".join(cell.split()) for cell in line.split("\t")] for line in lines]


def exported(browser, page, title):
    rows(page, title)
    text = browser.download(page.getByRole("button", name=f"Export {title} as CSV")).decode()
    return list(csv.DictReader(io.StringIO(text)))
