"""One folder for each of the committee's questions. Each uses the same file names, for as many as it needs:

    tables.py      its result tables, as types, with their columns
    measuring.py   works those tables out
    judging.py     its checks: tables and thresholds to a colour and a finding
    presenting.py  its sections: tables to sentences, tables and charts
    topic.py       lists all those for `review.registry`, if they are part of every review

Any other file presents or works out one large subject of its topic.
"""
