from cuspid_ensemble.serving.report import TritonPythonModel

__all__ = ["TritonPythonModel"]
