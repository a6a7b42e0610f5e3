"""From claims and premiums as reported to the cost, and so the rate change, of the year that the rates will cover."""
