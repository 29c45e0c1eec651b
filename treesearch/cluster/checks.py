"""Finds out, before any training, whether every machine can do a worker's part."""

import os
import secrets
import sys
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import ray
import torch
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from search_spaces.spec import ResourcesSection
from treesearch.errors import UserError
from treesearch.workspace.storage import Storage

_LIBRARIES = ("torch", "numpy", "pyarrow")
_ANSWER_SECONDS = 120


def check_machines(files: Storage, folder: str) -> None:
    """Each machine must read a file that this one wrote, answer in kind, and match our versions.

    Ray itself refuses another version of Ray or Python.
    """
    nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    question = f"{folder}/check-{secrets.token_hex(8)}"
    answers = [f"{question}-{number}" for number in range(len(nodes))]
    files.write(question, b"?")
    try:
        asked = [_ask(n, files, question, path) for n, path in zip(nodes, answers, strict=True)]
        for node, path, reply in zip(nodes, answers, asked, strict=True):
            try:
                _check(f"The machine {node['NodeManagerAddress']}", files, path, reply)
            except UserError:
                # One that was taken back meanwhile will not be asked to work.
                if any(n["Alive"] and n["NodeID"] == node["NodeID"] for n in ray.nodes()):
                    raise
    finally:
        for path in (question, *answers):
            files.delete(path)


def without_unusable_gpus(wanted: ResourcesSection) -> ResourcesSection:
    """With no GPU for a worker, if the user has left that open and PyTorch can use none."""
    if wanted.gpus == 0 or _any_gpu_works() or wanted.gpus:
        return wanted
    return wanted.model_copy(update={"gpus": 0})


def _any_gpu_works() -> bool:
    """Also names each machine whose GPUs do not.

    Ray counts those of Apple and Intel too, and those that PyTorch's build or the driver lacks.
    """
    nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("GPU")]
    # It asks for no GPU, so it waits for none, and sees them all. Its process then ends.
    task = ray.remote(num_cpus=0, max_calls=1)(_gpu_problem)
    replies = [task.options(scheduling_strategy=_on(node)).remote() for node in nodes]
    # A machine that is lost meanwhile gets the benefit of the doubt.
    ray.wait(replies, num_returns=len(replies), timeout=_ANSWER_SECONDS)
    unusable = 0
    for node, reply in zip(nodes, replies, strict=True):
        try:
            if problem := ray.get(reply, timeout=0):
                unusable += 1
                machine = node["NodeManagerAddress"]
                print(f"PyTorch cannot use the GPUs of {machine}: {problem}", file=sys.stderr)
        except ray.exceptions.RayError:
            ray.cancel(reply, force=True)
    return not nodes or unusable < len(nodes)


def _gpu_problem() -> str:
    if os.environ.get("CUDA_VISIBLE_DEVICES") == "":  # Ray can be set to hide them from this task.
        return ""
    try:
        torch.ones(1, device="cuda").sum().item()
    except (RuntimeError, AssertionError) as error:
        return str(error).partition("\n")[0]
    return ""


def _on(node: dict[str, Any]) -> NodeAffinitySchedulingStrategy:
    return NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)


def _ask(node: dict[str, Any], files: Storage, question: str, answer: str) -> ray.ObjectRef:
    task = ray.remote(_answer).options(num_cpus=0, scheduling_strategy=_on(node))
    return task.remote(files, question, answer)


def _answer(files: Storage, question: str, answer: str) -> tuple[dict[str, str], str]:
    try:
        if not files.read(question):
            return _versions(), "it does not see the files that are there"
        files.write(answer, b"!")
    except OSError as error:
        return _versions(), str(error)
    return _versions(), ""


def _check(machine: str, files: Storage, answer: str, reply: ray.ObjectRef) -> None:
    try:
        versions, problem = ray.get(reply, timeout=_ANSWER_SECONDS)
    except ray.exceptions.RayError as error:
        cause = str(error).strip().rpartition("\n")[2]
        raise UserError(f"{machine} cannot run a worker: {cause}") from error
    for name, own in _versions().items():
        if versions[name].split(".")[:2] != own.split(".")[:2]:
            raise UserError(
                f"{machine} has {name} {versions[name]}, and the driver has {own}. Install the "
                "same versions on every machine."
            )
    if problem or not files.read(answer):
        raise UserError(
            f"{machine} cannot write to {files.name}: {problem or 'its files do not arrive'}. "
            "Give --storage a shared path or an s3:// URI that every machine may use."
        )


def _versions() -> dict[str, str]:
    def installed(name: str) -> str:
        try:
            return version(name)
        except PackageNotFoundError:
            return "missing"

    return {name: installed(name) for name in _LIBRARIES}
