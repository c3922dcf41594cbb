import collections
import contextlib
import enum
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from funsearch.sandbox import codec

atoms = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(allow_nan=False),
    st.complex_numbers(allow_nan=False),
    st.text(st.characters(codec=None)),
    st.binary(),
)
keys = st.recursive(atoms, lambda inner: st.lists(inner, max_size=3).map(tuple), max_leaves=4)
values = st.recursive(
    atoms,
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(keys, inner),
    max_leaves=12,
)


def across(value, **options):
    return codec.decode(codec.encode(value, **options)[codec.HEADER.size :])


@given(values)
def test_data_keeps_its_value_and_type(value):
    assert repr(across(value)) == repr(value)


@given(st.sets(keys) | st.frozensets(keys))
def test_sets(value):
    assert (across(value), type(across(value))) == (value, type(value))


@given(
    arrays.arrays(
        arrays.integer_dtypes() | arrays.floating_dtypes() | arrays.boolean_dtypes(),
        arrays.array_shapes(min_dims=0, min_side=0),
    )
)
def test_arrays(array):
    np.testing.assert_array_equal(across(array.T), array.T, strict=True)
    assert across(array).flags.writeable
    if array.size:
        assert type(across(array.flat[0])) is type(array.flat[0])


@given(values, st.data())
def test_damaged_bytes_give_data_or_a_refusal(value, data):
    body = bytearray(codec.encode([value, np.eye(2), (1,)])[codec.HEADER.size :])
    body[data.draw(st.integers(0, len(body) - 1))] = data.draw(st.integers(0, 255))
    with contextlib.suppress(codec.NotData):
        assert "Marker" not in repr(codec.decode(body))


def test_what_is_not_data_is_refused():
    loop = []
    loop.append(loop)
    for value in (object(), np.array([None]), (n for n in ()), loop, bytes(codec.MAX_MESSAGE_BYTES + 1)):
        with pytest.raises(codec.NotData):
            codec.encode(value, codec.Mode.PLAIN)
    forged = codec.encode(np.zeros(1))[codec.HEADER.size :].replace(b"<f8", b"|O8")
    for body in (pickle.dumps(print), forged, b"\x91" * 5000):
        with pytest.raises(codec.NotData):
            codec.decode(body)


def test_only_a_lenient_sender_gives_up_subclasses():
    value = [collections.namedtuple("P", "x")(1), enum.IntEnum("E", "a").a, collections.Counter("aa")]
    assert repr(across(value, mode=codec.Mode.PLAIN)) == "[(1,), 1, {'a': 2}]"
    with pytest.raises(codec.NotData):
        codec.encode(value)
