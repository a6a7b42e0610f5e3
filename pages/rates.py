import streamlit as st

from ctcore.predictors.predictor import Quoting
from ctcore.pricing.changes import standing
from ctcore.review.sections import Table
from ctcore.review.topics.impact import presenting as impact
from ctcore.review.topics.lapses import presenting as lapses
from ctcore.review.topics.lapses.tables import LapseTables
from ctcore.review.topics.rates import presenting as proposal
from ctcore.review.topics.rates import rate_tables, short_tariffs
from ctcore.review.topics.rates.tables import ProposalTables
from ctcore.ui import session, show
from ctcore.ui.pricing import drafts, lapse_forms, renewal_rule
from ctcore.ui.pricing.level_form import level_form
from ctcore.ui.pricing.rate_forms import Editor
from ctcore.workflows.pricing import proposing

findings = session.open_review("Rates", Quoting, measures=(), on_prices=True)
workspace, review, results, model = findings.workspace, findings.review, findings.results, findings.model
figures, summary = st.container(key="in-view"), st.container()
name = session.choose_factor(findings)

draft, editor = proposing.draft(workspace, review.id), None
if model.is_proposal:
    tables, lapsed = results.tables(ProposalTables), results.find(LapseTables)
else:
    with st.spinner("Laying out the book"):
        book = proposing.book_of(workspace, review)
    tables = proposing.tried(workspace, review, draft.changes, name)
    lapsed = proposing.tried_after_lapses(workspace, review, draft.changes)
    editor = Editor(findings, book) if session.may("preparer") else None
with figures:
    show.figures(proposal.figures(results, tables, lapsed))
with summary:
    show.blocks(proposal.headline(results, tables, lapsed), "headline")
    if on_tenure := proposal.priced_on_tenure(tables):
        show.flagged("Tenure", f"{on_tenure} That is a red check, unless the book is outside the rule.", "red")
    if tables.has_renewals_above_new_business and not model.is_proposal:
        advice = "That is a red check, unless the book is outside the rule. You can limit falls in the tables instead."
        show.flagged("Above new business", f"{proposal.above_new_business(results, tables)} {advice}", "red")
    if editor and book.is_premium and not standing(draft.changes)[0]:
        st.markdown("To change the overall level, open **Target and limits**, under the chart.")
    if editor and book.is_premium and not lapsed:
        lapse_forms.invite(editor)

table = rate_tables.of_factor(results, tables, name)
if len(table) > 1:
    show.chart(rate_tables.chart(results, table, name), "rates")
else:
    st.text(f"{name} has no table of its own in this tariff: every value has the same relativity.")
show.blocks(short_tariffs.two_way_tables(results, tables, name), "two-way")
for finding in rate_tables.against_the_evidence(table):
    show.flagged(proposal.AGAINST, finding, "orange")
show.caption(" ".join(rate_tables.how_current_is_known(tables)))
if editor:
    factor = next(each.factor for each in book.start[0] if each.factor.name == name)
    titles = {"factor": "This factor", "table": "Its table", "upload": "Upload", "all": "All factors"}
    titles["tables"] = "Tables only"
    titles |= {"peril": "One peril"} if book.perils else {}
    titles |= {"build-up": "Build-up"} if book.is_premium else {}
    titles["level"] = "Target and limits"
    titles |= {"lapses": "Lapses"} if book.is_premium else {}
    with session.open_tab("rates", titles) as opened:
        if opened == "factor":
            editor.of_factor(factor)
        elif opened == "table":
            editor.table(factor, table)
        elif opened == "upload":
            editor.upload(factor, table)
        elif opened == "all":
            editor.of_all_factors()
        elif opened == "tables":
            editor.tables_only(draft.changes)
        elif opened == "peril":
            editor.of_peril(factor)
        elif opened == "build-up":
            editor.of_build_up(draft.changes)
        elif opened == "lapses":
            lapse_forms.of_lapses(editor, draft.changes)
        else:
            level_form(editor, draft.changes)
else:
    show.table(Table.of("", table, rate_tables.columns(results, name, table), detail=True))

if model.is_proposal:
    show.blocks(proposal.change_list(tables), "changes")
    drafts.change_again(findings)
    renewal_rule.record_as_outside(findings, tables)
else:
    drafts.change_list(findings, draft, tables)
st.subheader("What it does", anchor=False)
exhibits = [*proposal.where_premium_goes(tables), *proposal.groups(results, tables)]
show.blocks([*proposal.consequences(results, tables), *exhibits], "consequences")
# A preparer has the chart under Tables only.
show.blocks(short_tariffs.length_of(tables)[: 1 if editor else None], "length")
if lapsed:
    show.section(findings.section("lapses") if model.is_proposal else lapses.section(results, lapsed))
elif tables.summary["in_premium"] and not editor:
    lapse_forms.not_assumed(findings)
drafts.premiums(findings, model.changes if model.is_proposal else draft.changes)
movers = st.expander("Who moves, and how far", key="movers", on_change="rerun")
if movers.open:
    with movers:
        show.blocks([*impact.dislocation(results, tables), impact.movers(results, tables)], "movers")
if not model.is_proposal:
    drafts.make_proposal(findings, draft)
