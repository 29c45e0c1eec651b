"""What a search may choose. The defaults are in `presets/auto.yaml`, which describes each key."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, model_validator

from search_spaces.dimensions import Section, choice_of, choices, number_of

STREAMS = ("joint", "pose", "bone", "direction", "velocity", "bone_velocity")
OWN_KINDS = ("scratch", "ms2l")
"""The nodes that owe nothing to an encoder's training on the labels."""


def _known_streams(text: str) -> str:
    names = [name.strip().lower() for name in text.split("+")]
    if not set(names) <= set(STREAMS):
        raise ValueError(f"join some of {', '.join(STREAMS)} with '+'")
    return "+".join(names)


Count = Annotated[int, Field(ge=1, le=1_000_000)]
Weight = Annotated[float, Field(ge=0, le=1000)]
Positive = Annotated[float, Field(gt=0, le=1000)]
Share = Annotated[float, Field(ge=0, le=1)]
Metric = Literal["log_loss", "accuracy", "balanced_accuracy", "macro_f1"]
Method = Literal["vote", "soft", "hard", "svm", "forest", "attention"]

# Searchable settings. `dimensions.suggest` reads them, so their static type does not matter.
Weights = Annotated[Any, number_of(Weight)]
Positives = Annotated[Any, number_of(Positive)]
Shares = Annotated[Any, number_of(Share)]
Flags = Annotated[Any, choice_of(bool)]
Streams = Annotated[Any, choice_of(Annotated[str, AfterValidator(_known_streams)])]
Poolings = Annotated[Any, choice_of(Literal["mean", "joints", "time", "halves"])]
Graphs = Annotated[Any, choice_of(Literal["iam", "mirror", "mask", "off"])]
Shapes = Annotated[Any, choice_of(Literal["linear", "cosine", "quadratic"])]
Modes = Annotated[Any, choice_of(Literal["off", "pretrain", "joint", "moving"])]


class Size(Section):
    widths: list[Annotated[int, Field(ge=2, le=2048)]] = Field(min_length=1, max_length=32)
    strides: list[Annotated[int, Field(ge=1, le=4)]]
    frames: int = Field(ge=3, le=512)
    frames_per_token: Count = 1
    kernel: int = Field(default=9, ge=1, le=31)
    depthwise: bool = False
    batch_size: int = Field(default=16, ge=2, le=4096)

    @model_validator(mode="after")
    def _check_shape(self) -> Size:
        if len(self.strides) != len(self.widths):
            raise ValueError("give one stride for each width")
        if self.kernel % 2 == 0:
            raise ValueError("kernel must be odd")
        if self.frames % self.frames_per_token:
            raise ValueError("frames must be a multiple of frames_per_token")
        return self


class NetworkSection(Section):
    backbone: str = Field(pattern=r"^(\w+|\w+(\.\w+)*:\w+)$")
    checkpoint: str | None
    start: str | None
    size: str
    sizes: dict[str, Size] = Field(min_length=1)
    streams: Streams
    pooling: Poolings
    face_forward: Flags

    @model_validator(mode="after")
    def _check_size(self) -> NetworkSection:
        if self.size not in ("auto", *self.sizes):
            raise ValueError(f"size must be auto or one of {', '.join(self.sizes)}")
        return self


class RecipeSection(Section):
    learning_rate: Positives
    weight_decay: Weights
    rotation: Weights
    turn: Weights
    stretch: Shares
    shortest_crop: Shares
    self_training: Flags
    mirror: bool | None
    swap_people: bool
    max_epochs: Count


class IamSection(Section):
    mode: Graphs
    frozen_share: Shares
    ramp_share: Shares
    ramp_shape: Shapes
    rate_factor: Positives


class Ms2lSection(Section):
    mode: Modes
    motion_weight: Weights
    jigsaw_weight: Weights
    contrastive_weight: Weights
    temperature: Positives
    mask_ratio: Shares


class EncodersSection(Section):
    trials: Count | None
    voters: int = Field(ge=1, le=32)
    ridge: bool
    screening_share: float = Field(ge=0, le=0.5)
    sampler: Literal["tpe", "random"]
    equal_steps: bool
    first_trials: list[dict[str, Any]]


class StructuresSection(Section):
    top: Literal["paper"] | list[Any] | None
    split_by: list[str]
    multiclass_leaves: bool
    trials: Count
    edits_per_trial: Count
    finalists: int = Field(ge=1, le=20)
    vagueness_weight: Weight
    depth_weight: Weight
    named_weight: Weight
    cohesion_weight: Weight


class NodesSection(Section):
    kind: Literal["class_aware", "binary", "scratch", "ms2l"]
    share: Annotated[float, Field(ge=0, le=0.5)] | None
    trials: Annotated[int, Field(ge=0)] | None
    max_networks: Count | None
    shared_blocks: Shares
    learning_rate: Positives


class FusionSection(Section):
    methods: list[Method] = Field(min_length=1)
    cost_weight: Weight


class CohortSection(Section):
    positive: str | None
    outcome: str | None
    window_seconds: Positive
    windows_per_participant: Count
    scenes: list[str] | None
    nodes: list[str] | None
    carried: list[str]
    networks: bool
    kinematics: bool
    covariates: list[str] | None
    fusions: list[Literal["logistic", "svm", "forest", "attention"]] = Field(min_length=1)
    trials: Count
    sensitivity: Annotated[float, Field(gt=0, lt=1)] | None
    prevalence: Annotated[float, Field(gt=0, lt=1)] | None
    permutations: int = Field(ge=0, le=9999)
    repeat: int = Field(ge=0, lt=2**31)


class ResourcesSection(Section):
    workers: Count | None
    cpus: Count
    gpus: Annotated[float, Field(ge=0, le=1)] | None


class Spec(Section):
    task: Literal["actions", "dominance", "study"]
    table: Annotated[int, Field(ge=1, le=5)] | None
    budget: str
    metric: Metric
    protocol: str | Annotated[list[str], Field(min_length=1)] | None
    classes: Annotated[list[str], Field(min_length=2)] | None
    attributes: str | None
    seed: int = Field(ge=0, lt=2**31)
    final_fit: bool
    frozen: Annotated[list[dict[str, Any]], Field(min_length=1)] | None
    network: NetworkSection
    recipe: RecipeSection
    iam: IamSection
    ms2l: Ms2lSection
    encoders: EncodersSection
    structures: StructuresSection
    nodes: NodesSection
    fusion: FusionSection
    study: CohortSection
    resources: ResourcesSection

    @model_validator(mode="after")
    def _check_together(self) -> Spec:
        modes = choices(self.ms2l.mode)
        if self.nodes.kind == "ms2l" and not set(modes) <= {"pretrain", "moving"}:
            raise ValueError("nodes.kind ms2l needs a pre-training: set ms2l.mode to pretrain")
        if self.table and (self.table == 5) != (self.task == "study"):
            raise ValueError("table 5, and no other, is of the task study")
        if self.task == "study" and self.metric != "log_loss":
            raise ValueError("metric: a study goes by log_loss. See study.sensitivity instead")
        return self

    def setting(self, name: str) -> Any:
        """The value at a name such as `iam.mode`."""
        section, _, key = name.partition(".")
        return getattr(getattr(self, section), key)
