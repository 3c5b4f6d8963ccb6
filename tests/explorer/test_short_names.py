import itertools

from hypothesis import given
from hypothesis import strategies as st

from elfgpu_tui.short_names import ShortNames


def test_a_name_that_fits_keeps_its_namespace_and_loses_its_parameters():
    name = "void at::native::fill<float>(float*, int)"
    assert ShortNames([name])(name, 40) == "at::native::fill<float>"


def test_overloads_keep_their_parameters():
    names = ["scale(float*)", "scale(double*)"]
    assert [ShortNames(names)(name, 40) for name in names] == names


def test_what_tells_instances_apart_stays_visible():
    names = [
        f"void at::native::elementwise_kernel<128, at::detail::Array<char*, 3>, "
        f"at::native::Functor<{kind}, at::native::Traits<unsigned int, 2>>, {flag}>(int)"
        for kind, flag in itertools.product(("float", "double", "c10::Half"), ("true", "false"))
    ]
    short = [ShortNames(names)(name, 44) for name in names]
    assert len(set(short)) == len(names)
    assert all(text.startswith("elementwise_kernel<") for text in short)
    assert "double" in short[2]


@given(st.lists(st.text("ab1:<>(), _é", max_size=40), min_size=1), st.integers(1, 30))
def test_no_name_is_wider_than_asked(names, width):
    shorten = ShortNames(names)
    assert all(len(shorten(name, width)) <= width for name in names)
