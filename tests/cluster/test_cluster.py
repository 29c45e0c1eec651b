"""One search on clusters that break. The tests are its steps, and run in this order.

The checks before training come in the minute for which MLflow is down, to share the wait.
"""

import json
import shutil
import time
from dataclasses import dataclass, field
from subprocess import Popen

import pytest
from commands import search_arguments
from laptop import ended
from machines import PACKAGES, Cluster
from records import assert_complete, runs_of, trials_of
from servers import (
    BUCKET,
    MLFLOW,
    PASSWORD,
    S3_KEYS,
    database_url,
    eventually,
    s3_client,
    storage_uri,
    wait_for_mlflow,
)

import treesearch

STORAGE, OUTAGE_SECONDS = storage_uri("lab"), 60
BRIEF = {"encoders.trials": 1, "nodes.trials": 0, "recipe.max_epochs": 2, "resources.workers": 1}


@dataclass
class Story:
    cluster: Cluster
    follower: Popen | None = None
    outage_began: float = 0.0
    networks: dict = field(default_factory=dict)
    facts: dict = field(default_factory=dict)


@pytest.fixture(scope="module")
def story(new_cluster, request):
    cluster = new_cluster()
    laptop = request.getfixturevalue("laptop")
    (laptop.workspace / "config.yaml").write_text(f"optuna_url: {database_url('optuna')}\n")
    cluster.wait_for(*cluster.workers)
    wait_for_mlflow()
    return Story(cluster)


def submission(story, laptop):
    changes = {
        "encoders.trials": 8,
        "recipe.max_epochs": 32,
        "nodes.trials": 2,
        "ms2l.mode": "off",
    }
    table = laptop.clips / "attributes.csv"
    places = ["--address", story.cluster.url, "--storage", STORAGE, "--tracking-uri", MLFLOW]
    return ["submit", *search_arguments("long", "toy", attributes=table, **changes)[1:], *places]


def stored(prefix):
    found = s3_client().list_objects_v2(Bucket=BUCKET, Prefix=f"lab/{prefix}").get("Contents", [])
    return {file["Key"]: (file["ETag"], file["LastModified"]) for file in found}


def train_one_more_and_pause(worker):
    """With its workers paused, a search stays in its first stage on a machine of any speed."""
    before = len(stored("networks"))
    eventually(lambda: worker.trainers() and len(stored("networks")) > before)
    worker.pause_training()


def search_on_head(cluster, name, *flags, variables=None, **changes):
    arguments = [*search_arguments(name, "toy", **BRIEF | changes), "--address", cluster.address]
    command = ["python", "-m", "treesearch", *arguments, *flags, "--json"]
    return cluster.head.run(*command, **variables or {})


def assert_refused(done, words):
    assert done.returncode == 2 and "Traceback" not in done.stderr, done.stderr
    assert words in json.loads(done.stdout)["error"]


def uploaded(machine):
    """The files that Ray has brought to the machine, by their paths within their packages."""
    [top] = machine.disk.glob("ray/session_2*/runtime_resources")
    files = [path for path in top.rglob("*") if path.is_file() and path.stat().st_size]
    return {path.relative_to(top).parts[2:] for path in files if path.suffix != ".pyc"}


def test_workers_see_nothing_of_the_laptop_or_the_product(story, laptop):
    for machine in (story.cluster.head, *story.cluster.workers):
        assert machine.run("ls", laptop.home).returncode != 0
        assert "No module named" in machine.run("python", "-c", "import trainables.job").stderr


def test_a_submitted_search_trains_on_both_workers(story, laptop):
    story.follower = laptop.start(*submission(story, laptop))
    eventually(lambda: stored("networks") or story.follower.poll() is not None)
    assert story.follower.poll() is None, ended(story.follower).stderr
    assert [len(worker.trainers()) for worker in story.cluster.workers] == [1, 1]


def test_a_node_dies_another_joins_and_training_goes_on_without_mlflow(story, mlflow_server):
    cluster, (doomed, survivor) = story.cluster, story.cluster.workers
    doomed.destroy()
    mlflow_server.kill()
    story.outage_began = time.monotonic()
    train_one_more_and_pause(survivor)
    train_one_more_and_pause(joined := cluster.add_worker())
    cluster.wait_for(survivor, joined)


def test_only_the_products_code_was_uploaded(story):
    files = uploaded(story.cluster.workers[-1])
    assert {parts[0] for parts in files} == set(PACKAGES)
    assert ("search_spaces", "presets", "auto.yaml") in files


def test_a_second_driver_is_refused(story, laptop):
    assert_refused(laptop.run(*submission(story, laptop)), "running already")


def test_a_wrong_token_is_named(story, laptop):
    assert_refused(laptop.run(*submission(story, laptop), RAY_AUTH_TOKEN="0"), "RAY_AUTH_TOKEN")
    story.cluster.head.install_product()
    wrong = {"RAY_AUTH_TOKEN": "0"}
    done = search_on_head(story.cluster, "token", "--storage", STORAGE, variables=wrong)
    assert_refused(done, "RAY_AUTH_TOKEN")


def test_an_unreachable_mlflow_is_named(story):
    flags = ["--storage", STORAGE, "--tracking-uri", MLFLOW]
    assert_refused(search_on_head(story.cluster, "unheard", *flags), "does not answer")


def test_a_storage_that_workers_cannot_see_or_write_is_named(story, laptop, shared):
    own = story.cluster.head.disk / "treesearch-workspace"
    shutil.copytree(laptop.workspace / "datasets", own / "datasets")
    assert_refused(search_on_head(story.cluster, "unseen", "--dry-run"), "does not see the files")
    done = search_on_head(story.cluster, "unwritten", "--storage", shared, "--dry-run")
    assert_refused(done, "Read-only file system")


def test_the_driver_gives_mlflow_what_it_missed_in_a_minute(story, laptop, mlflow_server):
    time.sleep(max(0, story.outage_began + OUTAGE_SECONDS - time.monotonic()))
    mlflow_server.start()
    wait_for_mlflow()
    folder, trained = laptop.folder("long"), len(stored("networks"))
    eventually(lambda: sum(r.info.status == "FINISHED" for r in runs_of(folder)) >= trained)
    assert folder.observe().state == "running"


def test_missing_resources_and_other_versions_are_named(story):
    flags = ["--storage", STORAGE, "--dry-run"]
    done = search_on_head(story.cluster, "greedy", *flags, **{"resources.gpus": 1})
    assert_refused(done, "A worker needs 1 CPUs and 1 GPUs")
    odd = story.cluster.workers[-1]
    (older := odd.disk / "packages" / "torch-2.0.1.dist-info").mkdir()
    (older / "METADATA").write_text("Name: torch\nVersion: 2.0.1\n")
    assert_refused(search_on_head(story.cluster, "mixed", *flags), f"{odd.ip} has torch 2.0.1")


def test_the_search_is_resumed_on_a_new_head(story, laptop, new_cluster):
    story.cluster.destroy()
    story.networks, earlier = stored("networks"), laptop.folder("long").read()
    assert (earlier.state, len(story.networks) >= 3) == ("running", True)
    story.cluster = new_cluster()
    story.cluster.wait_for(*story.cluster.workers)
    done = laptop.run(*submission(story, laptop))
    assert done.returncode == 0 and "stage 4 of 4: fusion" in done.stderr, done.stderr
    facts = story.facts = json.loads(done.stdout)
    assert (facts["state"], facts["run_id"]) == ("finished", earlier.run_id)
    assert facts["seconds"] > earlier.seconds and facts["test"]["fused"] > 3 / 12

    followed = ended(story.follower)
    assert followed.returncode == 2 and "same command resumes it" in followed.stderr
    assert (
        "stage 1 of 4: encoders" in followed.stderr
        and PASSWORD not in followed.stderr + done.stderr
    )


def test_no_network_was_lost_or_trained_twice_and_the_record_is_complete(story, laptop):
    assert story.networks.items() <= stored("networks").items()
    folder = laptop.folder("long")
    keys = [t.user_attrs["job_key"] for t in trials_of(folder) if "job_key" in t.user_attrs]
    assert len(set(keys)) == len(keys)
    assert set(story.networks) <= {f"lab/networks/{key}.npz" for key in keys}
    assert_complete(folder)


def test_no_secret_is_in_the_storage_or_in_mlflow(story, laptop):
    folder = laptop.folder("long")
    files = [folder.files.read(folder.stored(n)) for n in folder.files.sizes("searches/long")]
    held = b"".join(files) + repr(runs_of(folder)).encode()
    for secret in (PASSWORD, S3_KEYS["AWS_SECRET_ACCESS_KEY"], str(laptop.home)):
        assert secret.encode() not in held


def test_the_laptop_shows_reports_promotes_and_predicts(story, laptop):
    assert laptop.ask("status", "long") | {"job_id": story.facts["job_id"]} == story.facts
    reporting = laptop.start("report", "long", "--out", "long.html")
    uri = laptop.ask("promote", "long", "--model", "actions")["model_uri"]
    assert ended(reporting).returncode == 0
    assert f"{story.facts['test']['fused']:.1%}" in (laptop.home / "long.html").read_text()
    predicted = laptop.ask("predict", uri, "manifest", laptop.clips / "manifest.csv")
    dataset = treesearch.open_dataset("toy", laptop.workspace)
    truth = dict(zip(dataset.clips, dataset.labels, strict=True))
    right = [p["label"] == dataset.classes[truth[p["clip"]]] for p in predicted["predictions"]]
    assert len(right) == 144 and sum(right) > 3 / 12 * 144


def test_a_detached_search_and_one_on_the_head_share_the_cluster(story, laptop):
    cluster = story.cluster
    places = ["--address", cluster.url, "--storage", STORAGE, "--detach"]
    arguments = search_arguments("untracked", "toy", seed=1, **BRIEF)[1:]
    assert laptop.ask("submit", *arguments, *places)["state"] in ("queued", "running")

    cluster.head.install_product()
    (cluster.head.disk / "packages" / "treesearch" / "patients.csv").write_text("name\nAda\n")
    done = search_on_head(cluster, "direct", "--storage", STORAGE, "--tracking-uri", MLFLOW)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["networks_trained"] > 0
    assert not any("patients.csv" in parts for w in cluster.workers for parts in uploaded(w))
    eventually(lambda: laptop.folder("untracked").observe().state == "finished")


def test_without_a_tracking_server_the_laptop_records_the_runs(story, laptop):
    promoted = laptop.ask("promote", "untracked", "--model", "local")
    assert promoted["tracking_uri"].startswith("sqlite:///") and promoted["version"] == 1
    assert_complete(laptop.folder("untracked"))


def test_an_mlflow_that_refuses_its_host_name_is_named(story):
    flags = ["--storage", STORAGE, "--tracking-uri", "http://localhost:5000"]
    assert_refused(search_on_head(story.cluster, "refused", *flags), "--allowed-hosts")
