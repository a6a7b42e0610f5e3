from ctcore.review import performance
from ctcore.ui import session, show

workspace, review, case = session.open_review("Performance")
titles = {"accuracy": "Actual against expected", "challengers": "Against challengers", "one-way": "One-way results"}
accuracy, challengers, one_way = session.tabs("performance", titles)
if accuracy.open:
    with accuracy:
        show.section(performance.accuracy(case), heading=False)
        show.section(performance.where_to_look(case))
        session.link("drill_down", "Look into a segment")
if challengers.open:
    with challengers:
        show.section(performance.challengers(case), heading=False)
if one_way.open:
    with one_way:
        show.basis(case.basis)
        show.blocks(performance.one_way(case, session.choose_column(case, "Column", "one way")), "one way")
