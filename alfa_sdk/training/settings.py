"""The settings of every training run."""

from typing import Self

from alfa_runtime.common.base import Record


class TrainingSettings(Record):
    """The defaults are the Alfa paper's. A network with others calls `with_defaults`."""

    steps: int = 0
    """Of the optimiser, in all. With 0, as many as the epochs take."""
    epochs: int = 50
    factored_epochs: int = 25
    """After the SVD, for a network that is factored."""
    batch: int = 120
    """Examples a step, in each process."""
    learning_rate: float = 1e-4
    imagenet: bool = True
    """Whether a face network starts from ImageNet weights, which are downloaded."""
    seed: int = 0

    @classmethod
    def given(cls, **options: object) -> Self:
        """From a command's options, where None is one that the user left out."""
        fields = {name: value for name, value in options.items() if value is not None}
        return cls.parse(fields, "an option", "See --help.")

    def with_defaults(self, **defaults: object) -> Self:
        """A copy in which `defaults` replace the settings that were not given."""
        return self.model_copy(update=defaults | self.model_dump(exclude_unset=True))

    def describe(self, data: str, rank: int) -> str:
        """The run in words, for a face model's `origin`."""
        return (
            f"{self.steps} steps of {self.batch} from {data}, at rank {rank}, rate "
            f"{self.learning_rate}, seed {self.seed}"
        )
