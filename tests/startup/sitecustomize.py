"""conftest.py puts this folder on the path of the processes that tests start, so that their verdicts are short.

A whole one takes longer than most of their runs. The tests of the verdict itself are in the tests' own process.
"""

import sys
from importlib.machinery import PathFinder, SourceFileLoader


class ShortVerdicts(SourceFileLoader):
    @classmethod
    def find_spec(cls, name, path, target=None):
        if name == "pipeline.evaluation.verdict":
            spec = PathFinder.find_spec(name, path)
            spec.loader = cls(name, spec.origin)
            return spec
        return None

    def exec_module(self, module):
        super().exec_module(module)
        module.SAMPLES, module.CLASS_SAMPLES, module.FOREIGN_SAMPLES = 24, 8, 8


sys.meta_path.insert(0, ShortVerdicts)
