"""Runs a study: it trains the nodes, searches inside each fold, and saves the model on all."""

from pathlib import Path
from typing import Any

import numpy as np

from search_spaces.spec import Spec
from trainables.job import Clips, digest
from treesearch.cohort import private_files
from treesearch.cohort.assessment import assess
from treesearch.cohort.carried import Carried
from treesearch.cohort.confounds import covariates, measured_confounds, unused_columns
from treesearch.cohort.cross_fitting import CrossFittedNode
from treesearch.cohort.explanation import edge_figure, exchange_figure, weights_figure
from treesearch.cohort.final_model import save_model
from treesearch.cohort.findings import Findings
from treesearch.cohort.folds import EXTERNAL
from treesearch.cohort.kinematics_node import KINEMATICS, kinematics_node
from treesearch.cohort.network_nodes import MOVEMENT, NetworkNodes, NodeKey
from treesearch.cohort.outer_fold import OuterFold
from treesearch.cohort.participants import Cohort
from treesearch.cohort.ridge_node import RIDGE, ridge_nodes
from treesearch.cohort.schedule import NetworkWork, migrated, voter_settings
from treesearch.cohort.subgroups import subgroups
from treesearch.cohort.windowing import has_kinematics, read_windows, window_quotas
from treesearch.data.dataset import Dataset
from treesearch.errors import UserError
from treesearch.evaluation.outcomes import BASELINES
from treesearch.evaluation.significance import interval
from treesearch.evaluation.statistics import balanced_accuracy
from treesearch.search.context import Context
from treesearch.search.overlap import HeldOut
from treesearch.search.pace import Pace
from treesearch.search.starting_point import StartingPoint
from treesearch.search.task import TaskFacts
from treesearch.search.tree_search import CLOSING_SECONDS, PROBE_STEPS
from treesearch.tracking.logged_results import log_cohort_parts
from treesearch.workspace import Workspace
from treesearch.workspace.cohort_result import CohortResult, Permutations
from treesearch.workspace.record import Plan, SearchRecord
from treesearch.workspace.result import Result

# A training that kept this share of its steps is not worth a remark.
_NEARLY_ALL = 0.8
_BY_BONE = {KINEMATICS: weights_figure, RIDGE: exchange_figure}


class CohortSearch:
    def __init__(self, dataset: Dataset, spec: Spec, workspace: Workspace) -> None:
        self.dataset, wanted = dataset, spec.study
        self._cohort = cohort = Cohort.of(dataset, spec)
        self._has_linear_nodes = spec.encoders.ridge or has_kinematics(cohort, wanted)
        if not wanted.networks and not self._has_linear_nodes:
            raise UserError(
                "study.networks: no node is left to learn the outcome. Set it to true."
            )
        held_out = HeldOut(dataset, cohort.rows)
        start = StartingPoint.of(spec, held_out, workspace)
        self._spec, self._pretrained = start.spec, start.pretrained
        self._attributes = cohort.attributes(wanted.nodes)
        self._covariates = covariates(cohort, wanted)
        self._carried = {r: Carried.of(r, held_out, workspace) for r in wanted.carried}
        shuffled = (cohort.shuffled(spec.seed + n) for n in range(wanted.permutations))
        self._endpoints = [cohort.endpoint, *shuffled]
        partition, classes = cohort.partition, cohort.endpoint.classes
        self.facts = TaskFacts(
            protocol=partition.protocol,
            split_digest=digest(cohort.rows.tolist(), partition.fold_of.tolist(), classes),
            note=self._note(),
            classes=classes,
            clips=int(window_quotas(cohort, wanted).sum()),
            folds=len(partition.names),
            settings={
                "attributes": None,
                "study.columns": digest(dataset.columns)[:12],
                **start.settings,
                "study.carried": [
                    c.pretrained.reference(name) for name, c in self._carried.items()
                ],
            },
        )

    def prepared(self, dry_run: bool = False) -> Clips:
        keypoints, self._windows = read_windows(self._cohort, self._spec.study)
        self._networks = NetworkNodes(
            self._spec,
            self._cohort,
            self._windows.clip_of,
            endpoints=self._endpoints,
            attributes=self._attributes,
            carried=self._carried,
            pretrained=self._pretrained,
        )
        return self._networks.clips(keypoints)

    def estimate(self, context: Context, record: SearchRecord) -> dict[str, Any]:
        plan = self._plan(context, record)
        jobs = self._networks.voter_jobs(context, plan)
        return {
            "size": plan.size,
            "step_seconds": plan.step_seconds,
            "trials": self._work(context, plan.step_seconds).trainings(len(jobs)) if jobs else 0,
            "steps_per_trial": jobs[0][1].recipe.steps if jobs else 0,
        }

    def run(self, context: Context, record: SearchRecord, results: Path) -> None:
        cohort = self._cohort
        context.progress.stage("stage 1 of 3: linear nodes")
        linear = self._linear_nodes()
        plan = self._ran = record.plan = migrated(record.plan) or self._plan(context, record)
        if plan.voters:
            context.progress.stage("stage 2 of 3: networks")
        networks = self._networks.train(context, plan)
        nodes, *shuffled = (_in_order(networks | linear, n) for n in range(len(self._endpoints)))

        context.progress.stage("stage 3 of 3: nodes, scenes and fusion in each fold")
        last = OuterFold(
            number=EXTERNAL,
            cohort=cohort,
            windows=self._windows,
            endpoint=cohort.endpoint,
            nodes=nodes,
            confounds=[*self._covariates, *measured_confounds(cohort, self._windows)],
        )
        shuffles = list(zip(self._endpoints[1:], shuffled, strict=True))
        assessment = assess(context, plan, last, shuffles)
        record.trees_scored = sum(chosen.scored for chosen in assessment.chosen)
        self._findings = findings = Findings(cohort, assessment, self._attributes)
        self._cautions = self._shortfalls(context, plan)
        log_cohort_parts(context.tracker, findings.folds[:-1], findings.nodes)
        save_model(last, assessment.chosen[-1], self._spec.study, results)
        record.plan = None

    def result(self, record: SearchRecord, results: Path, number: int) -> CohortResult:
        cohort, findings, plan, wanted = self._cohort, self._findings, self._ran, self._spec.study
        assessment, endpoint, external = (
            findings.assessment,
            cohort.endpoint,
            cohort.partition.external,
        )
        last, (*folds, final) = assessment.folds[-1], findings.folds
        private_files.save_participants(cohort, assessment, results)
        private_files.save_timeline(cohort, assessment, results)
        outcomes = private_files.save_outcomes(cohort, assessment, results)
        inner = findings.evaluation(~external, wanted.prevalence)
        carrying = {n.name for n in findings.nodes if n.above_chance and n.name in final.nodes}
        body = self._pretrained.body if self._pretrained else self.dataset.layout
        tested, merits = ("fused", *BASELINES), assessment.shuffled_merits
        as_good = sum(m >= inner.figures["model"][endpoint.measure].value for m in merits)
        return CohortResult(
            **dict(inner),
            number=number,
            measure=endpoint.measure,
            folds=folds,
            final=final,
            external=findings.evaluation(external, wanted.prevalence) if external.any() else None,
            subgroups=list(
                subgroups(
                    last.confounds,
                    endpoint,
                    assessment.held_out["model"],
                    cohort.groups,
                    ~external,
                )
            ),
            windows=len(self._windows.clip_of),
            size=plan.size,
            voters=plan.voters,
            voter_settings=voter_settings(self._spec, plan.voters),
            steps=int(np.median(self._networks.trained_steps or [0])),
            wanted_sensitivity=wanted.sensitivity,
            cautions=self._cautions,
            confounds=[confound.name for confound in last.confounds],
            permutations=Permutations(
                count=len(merits), p_value=(as_good + 1) / (len(merits) + 1), values=list(merits)
            )
            if merits
            else None,
            nodes=findings.nodes,
            bones=[explain(last, name) for name, explain in _BY_BONE.items() if name in carrying],
            edges=edge_figure(last, MOVEMENT, body) if MOVEMENT in carrying else None,
            test={
                "hard": None,
                "oracle": None,
                "balanced": balanced_accuracy(outcomes.predicted[:, 0], outcomes.labels),
                "majority": max(inner.participants) / sum(inner.participants),
            }
            | {name: float(outcomes.correct(name).mean()) for name in tested},
            intervals={name: interval(outcomes.correct(name)) for name in tested},
            val={
                "fused": float(np.mean([fold.val_accuracy for fold in folds])),
                "fused_log_loss": float(np.mean([fold.val_log_loss for fold in folds])),
            },
        )

    @staticmethod
    def report(record: SearchRecord, result: Result, results: Path) -> str:
        from dashboards.cohort_report import render_cohort

        facts = result.model_dump() | result.facts()
        return render_cohort(record.model_dump(exclude={"result", "tracking_uri"}), facts)

    def _note(self) -> str:
        cohort, used = self._cohort, [*self._attributes, *(c.name for c in self._covariates)]
        unused = ", ".join(unused_columns(cohort, self._spec.study, used))
        notes = {
            f"{cohort.unnamed_pairs} clips of two people have no main_person, so the networks "
            "score both, the examiner too, and body size is that of whoever moves more.": (
                cohort.unnamed_pairs
            ),
            f"Columns that are not counted as confounds: {unused}. To count one, list it in "
            "study.covariates.": unused,
        }
        return " ".join([*cohort.notes, *(note for note, applies in notes.items() if applies)])

    def _work(self, context: Context, step_seconds: float) -> NetworkWork:
        size = self._networks.size
        return NetworkWork(
            spec=self._spec,
            size=size,
            folds=self.facts.folds,
            windows=len(self._windows.clip_of),
            attributes=len(self._attributes),
            pace=Pace(step_seconds, self._spec.network.sizes[size].batch_size),
            slots=context.workers.slots,
        )

    def _plan(self, context: Context, record: SearchRecord) -> Plan:
        probe = self._networks.plain_job(PROBE_STEPS)
        step_seconds = context.workers.step_seconds(probe) if self._spec.study.networks else 0.0
        if np.isinf(step_seconds):
            size = self._networks.size
            raise UserError(f"The network {size} does not fit a worker. Lower its batch_size.")
        work = self._work(context, step_seconds)
        plan = work.plan(context.clock.used, record.budget - CLOSING_SECONDS)
        if not plan.voters and not self._has_linear_nodes:
            raise UserError(
                f"The budget is too small for this study's {work.trainings(1)} networks. Give "
                f"--budget {work.budget_needed(context.clock.used)} or more."
            )
        return plan

    def _linear_nodes(self) -> dict[NodeKey, CrossFittedNode]:
        cohort, windows, endpoints = self._cohort, self._windows, self._endpoints
        nodes: dict[str, list[CrossFittedNode]] = {}
        if windows.kinematics is not None:
            nodes[KINEMATICS] = [kinematics_node(cohort, windows, own) for own in endpoints]
        if self._spec.encoders.ridge:
            nodes[RIDGE] = ridge_nodes(cohort, windows, endpoints)
        return {(name, n): node for name, each in nodes.items() for n, node in enumerate(each)}

    def _shortfalls(self, context: Context, plan: Plan) -> list[str]:
        """Where the budget bought less than the spec asks for."""
        assessment, wanted, said = self._findings.assessment, self._spec.encoders.voters, []
        if jobs := self._networks.voter_jobs(context, plan):
            planned, steps = jobs[0][1].recipe.steps, np.median(self._networks.trained_steps)
            if len(jobs) < wanted:
                said.append(f"The budget bought {len(jobs)} of {wanted} networks for the outcome.")
            if steps < _NEARLY_ALL * planned:
                said.append(f"Time ran short, and networks took {steps:.0f} of {planned} steps.")
        elif self._spec.study.networks:
            needed = self._work(context, plan.step_seconds).budget_needed(context.clock.used)
            said.append(
                "The budget was too small to train networks on these workers, so only the "
                f"linear nodes learned the outcome. A budget of {needed} would add them."
            )
        if assessment.trials < assessment.wanted_trials:
            said.append(
                f"The searches inside the folds had time for {assessment.trials} of "
                f"{assessment.wanted_trials} trials."
            )
        return said


def _in_order(nodes: dict[NodeKey, CrossFittedNode], shuffle: int) -> dict[str, CrossFittedNode]:
    """The nodes of the outcome as it is in that shuffle, and then those that never see it."""
    own = {name: n for (name, at), n in nodes.items() if n.kind == "outcome" and at == shuffle}
    return own | {name: node for (name, _), node in nodes.items() if node.kind != "outcome"}
