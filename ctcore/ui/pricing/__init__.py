"""The forms that set judgements, change rates and price quotes."""
