from functools import partial

import streamlit as st

from ctcore.review import method
from ctcore.review.thresholds import PLAIN_NUMBERS, Thresholds
from ctcore.ui import progress, session, show
from ctcore.workflows import inventory, portfolios, reports, tariffs, tasks, training

workspace = session.workspace()
st.title("Models")
progress.job_list()
books = {record.id: record for record in reversed(workspace.records("portfolio"))}
models = {record.id: record for record in reversed(workspace.records("model"))}
if not books:
    st.info("Import a portfolio first.")
    session.link("portfolios", "Go to Portfolios")
    st.stop()

st.subheader("Start a review", anchor=False)
left, right = st.columns(2)
wanted = st.session_state.get("train on")
portfolio = books[
    left.selectbox(
        "Portfolio",
        list(books),
        list(books).index(wanted) if wanted in books else 0,
        lambda key: f"{books[key].name} ({key[:6]})",
    )
]
mapping = portfolios.summary(portfolio).mapping
kinds = {
    kind: title
    for kind, title in method.ARCHITECTURES.items()
    if (mapping.incumbent if kind == "column" else mapping.factors)
}
kinds |= {key: f"Already trained: {model.name} ({key[:6]})" for key, model in models.items()}
kind = right.selectbox("Model", list(kinds), format_func=kinds.__getitem__)
right.caption(method.CHOICES.get(kind, "Scores this portfolio with the model as it stands."))
options: dict[str, object] = {}
with st.expander("Settings and thresholds"):
    settings, first, second = st.columns(3)
    book = settings.text_input(
        "Book",
        placeholder="The portfolio's name",
        help="One model is in force for each book. To replace one, give its book's name.",
    )
    if kind in ("buhlmann", "base", "deep"):
        options["members"] = settings.number_input("Members", 1, 100, None, placeholder="Chosen from the data")
        options["seed"] = settings.number_input("Random seed", 0, 2**31 - 1)
        options["smooth"] = settings.multiselect(
            "Factors to keep smooth", mapping.continuous or [], help="No effect for a single value, such as one age."
        )
        options["in_context"] = settings.checkbox(
            "Add in-context learning", help="Lets new experience move prices without retraining."
        )
        options["fine_tune"] = options["in_context"] and settings.checkbox("Then fine-tune every weight")
    limits = {}
    for place, (name, field) in enumerate(Thresholds.model_fields.items()):
        box = (first if place < 6 else second).number_input
        if name in PLAIN_NUMBERS:
            limits[name] = box(str(field.title), value=field.default)
        else:
            limits[name] = round(box(f"{field.title} (%)", value=100 * field.default, step=0.5, format="%g") / 100, 10)
with session.attempt():
    recipe = (
        training.Recipe()
        if kind in models or not kind
        else training.Recipe.model_validate(options | {"architecture": kind})
    )
    if kind == "deep":
        if (timed := f"seconds {portfolio.id} {recipe.members}") not in st.session_state:
            with st.spinner("Timing a few steps"):
                st.session_state[timed] = training.estimate_seconds(workspace, portfolio, recipe)
        st.info(f"Training should take about {st.session_state[timed] / 60:.1f} minutes on this machine.")
    if st.button("Score and review" if kind in models or kind == "column" else "Train and review", type="primary"):
        model = kind if kind in models else None
        tasks.start(
            workspace,
            tasks.Task(portfolio=portfolio.id, model=model, recipe=recipe, book=book, thresholds=Thresholds(**limits)),
        )
        st.rerun()

if models:
    show.section(inventory.model_scores(workspace))
    chosen = models[
        st.selectbox("Settings and exports of", list(models), format_func=lambda key: f"{models[key].name} ({key[:6]})")
    ]
    with st.container(horizontal=True):
        if "model" in chosen["files"]:
            if st.button("Export the tariff", help="SQL, ONNX and relativity tables for a rating engine."):
                with session.attempt(), st.spinner("Exporting"):
                    tariffs.export(workspace, chosen)
            for export in workspace.records("report", model=chosen.id)[-1:]:
                st.download_button(
                    "Download the tariff",
                    partial(workspace.document, export["document"]),
                    reports.file_name(export),
                )
    with st.expander("How it was made"):
        show.section(method.method(chosen["facts"]), heading=False)
