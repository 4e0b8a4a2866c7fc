from cuspid_ensemble.serving.network import TritonPythonModel

__all__ = ["TritonPythonModel"]
