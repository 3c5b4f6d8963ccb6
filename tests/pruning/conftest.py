import pytest


@pytest.fixture(params=["one core", "two cores"])
def either_way(request):
    if request.param == "two cores":
        request.getfixturevalue("second_core")
