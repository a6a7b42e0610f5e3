"""A mistake can be renamed or withdrawn, until a signature rests on it."""

import pytest
from helpers import approve, ctcore, submit

from ctcore import InputError
from ctcore.portfolio.mapping import Mapping
from ctcore.workflows.data import portfolios
from ctcore.workflows.documents import bundles
from ctcore.workflows.governance import amending, inventory, writing
from ctcore.workspace import reviews, verifying
from ctcore.workspace.identity import Actor
from ctcore.workspace.records import Model, Opening, Portfolio
from ctcore.workspace.store import Workspace

pytestmark = pytest.mark.usefixtures("no_printing")


@pytest.fixture
def importing(book, tmp_path):
    workspace, path = Workspace(tmp_path / "empty", Actor(name="Preparer")), tmp_path / "motor 2025.Q4.csv.gz"
    book.head(2000)[["exposure", "claims", "region", "use"]].to_csv(path, index=False)
    return workspace, lambda *factors: portfolios.import_files(workspace, path, None, Mapping(factors=list(factors)))


def test_the_portfolio_imported_last_is_the_latest_and_keeps_its_quarter(importing):
    workspace, imported = importing
    right, wrong = imported("region", "use"), imported("use")
    assert workspace.get(Portfolio, "motor 2025.Q4").id == wrong.id
    imported("region", "use")
    assert workspace.get(Portfolio, "motor 2025.Q4").id == right.id


def test_a_withdrawn_portfolio_stands_again_once_it_is_imported_again(importing):
    workspace, imported = importing
    amending.withdraw(workspace, imported("use"), "The wrong quarter")
    assert workspace.records(Portfolio) == []
    assert [imported("use").id] == [portfolio.id for portfolio in workspace.records(Portfolio)]


def test_a_mapping_is_remembered_only_for_a_file_that_has_what_it_needs(importing):
    workspace, imported = importing
    columns = imported("use").summary.mapping.columns
    assert portfolios.remembered_mapping(workspace, [*columns, "more"], has_claims_file=False)
    assert not portfolios.remembered_mapping(workspace, columns, has_claims_file=True)


def test_withdrawing_takes_all_that_was_made_from_it_and_says_why(workspace, review):
    result = ctcore(
        "withdraw", "portfolio", "motor", "--reason", "Months read as years", "--workspace", workspace.folder
    )
    assert [line.split()[1] for line in result.output.splitlines()] == ["portfolio", "model", "review"]
    assert not [record for kind in (Portfolio, Model, Opening) for record in workspace.records(kind)]
    assert workspace.entries()[-1]["action"] == f"Withdrew review {review.name}: Months read as years"
    assert verifying.verify(workspace) == []
    with pytest.raises(InputError, match="Months read as years"):
        writing.write(workspace, review.id, "purpose", "From a tab that was left open", "")


def test_a_new_name_is_used_everywhere_and_travels_with_a_bundle(workspace, review, tmp_path):
    for name, reason, fault in (("Motor", " ", "reason"), ("", "Clearer", "new name"), (review.name, "x", "already")):
        with pytest.raises(InputError, match=fault):
            amending.rename(workspace, review.opening, name, reason)
    amending.rename(workspace, review.opening, "Motor review", "Clearer")
    assert reviews.load(workspace, "Motor review").pack_hash == review.pack_hash
    with pytest.raises(InputError, match="has no review"):
        reviews.load(workspace, review.name)
    bundles.export(workspace, review.id, tmp_path / "bundle.zip")
    auditor = Workspace(tmp_path / "auditor", Actor(name="Auditor"))
    assert bundles.recompute(auditor, tmp_path / "bundle.zip")[1] == []
    assert reviews.load(auditor, review.id).name == "Motor review"


def test_the_scores_follow_a_models_new_name(workspace):
    amending.rename(workspace, workspace.records(Model)[0], "Candidate", "Clearer")
    assert [row[0] for row in inventory.model_scores(workspace).blocks[0].rows] == ["Candidate"]


def test_what_a_signature_rests_on_stays_and_only_a_preparer_amends(workspace, approver, review):
    reader = Workspace(workspace.folder, Actor(name="Approver", roles=("approver",)))
    with pytest.raises(InputError, match="role of preparer"):
        amending.withdraw(reader, review.opening, "Not mine")
    submit(workspace, review)
    approve(approver, review)
    for kind in (Portfolio, Model, Opening):
        with pytest.raises(InputError, match="Signed version 1"):
            amending.withdraw(workspace, workspace.records(kind)[0], "Too late")
        with pytest.raises(InputError, match="Signed version 1"):
            amending.rename(workspace, workspace.records(kind)[0], "Other", "Too late")
