import doctest
import inspect

import pytest

from segvox.kernels import codebooks, kmeans

PUBLIC = [
    function
    for module in (kmeans, codebooks)
    for name, function in inspect.getmembers(module, inspect.isfunction)
    if function.__module__ == module.__name__ and not name.startswith("_")
]


@pytest.mark.parametrize("function", PUBLIC)
def test_a_public_function_describes_its_parameters_and_its_example_holds(function):
    for name in inspect.signature(function).parameters:
        assert f"{name}: " in function.__doc__
    [example] = doctest.DocTestFinder().find(function)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed
