"""One model of time: from dated claims and premiums to the cost of the year that the rates will cover."""
