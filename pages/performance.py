from ctcore.review.topics.accuracy import presenting as accuracy
from ctcore.review.topics.accuracy.tables import PerilTables
from ctcore.review.topics.retention.tables import SensitivityTables
from ctcore.ui import session, show
from ctcore.ui.evidence import views
from ctcore.ui.evidence.drivers import drivers_and_register

findings = session.open_review("Performance")
results = findings.results
titles = {"accuracy": "Actual against expected", "segments": "Where to look", "one-way": "One-way results"}
titles |= {"price_sensitivity": "Sensitivity to price"} if results.has(SensitivityTables) else {}
titles |= {"perils": "By peril"} if results.layout.parts or results.has(PerilTables) else {}
titles |= {"challengers": "Against challengers", "drivers": "Drivers"}
titles |= {"refit": "The refit"} if results.layout.has_refit else {}
with session.open_tab("performance", titles) as tab:
    if tab == "one-way":
        column = session.choose_column(results, "Column")
        show.caption(results.holdout_caption)
        show.blocks(accuracy.one_way(results, column), "one way")
    elif tab == "drivers":
        drivers_and_register(findings)
    elif tab == "segments":
        show.section(findings.section(tab), heading=False, links=views.segment_links(findings, "holdout"))
        session.link("drill_down", "Look into a segment")
    else:
        show.section(findings.section(tab), heading=False)
