"""Runs a study: nodes on pairs of folds, a search inside each fold, and a last fit on all."""

from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from search_spaces.spec import Spec
from trainables.job import Clips, Job, digest
from treesearch.cohort.assessment import MOVEMENT, Assessment
from treesearch.cohort.confounds import covariates
from treesearch.cohort.cross_fitting import (
    PAIRS,
    CrossScores,
    Left,
    NodeTrainer,
    fit_kinematics,
    kinematics_scores,
)
from treesearch.cohort.participants import FOLDS, Cohort
from treesearch.cohort.schedule import Carried, focused, plan_cohort, voter_settings
from treesearch.cohort.windowing import read_windows, window_quotas
from treesearch.data.dataset import Dataset
from treesearch.model.cohort_model import BINARY, CohortModel, CohortNode
from treesearch.model.preprocessing import STORED_FRAMES, skeleton_of
from treesearch.search.context import Context, Member
from treesearch.search.jobs import blank_job, trial_jobs
from treesearch.search.saving import part_of
from treesearch.search.task import TaskFacts
from treesearch.search.transfer import load_pretrained
from treesearch.search.tree_search import CLOSING_SECONDS, PROBE_STEPS
from treesearch.workspace import Workspace
from treesearch.workspace.cohort_result import TITLES, CohortResult
from treesearch.workspace.record import Plan, SearchRecord
from treesearch.workspace.result import Result

_KINEMATICS = "outcome from kinematics"

Jobs = tuple[Job | None, Job]


class CohortSearch:
    def __init__(self, dataset: Dataset, spec: Spec, workspace: Workspace) -> None:
        start, wanted = spec.network.start, spec.study
        self._cohort = cohort = Cohort.of(dataset, spec)
        pretrained = (
            load_pretrained(start, dataset.layout, workspace).for_fine_tuning(dataset.people)
            if start
            else None
        )
        self.dataset, self._pretrained, self._spec = (
            dataset,
            pretrained,
            pretrained.sizing(spec) if pretrained else spec,
        )
        self._attributes = cohort.attributes(wanted.nodes)
        self._covariates = covariates(cohort, wanted.covariates, self._attributes)
        self._carried = {r: Carried.of(r, dataset.layout, workspace) for r in wanted.carried}
        shuffled = (cohort.shuffled_labels(spec.seed + n) for n in range(wanted.permutations))
        self._labellings = [cohort.labels, *shuffled]
        self.facts = TaskFacts(
            protocol="cv5",
            split_digest=digest(cohort.rows.tolist(), cohort.folds.tolist(), cohort.classes),
            note=self._note(),
            classes=cohort.classes,
            clips=int(window_quotas(cohort, wanted).sum()),
            folds=FOLDS,
            settings={
                "attributes": None,
                "study.columns": digest(dataset.columns)[:12],
                "network.start": pretrained and pretrained.reference(str(start)),
                "study.carried": [
                    c.pretrained.reference(name) for name, c in self._carried.items()
                ],
            },
        )

    def prepared(self) -> Clips:
        cohort, wanted = self._cohort, self._spec.study
        keypoints, self._windows = read_windows(cohort, wanted)
        clip_of = self._windows.clip_of
        people = cohort.participant_of[clip_of]
        windowing = (wanted.window_seconds * cohort.fps).tolist(), cohort.rows[clip_of].tolist()
        data = digest(self.dataset.fingerprint, "windows", windowing, STORED_FRAMES)
        subsets: dict[str, np.ndarray] = {}

        def named(kept: np.ndarray) -> str:
            subsets[name := digest(data, kept.tobytes().hex())] = np.flatnonzero(kept)
            return name

        outside = {pair: np.isin(cohort.folds[people], pair) for pair in PAIRS}
        self._subsets = {pair: (named(~left), named(left)) for pair, left in outside.items()}
        self._subsets[()] = (everyone := named(people >= 0), everyone)
        targets = [labels[people] for labels in self._labellings]
        targets += [answers[clip_of] for answers in self._attributes.values()]
        self._targets = [digest(target.tolist()) for target in targets]
        return Clips(
            skeleton=skeleton_of(self.dataset.layout, self.dataset.people),
            keypoints=keypoints,
            labels=targets[0],
            subsets=subsets,
            targets=dict(zip(self._targets, targets, strict=True)),
        )

    def estimate(self, context: Context, record: SearchRecord) -> dict[str, Any]:
        plan = self._plan(context, record)
        networks = plan.voters * len(self._labellings) + len(self._attributes)
        return {
            "size": plan.size,
            "step_seconds": plan.step_seconds,
            "trials": len(PAIRS) * networks,
            "steps_per_trial": self._jobs(context, plan)[0][0][1].recipe.steps,
        }

    def run(self, context: Context, record: SearchRecord, results: Path) -> None:
        plan = record.plan = record.plan or self._plan(context, record)
        trainer = NodeTrainer(context=context, windows=self._windows, subsets=self._subsets)
        jobs = self._jobs(context, plan)
        voters, others = self._cross_scores(trainer, jobs, plan)
        nodes = [
            {MOVEMENT: CrossScores.mean(own)} | self._kinematics(labels) | others
            for own, labels in zip(voters, self._labellings, strict=True)
        ]
        context.progress.stage("2/3 nodes, scenes and fusion in each fold")
        self._assessment = assessment = Assessment(
            context=context,
            cohort=self._cohort,
            windows=self._windows,
            covariates=self._covariates,
            attributes=self._attributes,
            outcome_nodes=(MOVEMENT, _KINEMATICS),
            plan=plan,
            steps=jobs[0][0][1].recipe.steps,
        )
        assessment.cross_validate(self._labellings, nodes, voters[0][0], record)
        context.progress.stage("3/3 fit on all participants")
        model, movement = self._last_fit(trainer, jobs, plan)
        layout = self._pretrained.body if self._pretrained else self.dataset.layout
        assessment.export(model, movement, layout, results)
        record.plan = None

    def result(self, record: SearchRecord, results: Path, number: int) -> CohortResult:
        return self._assessment.result(results, number)

    @staticmethod
    def report(record: SearchRecord, result: Result, results: Path) -> str:
        from dashboards.cohort_report import render_cohort

        facts = result.model_dump() | result.facts()
        shown = {"titles": TITLES, "rows": facts["figure_rows"]}
        return render_cohort(record.model_dump(exclude={"result", "tracking_uri"}), facts | shown)

    def _note(self) -> str:
        cohort = self._cohort
        shared = len(cohort.labels) - len(set(cohort.groups))
        notes = {
            f"Participants who share a recording are kept in one fold, which leaves "
            f"{len(set(cohort.groups))} independent groups.": shared,
            f"{cohort.unnamed_pairs} clips of two people have no main_person, so the networks "
            "score both, the examiner too, and body size is that of whoever moves more.": (
                cohort.unnamed_pairs
            ),
        }
        return " ".join(note for note, applies in notes.items() if applies)

    def _plain(self, steps: int) -> tuple[str, Job]:
        network = self._spec.network
        size = next(iter(network.sizes)) if network.size == "auto" else network.size
        job = blank_job(self._spec, network.sizes[size], self._pretrained, steps)
        everyone = self._subsets[()][0]
        return size, replace(job, groups=BINARY, train=everyone, score=everyone)

    def _plan(self, context: Context, record: SearchRecord) -> Plan:
        size, job = self._plain(PROBE_STEPS)
        return plan_cohort(
            self._spec,
            size,
            windows=len(self._windows.clip_of),
            attributes=len(self._attributes),
            pace=context.workers.step_seconds(job),
            slots=context.workers.slots,
            now=context.clock.used,
            end=record.budget - CLOSING_SECONDS,
        )

    def _jobs(self, context: Context, plan: Plan) -> list[list[Jobs]]:
        """For each target: a job for each voter, or one job for an attribute."""
        plain, known = self._plain(1)[1], not self._cohort.unnamed_pairs
        voters = []
        for number, settings in enumerate(voter_settings(self._spec, plan.voters)):
            first, job = trial_jobs(
                plain, settings, self._spec, number, plan, context.clips.skeleton
            )
            voters.append((first and focused(first, known), focused(job, known)))
        outcomes = len(self._labellings)
        return [
            [
                (first, replace(job, target=target))
                for first, job in voters[: None if n < outcomes else 1]
            ]
            for n, target in enumerate(self._targets)
        ]

    def _cross_scores(
        self, trainer: NodeTrainer, jobs: list[list[Jobs]], plan: Plan
    ) -> tuple[list[list[CrossScores]], dict[str, CrossScores]]:
        """Each labelling's voters, and the nodes that do not depend on the labels."""
        context, carried = trainer.context, self._carried
        for pretrained in filter(
            None, (self._pretrained, *(node.pretrained for node in carried.values()))
        ):
            context.workers.add_pretrained(pretrained.trained)
        orders: list[tuple[Job | None, Job, Left]] = [
            (None, c.job(), ()) for c in carried.values()
        ]
        orders += [(*own, pair) for target in jobs for own in target for pair in PAIRS]
        finished = count(1)

        def show() -> None:
            if (number := next(finished)) % len(PAIRS) == 0:
                context.progress.stage(f"1/3 networks, {number} of {len(orders)}")

        context.progress.stage("1/3 networks")
        members = iter(trainer.train(orders, plan.ends["nodes"], show))
        self._carried_members = {name: next(members) for name in carried}
        others = {
            name: CrossScores(
                dict.fromkeys(PAIRS, trainer.clip_scores(member, carried[name].sides))
            )
            for name, member in self._carried_members.items()
        }
        crossed = [
            [CrossScores({p: trainer.clip_scores(next(members)) for p in PAIRS}) for _ in target]
            for target in jobs
        ]
        outcomes = len(self._labellings)
        learned = zip(self._attributes, crossed[outcomes:], strict=True)
        return crossed[:outcomes], {name: own for name, [own] in learned} | others

    def _kinematics(self, labels: np.ndarray) -> dict[str, CrossScores]:
        if not self._spec.study.kinematics or len(self.dataset.layout.bones) < 2:
            return {}
        return {_KINEMATICS: kinematics_scores(self._cohort, self._windows, labels)}

    def _last_fit(
        self, trainer: NodeTrainer, jobs: list[list[Jobs]], plan: Plan
    ) -> tuple[CohortModel, CohortNode]:
        """The model, and its networks for the outcome, which the edge figure needs in any case."""
        cohort, final = self._cohort, self._assessment.final
        attributes = dict(zip(self._attributes, jobs[len(self._labellings) :], strict=True))
        wanted = {MOVEMENT: jobs[0]} | {
            n: j for n, j in attributes.items() if n in final.design.nodes
        }
        orders = [(*own, ()) for several in wanted.values() for own in several]
        members = iter(trainer.train(orders, plan.ends["fusion"], lambda: None))

        def node(name: str, several: list[Member]) -> CohortNode:
            sides = self._carried[name].sides if name in self._carried else BINARY
            return CohortNode(name=name, networks=list(map(part_of, several)), sides=sides)

        nodes = {name: node(name, [next(members) for _ in own]) for name, own in wanted.items()}
        nodes |= {name: node(name, [member]) for name, member in self._carried_members.items()}
        if _KINEMATICS in final.design.nodes:
            linear = fit_kinematics(cohort, self._windows, cohort.labels, ())
            nodes[_KINEMATICS] = CohortNode(name=_KINEMATICS, linear=linear)
        model = CohortModel(
            layout=self.dataset.layout,
            people=self.dataset.people,
            classes=cohort.classes,
            main_person="first" if self.dataset.people == 2 and not cohort.unnamed_pairs else "",
            window_seconds=self._spec.study.window_seconds,
            fps=float(np.median(cohort.fps)),
            scenes=list(final.design.scenes),
            nodes=[nodes[name] for name in final.design.nodes],
            stacker=final.stacker,
        )
        return model, nodes[MOVEMENT]
