"""Records as Pulumi stores them."""

from collections.abc import Mapping
from dataclasses import dataclass

import pytest

from flux_components import FluxError
from flux_components.model.claim import Scope
from flux_components.model.objects import Ref, namespace_ref
from flux_components.model.stored import UNKNOWN, NotKnownError, Unknown, decode, encode


@dataclass(frozen=True, kw_only=True)
class Sample:
    api_count: int
    parts: Mapping[Ref, str] | Unknown
    scope: Scope | None = None


def test_a_record_comes_back_as_it_was_stored():
    stored = {"apiCount": 2.0, "parts": {"v1 Namespace shop": "namespace"}}
    record = decode(Sample, stored | {"unrelated": True})
    assert record == Sample(api_count=2, parts={namespace_ref("shop"): "namespace"})
    assert type(record.api_count) is int
    assert encode(record) == stored


def test_a_scope_of_the_first_release_owns_by_name():
    first = {"owners": ["us"], "objects": [], "formerSyncs": [], "root": "", "force": False, "sweepsSyncs": False}
    scope = decode(Sample, {"apiCount": 0, "parts": {}, "stake": first}).scope
    assert (scope.name, scope.root, scope.claim_id, scope.owns_by_name) == ("us", None, None, True)


def test_only_a_field_that_admits_it_may_be_unknown():
    assert decode(Sample, {"apiCount": 1, "parts": {"v1 Namespace shop": UNKNOWN}}).parts is UNKNOWN
    with pytest.raises(NotKnownError):
        decode(Sample, {"apiCount": UNKNOWN, "parts": {}})


def test_a_state_that_was_edited_is_named_as_such():
    with pytest.raises(FluxError, match="lacks 'apiCount'"):
        decode(Sample, {"parts": {}})
