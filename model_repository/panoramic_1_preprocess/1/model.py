from cuspid_ensemble.serving.preprocess import TritonPythonModel

__all__ = ["TritonPythonModel"]
