"""From a report to words. Wording is written once, with names in backticks; each format only lays it out."""
