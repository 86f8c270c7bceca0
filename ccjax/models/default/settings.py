"""What an ablation may change in the default model."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Settings:
    """The default model's settings. docs/results.md has what each part earns.

    Attributes:
      most_landmarks: The size of the kernel. Time grows with its cube, and memory with its square.
      graph_share: The part of the kernel that is diffusion on the neighbour graph.
      learned_share: The part of the kernel that is built under the learned metric.
      calibrates: Whether the run's answers adjust the chances of items, new kinds and merges.
      merge_weight: What a question about two clusters is worth, against one about an item.
      witness_weight: The same for a question that tests an earlier answer.
    """

    most_landmarks: int = 3328
    graph_share: float = 0.6
    learned_share: float = 0.78
    calibrates: bool = True
    merge_weight: float = 1.3
    witness_weight: float = 1.2
