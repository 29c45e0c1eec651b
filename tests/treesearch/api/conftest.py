import pandas as pd
import pytest

from treesearch.workspace.search_folder import SearchFolder


@pytest.fixture(scope="session")
def model(workspace, searched):
    """The folder of the session's model, which loads without MLflow."""
    return SearchFolder(workspace, "first").results(1) / "model"


@pytest.fixture(scope="session")
def clip_table(generated):
    return pd.read_csv(generated / "manifest.csv")
