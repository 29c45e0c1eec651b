"""MLflow's server, with a page that stays on model training. `uvicorn` serves `app`."""

from flask import Response, request
from mlflow.server import app as pages
from mlflow.server.fastapi_app import create_fastapi_app

# Until a browser has stored these choices, each link leads to the pages for language models, and
# a chat panel covers a quarter of the page.
_CHOICES = b"""<script>
localStorage["mlflow.workflowType_v1"] ??= '"machine_learning"';
localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] ??= "true";
</script>"""


@pages.after_request
def _choose_model_training(response: Response) -> Response:
    if request.path == "/" and response.status_code == 200:
        response.direct_passthrough = False
        response.set_data(response.get_data().replace(b"<head>", b"<head>" + _CHOICES, 1))
    return response


app = create_fastapi_app(pages)
