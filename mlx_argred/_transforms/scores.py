"""A router's scores and weights in stock ops. That is also how the weights differentiate."""

import mlx.core as mx

from .._core.requests import Routing


def scores_of(logits: mx.array, request: Routing) -> mx.array:
    scores = logits.astype(mx.float32)
    if request.score == "softmax":
        scores = mx.softmax(scores, -1)
    elif request.score == "sigmoid":
        scores = mx.sigmoid(scores)
    return scores.astype(request.score_dtype)


def weights_at(scores: mx.array, experts: mx.array, request: Routing) -> mx.array:
    return weights_of(mx.take_along_axis(scores, mx.stop_gradient(experts), -1), request)


def weights_of(chosen: mx.array, request: Routing) -> mx.array:
    weights = chosen.astype(request.step_dtype)
    if request.score == "chosen_softmax":
        weights = mx.softmax(weights, -1)
    elif request.normalize:
        total = weights.sum(-1, keepdims=True)
        weights = weights / (total + request.epsilon if request.epsilon else total)
    return (weights if request.scale == 1 else weights * request.scale).astype(request.dtype)
