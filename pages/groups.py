from ctcore.review import outcomes
from ctcore.ui import session, show

workspace, review, case = session.open_review("Group outcomes")
show.section(outcomes.group_outcomes(case), heading=False)
