"""The form that starts a review."""

from typing import Any

import streamlit as st

from ctcore.predictors.adopted import AdoptedPredictor
from ctcore.predictors.buhlmann import INTERACTIONS
from ctcore.predictors.in_context import InContext
from ctcore.predictors.predictor import Quoting, Trainable
from ctcore.predictors.retention import PRICE_DIFFERENCES
from ctcore.recipes import Recipe
from ctcore.responses.registry import RESPONSES
from ctcore.responses.response import Response
from ctcore.review.thresholds import PLAIN_NUMBERS, Thresholds
from ctcore.ui import session, show
from ctcore.ui.importing.adopting import adoption_form
from ctcore.ui.pricing.judgement_forms import target_of
from ctcore.ui.pricing.percentages import from_percent, in_percent
from ctcore.ui.remembering import remembered
from ctcore.workflows import tasks
from ctcore.workflows.data import rerating
from ctcore.workflows.data.history import risk_columns
from ctcore.workflows.modelling import adopting, training
from ctcore.workspace.records import Adopted, Model, Portfolio
from ctcore.workspace.store import Workspace


def review_form(workspace: Workspace, portfolios: list[Portfolio], models: list[Model]) -> None:
    """Draw the choice of portfolio, model and settings, and the button that starts the job."""
    left, right = st.columns(2)
    with left:
        portfolio = session.choose_record("Portfolio", portfolios, st.session_state.pop("train on", None))
        responses = {response.id: response.title.capitalize() for response in training.responses_for(portfolio)}
        response = session.kept_choice("What to model", responses) if len(responses) > 1 else next(iter(responses))
        if portfolio.summary.money.perils and (refusal := RESPONSES["cost"].refusal(portfolio.summary)):
            show.note(refusal)
    if RESPONSES[response].sets_prices or portfolio.summary.schema.holds_renewal_offers:
        with st.expander("Adopt your live tariff, or your own model"):
            adoption_form(workspace, portfolio)
    adopted = {each.id: each for each in rerating.suitable(workspace, portfolio.summary, response)}
    outside = _outside_rates(adopted)
    if in_force := adopted.get(outside.get("in_force") or ""):
        portfolio = portfolio.model_copy(update={"summary": rerating.with_in_force(portfolio.summary, in_force, None)})
    kinds = training.kinds_for(portfolio, response)
    titles = {name: kind.title for name, kind in kinds.items()}
    titles |= {key: f"Adopted: {each.name} ({key[:6]})" for key, each in adopted.items()}
    kinds |= dict.fromkeys(adopted, AdoptedPredictor)
    titles |= {m.id: f"Already trained: {m.name} ({m.id[:6]})" for m in models if m.response == response}
    with right:
        chosen = session.kept_choice("Model", titles)
    kind = kinds.get(chosen)
    right.caption(kind.advice if kind else "Scores this portfolio with the model as it stands.")
    options = _form_of_model(kind, portfolio, RESPONSES[response]) if kind else {}
    ratio = None
    if RESPONSES[response].needs_basis and portfolio.summary.money.has_premium:
        advice = (
            "Claims over premium. It can be changed later, on the Rate adequacy page, as can the cap and the trend."
        )
        ratio = left.number_input("Target loss ratio (%)", value=None, format="%g", placeholder="Not set", help=advice)

    with st.expander("Settings and thresholds"):
        settings, *columns = st.columns(3)
        with settings:
            book = st.text_input(
                "Book",
                placeholder="The portfolio's name",
                help="One model is in force for each book. To replace one, give its book's name.",
            )
            if kind:
                options |= _options(kind, portfolio) | {"adopted" if chosen in adopted else "architecture": chosen}
        limits = _thresholds(columns)

    with session.attempt():
        recipe = Recipe(response=response, **options)
        if kind and kind.is_slow:
            _warn_of_time(workspace, portfolio, recipe)
        trains = kind and issubclass(kind, Quoting) and chosen not in adopted
        if st.button("Train and review" if trains else "Score and review", type="primary"):
            model = None if kind else chosen
            task = tasks.ReviewTask(
                portfolio=portfolio.id,
                model=model,
                recipe=recipe,
                in_force=outside.get("in_force"),
                rival=outside.get("rival"),
                book=book,
                thresholds=Thresholds(**limits),
                target=None if ratio is None else target_of(ratio),
            )
            tasks.start(workspace, task)
            st.rerun()


def _outside_rates(adopted: dict[str, Adopted]) -> dict[str, str | None]:
    """Draw the choice of adopted rates in force and of an adopted rival, if there are any to choose from."""
    if not adopted:
        return {}
    titles = {"none": "None"} | {key: f"{each.name} ({key[:6]})" for key, each in adopted.items()}
    latest = adopted.get(st.session_state.pop("just adopted", ""))
    if latest:
        st.text(f"Adopted {latest.name}. Choose it as the rates in force, as a rival, or as the model.")
    first = latest.id if latest and latest.gives == "premium" else None
    left, right = st.columns(2)
    with left:
        in_force = session.kept_choice("Adopted rates in force", titles, first)
    with right:
        rival = session.kept_choice("Adopted rival", titles)
    return {role: key if key in adopted else None for role, key in (("in_force", in_force), ("rival", rival))}


def _form_of_model(kind: type[Trainable], portfolio: Portfolio, response: type[Response]) -> dict[str, Any]:
    left, right = st.columns(2)
    chosen: dict[str, Any] = {}
    if "interactions" in kind.options:
        # Only networks have members. Without them, the default means tables.
        forms = (
            INTERACTIONS
            if "members" in kind.options
            else {"network": "Two-way tables, where they earn a place", "none": INTERACTIONS["none"]}
        )
        chosen["interactions"] = right.selectbox("Interactions", list(forms), format_func=forms.__getitem__)
    if "prior" in kind.options and (supplied := response.supplied(portfolio.summary)):
        tariffs = {"incumbent": "The current tariff (the incumbent)", "premium": "The current premium"}
        priors = {"portfolio": "The portfolio's rate"} | {name: tariffs[name] for name in supplied}
        advice = "From the current tariff, the model moves a price only as far as experience has earned it."
        chosen["prior"] = left.selectbox("Start from", list(priors), format_func=priors.__getitem__, help=advice)
    if kind.learns:
        fits = {"refit": "A refit on all rows, once the recipe is tested", "tested": "The fit that the holdout tested"}
        advice = "A refit learns from the holdout too. Either way, every test is of the fit that left them out."
        chosen["ship"] = left.selectbox("What to sign and ship", list(fits), format_func=fits.__getitem__, help=advice)
    if "history" in kind.options and (columns := risk_columns(portfolio.summary)):
        advice = (
            "Name a policy, fleet, scheme or broker. Its earlier claims then move its price, as far as is credible."
        )
        chosen["history"] = right.selectbox(
            "Price each risk on its own history, by", columns, None, placeholder="Not used", help=advice
        )
    if "learned_from" in kind.options:
        choices = adopting.what_it_learned_from(portfolio.summary).choices
        advice = "If they may have seen the holdout, no test on the holdout can pass them."
        label = "Which claims were the predictions fitted to?"
        chosen["learned_from"] = left.selectbox(label, list(choices), format_func=choices.__getitem__, help=advice)
    return chosen | (_sensitivity() if "sensitivity" in kind.options else {})


def _sensitivity() -> dict[str, Any]:
    """Draw the boxes for what a person knows or judges of the response to price."""
    differences, judgement = st.columns(2)
    advice = "The offers cannot show this. While it is not known, the range is widened and the check is not green."
    label = "Why were like customers offered different prices?"
    chosen: dict[str, Any] = {
        "price_differences": differences.selectbox(
            label, list(PRICE_DIFFERENCES), format_func=PRICE_DIFFERENCES.__getitem__, help=advice
        )
    }
    with judgement.container(horizontal=True, vertical_alignment="bottom"):
        advice = "At 3, a rise of 5% takes retention of 85% to 83%. What you give is labelled as your judgement."
        value = st.number_input(
            "Your judgement of the sensitivity",
            value=None,
            format="%g",
            placeholder="None: the prior is 3",
            help=advice,
        )
        if value is None:
            return chosen
        if st.checkbox("Fix it", help="Otherwise it is a prior, which the offers move as far as they are credible."):
            return chosen | {"sensitivity": value}
        spread = st.number_input("Its standard deviation", value=None, format="%g", placeholder="As large as itself")
    return chosen | {"prior_sensitivity": value, "prior_sd": spread}


def _options(kind: type[Trainable], portfolio: Portfolio) -> dict[str, Any]:
    """Draw the boxes for a model's settings.

    The boxes have no bounds of their own: one would drop a value beyond them, and the job would start without it.
    """
    options: dict[str, Any] = {}
    numbers = portfolio.summary.schema.continuous
    if "increasing" in kind.options:
        options["increasing"] = st.multiselect("Factors that must raise the price as they rise", numbers)
        options["decreasing"] = st.multiselect("Factors that must lower the price as they rise", numbers)
    if "members" in kind.options:
        options["members"] = st.number_input("Members", value=None, step=1, placeholder="Chosen from the data")
    if "seed" in kind.options:
        options["seed"] = st.number_input("Random seed", value=0)
    if "smooth" in kind.options:
        options["smooth"] = st.multiselect(
            "Factors to keep smooth", numbers, help="No effect for a single value, such as one age."
        )
    if "in_context" in kind.options:
        options["in_context"] = st.checkbox("Add in-context learning", help=InContext.advice)
        options["fine_tune"] = options["in_context"] and st.checkbox("Then fine-tune every weight")
    return options


def _thresholds(columns: list[Any]) -> dict[str, Any]:
    limits = {}
    for place, (name, field) in enumerate(Thresholds.model_fields.items()):
        box = columns[place * len(columns) // len(Thresholds.model_fields)].number_input
        if name in PLAIN_NUMBERS:
            limits[name] = box(str(field.title), value=field.default)
        else:
            limits[name] = from_percent(
                box(f"{field.title} (%)", value=in_percent(field.default), step=0.5, format="%g")
            )
    return limits


def _warn_of_time(workspace: Workspace, portfolio: Portfolio, recipe: Recipe) -> None:
    inputs = portfolio.id, recipe.architecture, recipe.members
    seconds = remembered(
        "seconds", inputs, lambda: training.estimate_seconds(workspace, portfolio, recipe), "Timing a few steps"
    )
    if seconds:
        st.info(f"Training should take about {seconds / 60:.1f} minutes on this machine.")
