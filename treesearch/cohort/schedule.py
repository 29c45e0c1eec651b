"""A study's networks, and how long the budget lets them train."""

import math
from dataclasses import dataclass, replace

import optuna

from search_spaces.hyperparameters import ENCODER_SETTINGS, first_trials, suggest_encoder
from search_spaces.spec import Spec
from trainables.job import Job
from treesearch.search.pace import Pace, budget_for
from treesearch.search.planner import rounded_steps
from treesearch.workspace.record import Plan

NETWORKS, DESIGNS = "networks", "designs"
"""The stages: training the nodes' networks, and the search inside each fold."""

# In plain steps. Under the first, a network has learned too little to be a node. Under the second,
# fewer voters that train longer are better.
_LEAST_STEPS, _GOOD_STEPS = 100, 250
# A cohort may have so few windows that its epochs are a step or two each.
_LEAST_CAP_STEPS = 100
# The mirror IAM doubles the joints: a step costs this many plain ones, and scoring a clip this.
_MIRROR_STEP, _MIRROR_SCORING = 2.2, 4
_HANDOVER_SECONDS = 0.3
_DESIGN_SHARE, _MOST_DESIGN_SECONDS = 0.2, 180.0


@dataclass(frozen=True, slots=True, kw_only=True)
class NetworkWork:
    """What a study has to train, and how quick the workers are."""

    spec: Spec
    size: str
    folds: int
    windows: int
    attributes: int
    pace: Pace
    slots: int

    def plan(self, now: float, end: float) -> Plan:
        """It has no voters if the spec wants none, or if none could be trained enough."""
        runs = 1 + self.spec.study.permutations
        networks_end = end - min(_DESIGN_SHARE * (end - now), _MOST_DESIGN_SECONDS * runs)

        def steps(voters: int) -> float:
            return self.pace.steps_within(networks_end - now, self._rounds(voters), self._overhead)

        counts = range(1, self.spec.encoders.voters + 1) if self.spec.study.networks else ()
        enough = (
            v for v in counts if steps(v) >= self._capped(_GOOD_STEPS if v > 1 else _LEAST_STEPS)
        )
        voters = max(enough, default=0)
        return Plan(
            size=self.size,
            step_seconds=self.pace.step_seconds,
            clip_seconds=self.pace.clip_seconds,
            validation_seconds=self._overhead,
            trial_steps=rounded_steps(steps(voters)) if voters else 0,
            most_steps=self._most_steps,
            voters=voters,
            ends={NETWORKS: networks_end, DESIGNS: end},
        )

    def trainings(self, voters: int) -> int:
        """One without each pair of folds, and but for shuffled labels one on everyone."""
        pairs = math.comb(self.folds, 2)
        shuffled = pairs * voters * self.spec.study.permutations
        return (pairs + 1) * (voters + self.attributes) + shuffled

    def budget_needed(self, used: float) -> str:
        """To train one voter well."""
        seconds = self.pace.seconds_for(self._capped(_GOOD_STEPS), self._rounds(1), self._overhead)
        return budget_for(seconds / (1 - _DESIGN_SHARE), used)

    def _rounds(self, voters: int) -> int:
        return math.ceil(self.trainings(voters) / self.slots)

    def _capped(self, steps: int) -> float:
        return min(steps, _MIRROR_STEP * self._most_steps)

    @property
    def _most_steps(self) -> int:
        epochs, training = self.spec.recipe.max_epochs, 1 - 2 / self.folds
        steps = epochs * self.pace.epoch_steps(int(training * self.windows))
        return max(steps, min(_LEAST_CAP_STEPS, 4 * epochs))

    @property
    def _overhead(self) -> float:
        scored = 2 / self.folds * self.windows
        return _HANDOVER_SECONDS + _MIRROR_SCORING * scored * self.pace.clip_seconds


def migrated(plan: Plan | None) -> Plan | None:
    """Format version 1 gave a study's stages the names of an action search's, and trained the
    networks on everyone in a last stage of their own."""
    if plan is None or NETWORKS in plan.ends:
        return plan
    last_fit = plan.ends["fusion"] - plan.ends["structures"]
    ends = {NETWORKS: plan.ends["nodes"] + last_fit, DESIGNS: plan.ends["fusion"]}
    return Plan.model_validate(plan.model_dump(include=set(Plan.model_fields)) | {"ends": ends})


def voter_settings(spec: Spec, count: int) -> list[dict[str, object]]:
    """The known good settings, and then random ones, taking the MS²L modes in turn.

    No label may steer them, since every fold shares these networks. Each fold chooses among them.
    """
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    draws = optuna.create_study(sampler=optuna.samplers.RandomSampler(spec.seed))
    known = first_trials(spec, ENCODER_SETTINGS)
    modes = spec.ms2l.mode if isinstance(spec.ms2l.mode, list) else [spec.ms2l.mode]
    for number in range(count):
        point = known[number] if number < len(known) else {}
        draws.enqueue_trial(point | {"ms2l.mode": modes[number % len(modes)]})
    return [suggest_encoder(draws.ask(), spec) for _ in range(count)]


def focused(job: Job, participant_known: bool) -> Job:
    """Where the participant is known, only they are pooled, and they keep their place."""
    if not participant_known:
        return job
    augmentation = replace(job.recipe.augmentation, swap_people=False)
    return replace(
        job,
        architecture=replace(job.architecture, focus="first"),
        recipe=replace(job.recipe, augmentation=augmentation),
    )
