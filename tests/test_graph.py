import numpy as np
import pytest

from rangeguard.graph import compile_rule, compute, concatenate, runtime, stack, where

X = np.random.default_rng(0).normal(size=(5, 3, 4)).astype(np.float32)


@pytest.mark.parametrize(
    "key",
    [
        np.s_[:, 1],
        np.s_[:, -1, 1:3],
        np.s_[..., :-1],
        np.s_[..., 0, None],
        np.s_[:, None, ..., 2],
        np.s_[:, [2, 0, 2]],
        np.s_[..., -2:, None, 1:],
    ],
)
def test_indexing_is_numpys(key):
    np.testing.assert_array_equal(compute(lambda x: x[key], X), X[key])


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (lambda x: x.sum((1, 2)), X.sum((1, 2))),
        (lambda x: x.max(1, keepdims=True), X.max(1, keepdims=True)),
        (lambda x: 2.0 / (1.0 + abs(x)), 2 / (1 + abs(X))),
        (lambda x: where((x > 0.0) & ~(x >= 1.0), x, -1.0), np.where((X > 0) & (X < 1), X, -1)),
        (lambda x: x.per_row(x[..., 0].argmax()), X[np.arange(5), X[..., 0].argmax(1)]),
        (lambda x: x.top(2, largest=False)[0], np.sort(X)[..., :2]),
        (lambda x: stack([x, -x], axis=1), np.stack([X, -X], axis=1)),
        (lambda x: concatenate([x, x.cumsum()]), np.concatenate([X, X.cumsum(-1)], axis=-1)),
        (lambda x: x.log().isfinite(), X > 0),
    ],
)
def test_arithmetic_is_numpys(rule, expected):
    np.testing.assert_allclose(compute(rule, X), expected, atol=1e-6)


@pytest.mark.parametrize("rule", [lambda x: x[:, ::2], lambda x: x if x > 0.0 else -x])
def test_what_a_graph_cannot_do_everywhere_is_refused(rule):
    with pytest.raises(TypeError):
        compute(rule, X)


def test_named_inputs_follow_their_rows_through_the_chunks_and_into_another_graph():
    profiles, gains = np.ones((1000, 256)), np.arange(1000.0)
    inner = compile_rule(lambda x, gain: {"y": x.sum() * gain, "z": x.max()}, 256, gain=gains)
    assert inner.inputs == ["gain"]
    assert inner.run(profiles, "z")[0].shape == (1000,)
    outer = compute(
        lambda x, half: x.graph.inline(inner.graph, x, {"gain": half * 2.0})["y"],
        profiles,
        half=gains / 2,
    )
    np.testing.assert_array_equal(outer, 256 * gains)


def test_threads_follow_the_variable_and_else_the_cores_that_may_be_used(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    assert runtime.thread_count() == 7
    monkeypatch.delenv("OMP_NUM_THREADS")
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    assert runtime.thread_count() == 1
