"""What takes all of a file's rows: ids, several responses to one item, and rewards' meaning."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace

from blink.data.images import location_key
from blink.data.items import Item, ItemList, Problem
from blink.data.rollouts import Rollout, evident_threshold
from blink.files import digest


def merge_rows(found: ItemList, loose: Collection[int]) -> None:
    """Give every item an id of its own, and join the rows that bring responses to one item.

    In the `loose` rows an id is made up or may repeat, so different items get different ones.
    """
    by_id = defaultdict(list)
    for item in found.items:
        by_id[item.id or made_up_id(item)].append(item)
    found.items, repeats = [], 0
    for name, rows in by_id.items():
        is_loose = all(item.row in loose for item in rows)
        kinds = _alike(rows) if len(rows) > 1 else {"": rows}
        if len(rows) > 1 and not is_loose and (len(kinds) > 1 or not rows[0].rollouts):
            found.problems += [_clash(name, rows[0], other) for other in rows[1:]]
            found.items += rows
            continue
        for kind, same in kinds.items():
            rollouts = tuple(rollout for item in same for rollout in item.rollouts)
            own = name if len(kinds) == 1 else f"{name}-{kind[:8]}"
            found.items.append(replace(same[0], id=own, rollouts=rollouts))
            repeats += 0 if rollouts else len(same) - 1
            if rollouts:
                found.problems += [_no_response(item) for item in same[1:] if not item.rollouts]
    if repeats:
        found.notes.append(f"Left out {repeats} of the rows, which only repeat others.")
    if any(item.rollouts for item in found.items):
        faulty = {problem.row for problem in found.problems if problem.field != "answer"}
        bare = (item for item in found.items if not item.rollouts and item.row not in faulty)
        found.problems += map(_no_response, bare)


def made_up_id(item: Item) -> str:
    """From what the model sees, so that neither the row's place nor its answer moves it."""
    return "q" + digest([item.asked(), list(map(location_key, item.images))])[:16]


def _alike(rows: Iterable[Item]) -> dict[str, list[Item]]:
    kinds = defaultdict(list)
    for item in rows:
        kinds[digest([item.described(), list(map(location_key, item.images))])].append(item)
    return kinds


def _clash(name: str, first: Item, other: Item) -> Problem:
    message = f"{name!r} is also in row {first.row}"
    if not first.rollouts or len(_alike([first, other])) == 1:
        return Problem(other.row, "id", f"{message}.")
    theirs = other.described()
    unlike = [field for field, value in first.described().items() if value != theirs[field]]
    return Problem(other.row, "id", f"{message}, which differs in {(unlike or ['images'])[0]}.")


def _no_response(item: Item) -> Problem:
    return Problem(item.row, "response", "It is empty. Give a response in every row or in none.")


def judge_by_rewards(found: ItemList, threshold: float | None) -> None:
    """A response without `correct` is right if its reward reaches the threshold."""
    rollouts = [(item, rollout) for item in found.items for rollout in item.rollouts]
    rewards = {rollout.reward for _, rollout in rollouts if rollout.reward is not None}
    unjudged = [(item, r) for item, r in rollouts if r.correct is None and r.reward is not None]
    if threshold is not None and not rewards:
        found.problems.append(Problem(0, "reward", "`reward_threshold` is set, but there is none."))
    if not unjudged:
        return
    least = evident_threshold(rewards) if threshold is None else threshold
    if least is None:
        unclear = (
            f"The rewards go from {min(rewards):g} to {max(rewards):g}, and do not say which "
            "responses are right."
        )
        remedy = "Set `reward_threshold` to the least reward of a right one"
        if all(item.answers for item, _ in unjudged):
            found.notes.append(f"{unclear} They are graded by the answers. {remedy} to use them.")
        else:
            message = f"{unclear} {remedy}, or add a column `correct` or `answer`."
            found.problems.append(Problem(0, "reward", message))
        return

    def judged(rollout: Rollout) -> Rollout:
        if rollout.correct is not None or rollout.reward is None:
            return rollout
        return rollout._replace(correct=rollout.reward >= least)

    found.items = [replace(i, rollouts=tuple(map(judged, i.rollouts))) for i in found.items]
    found.notes.append(f"A response counts as right if its reward is at least {least:g}.")
