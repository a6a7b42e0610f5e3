from ctcore.review import performance
from ctcore.ui import session, show

findings = session.open_review("Performance")
titles = {"accuracy": "Actual against expected", "challengers": "Against challengers", "one-way": "One-way results"}
if findings.results.layout.parts:
    titles["perils"] = "By peril"
accuracy, challengers, one_way, *perils = session.tabs("performance", titles)
if perils and perils[0].open:
    with perils[0]:
        show.section(findings.section("perils"), heading=False)
if accuracy.open:
    with accuracy:
        show.section(findings.section("accuracy"), heading=False)
        show.section(findings.section("segments"))
        session.link("drill_down", "Look into a segment")
if challengers.open:
    with challengers:
        show.section(findings.section("challengers"), heading=False)
if one_way.open:
    with one_way:
        results = findings.results
        show.basis(results.basis)
        show.blocks(performance.one_way(results, session.choose_column(results, "Column", "one way")), "one way")
