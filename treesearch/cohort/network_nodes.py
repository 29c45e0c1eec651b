"""The nodes that are networks: their training sets, their jobs, and their training."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np

from search_spaces.hyperparameters import Settings, with_zeros
from search_spaces.spec import Spec
from search_spaces.tree import Split
from trainables.job import Clips, Job, digest
from trainables.sampling import is_imbalanced
from treesearch.cohort.carried import Carried
from treesearch.cohort.cross_fitting import CrossFittedNode
from treesearch.cohort.endpoints import Endpoint
from treesearch.cohort.folds import Left
from treesearch.cohort.participants import Cohort
from treesearch.cohort.schedule import NETWORKS, focused, voter_settings
from treesearch.errors import TrainingFailedError, UserError
from treesearch.model.cohort_model import BINARY, CohortNode, side_scores
from treesearch.model.fusion import one_each
from treesearch.model.preprocessing import STORED_FRAMES, skeleton_of
from treesearch.search.context import Context, Member
from treesearch.search.jobs import blank_job, trial_jobs
from treesearch.search.saving import part_of
from treesearch.search.transfer import Pretrained
from treesearch.workspace.record import Plan

MOVEMENT = "outcome from networks"

# A node's name, and the number of the shuffle of the outcome, where 0 is the true one.
NodeKey = tuple[str, int]


@dataclass(frozen=True, slots=True, kw_only=True)
class _Training:
    node: NodeKey
    voter: int
    left: Left
    pretraining: Job | None
    job: Job
    settings: Settings = field(default_factory=dict)


class NetworkNodes:
    """`endpoints` are the true one and then the shuffled ones. `attributes` are by clip."""

    def __init__(
        self,
        spec: Spec,
        cohort: Cohort,
        clip_of: np.ndarray,
        *,
        endpoints: Sequence[Endpoint],
        attributes: Mapping[str, np.ndarray],
        carried: Mapping[str, Carried],
        pretrained: Pretrained | None,
    ) -> None:
        self._spec, self._cohort, self._windows = spec, cohort, len(clip_of)
        self._carried, self._pretrained = carried, pretrained
        self._sides = {MOVEMENT: one_each(tuple(range(len(cohort.endpoint.classes))))}
        self._sides |= dict.fromkeys(attributes, BINARY)
        self._sides |= {name: node.sides for name, node in carried.items()}
        self.trained_steps: list[int] = []
        """Of the first voter's networks, which a deadline may have shortened."""

        partition, people = cohort.partition, cohort.participant_of[clip_of]
        lengths = spec.study.window_seconds * cohort.fps
        windowing = lengths.tolist(), cohort.rows[clip_of].tolist()
        data = digest(cohort.dataset.fingerprint, "windows", windowing, STORED_FRAMES)
        self._subsets: dict[str, np.ndarray] = {}
        self._targets: dict[str, np.ndarray] = {}

        def subset(participants: np.ndarray) -> str:
            name = digest(data, participants[people].tobytes().hex())
            self._subsets[name] = np.flatnonzero(participants[people])
            return name

        def target(labels: np.ndarray) -> str:
            known = np.where(partition.external[people], -1, labels)
            self._targets.setdefault(name := digest(known.tolist()), known)
            return name

        lefts = [*partition.pairs, ()]
        self._train = {left: subset(partition.training(left)) for left in lefts}
        self._score = {left: subset(partition.scored(left)) for left in lefts}
        self._target: dict[NodeKey, dict[Left, str]] = {
            (MOVEMENT, shuffle): {
                left: target(endpoint.network_labels(partition.training(left))[people])
                for left in (partition.pairs if shuffle else lefts)
            }
            for shuffle, endpoint in enumerate(endpoints)
        }
        for name, answers in attributes.items():
            self._target[name, 0] = dict.fromkeys(lefts, target(answers[clip_of]))

    def clips(self, keypoints: np.ndarray) -> Clips:
        dataset = self._cohort.dataset
        return Clips(
            skeleton=skeleton_of(dataset.layout, dataset.people),
            keypoints=keypoints,
            labels=self._targets[self._target[MOVEMENT, 0][()]],
            subsets=self._subsets,
            targets=self._targets,
        )

    @property
    def size(self) -> str:
        network = self._spec.network
        return next(iter(network.sizes)) if network.size == "auto" else network.size

    def plain_job(self, steps: int) -> Job:
        """With nothing searched: what steps are timed on."""
        job = blank_job(self._spec, self._spec.network.sizes[self.size], self._pretrained, steps)
        return replace(
            job, groups=self._sides[MOVEMENT], train=self._train[()], score=self._score[()]
        )

    def voter_jobs(self, context: Context, plan: Plan) -> list[tuple[Job | None, Job]]:
        """Each voter's pre-training, if it has one, and its training."""
        spec, known = self._spec, not self._cohort.unnamed_pairs
        jobs = (
            trial_jobs(self.plain_job(1), settings, spec, number, plan, context.clips.skeleton)
            for number, settings in enumerate(voter_settings(spec, plan.voters))
        )
        return [(first and focused(first, known), focused(job, known)) for first, job in jobs]

    def train(self, context: Context, plan: Plan) -> dict[NodeKey, CrossFittedNode]:
        for start in (self._pretrained, *(node.pretrained for node in self._carried.values())):
            if start:
                context.workers.add_pretrained(start.trained)
        trainings = self._trainings(context, plan)
        began, slots, finished = context.clock.used, context.workers.slots, count(1)
        share = (plan.ends[NETWORKS] - began) / max(math.ceil(len(trainings) / slots), 1)

        def train(number: int) -> tuple[np.ndarray, Member | None]:
            deadline = context.clock.monotonic_at(began + share * (number // slots + 1))
            member = self._train_one(context, training := trainings[number], deadline)
            if (done := next(finished)) % len(self._train) == 0:
                context.progress.stage(f"stage 2 of 3: networks, {done} of {len(trainings)}")
            logits = member.trained.scores.logits
            found = side_scores(logits, self._sides[training.node[0]])
            scores = np.zeros((self._windows, found.shape[1]), np.float32)
            scores[self._subsets[member.job.score]] = found
            # Of hundreds of networks, only those on all the folds are needed whole.
            return scores, None if training.left else member

        outcomes = context.in_parallel(train, list(range(len(trainings))))
        return self._nodes(trainings, outcomes)

    def _trainings(self, context: Context, plan: Plan) -> list[_Training]:
        trainings = [
            _Training(node=(name, 0), voter=0, left=(), pretraining=None, job=node.job())
            for name, node in self._carried.items()
        ]
        voters, settings = self.voter_jobs(context, plan), voter_settings(self._spec, plan.voters)
        for node, targets in self._target.items():
            for voter, (first, job) in enumerate(voters if node[0] == MOVEMENT else voters[:1]):
                for left, target in targets.items():
                    labels = self._targets[target][self._subsets[self._train[left]]]
                    recipe = replace(job.recipe, balanced=is_imbalanced(labels))
                    own = replace(job, target=target, groups=self._sides[node[0]], recipe=recipe)
                    trainings.append(
                        _Training(
                            node=node,
                            voter=voter,
                            left=left,
                            pretraining=first,
                            job=own,
                            settings=settings[voter],
                        )
                    )
        return trainings

    def _train_one(self, context: Context, training: _Training, deadline: float) -> Member:
        """MS²L sees the very windows that the network then learns from, without their labels."""
        train, score = self._train[training.left], self._score[training.left]
        job = replace(training.job, train=train, score=score)
        try:
            if training.pretraining:
                first = replace(training.pretraining, train=train, score=score)
                start = context.workers.train(first, deadline)
                job = replace(job, start=start.key if start else None)
            trained = context.workers.train(job, deadline)
        except TrainingFailedError as error:
            raise UserError(f"{error} Lower recipe.learning_rate.") from error
        assert trained
        name, shuffle = training.node
        if name == MOVEMENT and not training.voter:
            self.trained_steps.append(trained.curve[-1].steps)
        if not shuffle and name not in self._carried:
            partition = self._cohort.partition
            without = " and ".join(partition.names[fold] for fold in training.left) or "no fold"
            title = f"{name}, voter {training.voter + 1}, without {without}"
            shown = with_zeros(training.settings) | {"steps": job.recipe.steps}
            run = context.tracker.child("encoder", partition.protocol, title, shown)
            for report in trained.curve:
                run.log_curve(report)
            run.log_metrics({"training_seconds": trained.seconds})
            run.end("trained")
        return Member(job, trained)

    def _nodes(
        self, trainings: list[_Training], outcomes: list[tuple[np.ndarray, Member | None]]
    ) -> dict[NodeKey, CrossFittedNode]:
        voters: dict[NodeKey, dict[int, dict[Left, np.ndarray]]] = {}
        members: dict[NodeKey, list[Member]] = {}
        for training, (scores, member) in zip(trainings, outcomes, strict=True):
            # A carried node has seen no participant, so one network serves every fold.
            lefts = self._train if training.node[0] in self._carried else [training.left]
            own = voters.setdefault(training.node, {}).setdefault(training.voter, {})
            own.update(dict.fromkeys(lefts, scores))
            members.setdefault(training.node, []).extend([member] if member else [])

        def node(key: NodeKey, name: str, sides: Split) -> CrossFittedNode:
            learned = name not in self._carried
            return CrossFittedNode(
                kind="outcome" if name == MOVEMENT else "attribute" if learned else "carried",
                voters=list(voters[key].values()),
                saved=CohortNode(name=name, networks=[*map(part_of, members[key])], sides=sides),
            )

        return {key: node(key, key[0], self._sides[key[0]]) for key in voters}
