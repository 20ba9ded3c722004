"""`ppo-v2`: the scorer with a reader of the next seat's hand. It is a torch module like any user's."""

import torch
from torch import Tensor, nn

from fatfish_agents.inputs.columns import ACTION_FEATURES, TABLE_FEATURES
from fatfish_agents.inputs.features import scorer_inputs
from fatfish_agents.inputs.hand_reader import CLUE, TURNS_READ, read_clues
from fatfish_agents.inputs.lookahead import AHEAD, look_ahead
from fatfish_agents.networks.architectures import named_architecture
from fatfish_agents.networks.checkpoint import shipped_network
from fatfish_agents.networks.module_agent import ModuleAgent
from fatfish_agents.networks.modules import ILLEGAL
from fatfish_agents.networks.player import MAX_WIDTH
from fatfish_env import View
from fatfish_env.cards import VALUES
from fatfish_env.utils.arrays import Array
from fatfish_env.utils.checks import flag, whole_number

WIN_WEIGHT = 0.7
"""The share of `win` in the reward on which it was trained, and which its values predict."""


class HandReader(nn.Module):
    """Predicts the cards that a seat has kept, from the clues in its last turns. It treats all colours alike.

    Each turn's summary over the colours informs all the others. So it can tell how a seat plays, and reads little
    into the turns of one that plays unlike those it knows.
    """

    def __init__(self, width: int = 48) -> None:
        super().__init__()
        self.clue_in = nn.Linear(CLUE["numbers"].shape[0], width)
        self.context = nn.Linear(TURNS_READ * width, TURNS_READ * width)
        self.hidden = nn.Linear(width, width)
        self.out = nn.Linear(width, VALUES)

    def forward(self, clues: Tensor) -> Tensor:
        """Return (games, 30): for each card, the log of the odds that an unseen copy of it is among those kept."""
        signal = self.clue_in(clues).relu_()
        context = self.context(signal.mean(2).flatten(1)).unflatten(1, (TURNS_READ, 1, -1))
        log_odds: Tensor = self.out(self.hidden(signal).add_(context).relu_().sum(1))
        return log_odds.flatten(1)


class TableReader(nn.Module):
    """The scorer's trunk and head, with the further features of `lookahead` for each action.

    Args:
        width: The size of the head's hidden layers.
        bfloat16: Compute in that precision, which trains about twice as fast on a processor that has it.
    """

    per_legal_action = ("actions",)

    def __init__(self, width: int = 128, bfloat16: bool = False) -> None:
        super().__init__()
        width = whole_number("width", width, 1, MAX_WIDTH)
        trunk = 160
        self.bfloat16_matrices = flag("bfloat16", bfloat16, False)
        self.reader = HandReader().requires_grad_(False)  # It is fitted beforehand, to hands that are known.
        self.trunk_in = nn.Linear(TABLE_FEATURES, trunk)
        self.trunk_hidden = nn.Linear(trunk, trunk)
        self.context = nn.Linear(trunk, width)
        self.value = nn.Linear(trunk, 1)
        self.head_in = nn.Linear(ACTION_FEATURES + AHEAD["numbers"].shape[0], width)
        self.head_hidden = nn.Linear(width, width)
        self.head_out = nn.Linear(width, 2)

    def inputs(self, view: View) -> dict[str, Array]:
        """Return the features of the table and of each legal action, and the masks."""
        table, actions, masks = scorer_inputs(view)
        clues = read_clues(view)
        with self._precision():
            log_odds = self.reader(self._padded(torch.from_numpy(clues.turns).to(self.value.bias.device), 128))
        ahead = look_ahead(view, clues, log_odds[: len(view)].float().softmax(1).numpy(force=True))
        both = torch.cat([torch.from_numpy(part).half() for part in (actions, ahead)], 1)  # halves a rollout's memory
        return {"table": table, "actions": both.numpy(), "masks": masks}

    def forward(self, table: Tensor, actions: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits and the values. The head also says what each action adds to the value."""
        legal = masks.nonzero(as_tuple=True)
        games = legal[0]
        with self._precision():
            trunk = self.trunk_hidden(self.trunk_in(self._padded(table, 128)).relu_()).relu_()
            context = self.context(trunk).index_select(0, self._padded(games, 512))
            head = self.head_in(self._padded(actions, 512)).add_(context).relu_()
            scores, added_values = self.head_out(self.head_hidden(head).relu_())[: len(games)].float().unbind(1)
            values = self.value(trunk)[: len(table), 0].float()
        logits = torch.full_like(masks, ILLEGAL, dtype=scores.dtype).index_put_(legal, scores)
        return logits, values.index_add(0, games, logits.detach().softmax(1)[legal] * added_values)

    def _precision(self) -> torch.autocast:
        return torch.autocast(self.value.bias.device.type, torch.bfloat16, enabled=self.bfloat16_matrices)

    def _padded(self, batch: Tensor, multiple: int) -> Tensor:
        """Return a batch as the layers take it. In bfloat16 each new size is compiled, so sizes are rounded up."""
        if batch.is_floating_point():
            batch = batch.to(torch.bfloat16 if self.bfloat16_matrices else torch.float32)
        if not self.bfloat16_matrices:
            return batch
        return torch.cat([batch, batch.new_zeros(-len(batch) % multiple, *batch.shape[1:])])


def ppo_v2(*, temperature: float = 0.0) -> ModuleAgent:
    """Return the agent `ppo-v2`."""
    agent = ModuleAgent(shipped_network("ppo-v2"), named_architecture(TableReader), "ppo-v2", temperature=temperature)
    agent.win_weight = WIN_WEIGHT
    return agent
