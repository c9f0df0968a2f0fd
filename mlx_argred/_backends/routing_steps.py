"""A routing in steps, around any backend's top-k: for cases with no kernel of their own."""

from typing import Any

import mlx.core as mx

from .._core.requests import Function, Prepare, Routing, Stream, TopK, on_stream
from .._transforms.scores import scores_of, weights_at


def routing_in_steps(prepare: Prepare, request: Routing, stream: Stream) -> Function:
    def best(a: mx.array, k: int, ties_last: bool, largest: bool = True) -> mx.array:
        top_k = TopK((a.ndim - 1,), k, largest, ties_last, with_values=False)
        return prepare(top_k, a.shape, a.dtype, stream)(a)[0]

    def best_of_groups(choices: mx.array) -> mx.array:
        grouped = mx.unflatten(choices, -1, (request.groups, -1))
        size, terms = grouped.shape[-1], 1 if request.groups_by_best else 2
        merits = mx.take_along_axis(grouped, best(grouped, terms, False), -1).sum(-1)
        kept = best(merits, request.keep_groups, request.group_ties_last)
        if request.drops_to_zero:
            is_kept = mx.put_along_axis(mx.zeros(merits.shape, mx.bool_), kept, mx.array(True), -1)
            zeroed = mx.flatten(mx.where(is_kept[..., None], grouped, 0), -2)
            return best(zeroed, request.k, request.ties_last)
        # The kept groups, in their own order, leave ties as they were.
        kept = mx.take_along_axis(kept, best(kept, request.keep_groups, False, largest=False), -1)
        rivals = mx.flatten(mx.take_along_axis(grouped, kept[..., None], -2), -2)
        places = best(rivals, request.k, request.ties_last)
        return mx.take_along_axis(kept, places // size, -1) * size + places % size

    def run(logits: mx.array, *bias: Any) -> list[mx.array]:
        with on_stream(stream):
            scores = scores_of(logits, request)
            choices = scores.astype(request.choice_dtype)
            if bias:
                choices = choices + bias[0].astype(request.choice_dtype)
            choices = mx.stop_gradient(choices)
            if request.groups > 1:
                experts = best_of_groups(choices)
            else:
                experts = best(choices, request.k, request.ties_last)
            if request.worst_first:
                experts = mx.flip(experts, -1)
            return [experts, weights_at(scores, experts, request)]

    return run
